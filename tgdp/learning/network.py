"""Training on real nodes: the check on budgets, the checkpoint, and resuming from it.

A round's id derives from the run's id, which is on disk before anything is paid. So whatever
stopped a run, the next one finds each round that was paid for, and fetches it for free.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tgdp.connection import UnknownRound
from tgdp.errors import InputError, Refused
from tgdp.files import PathLike, editing
from tgdp.learning.descent import Total, descend
from tgdp.learning.model import Model, load_model
from tgdp.learning.training import Training
from tgdp.limits import DEFAULT_TIMEOUT, check_timeout
from tgdp.protocol.outcomes import describe_absent
from tgdp.results import Prediction, Result

if TYPE_CHECKING:
    from tgdp.client import Client


class Run:
    """One training: a new one, or the one in `checkpoint` if that file exists.

    `options` are those of `Training.of`. To resume, give the same ones or none.
    """

    def __init__(
        self,
        features: Any = None,
        *,
        checkpoint: PathLike | None = None,
        protocol: str = "dominating-set",
        timeout: float = DEFAULT_TIMEOUT,
        allow_dropouts: bool = False,
        **options: Any,
    ) -> None:
        check_timeout(timeout)
        self._path = None if checkpoint is None else Path(checkpoint).expanduser()
        self._settings: dict[str, Any] = {"protocol": protocol, "timeout": timeout}
        self._allow_dropouts = allow_dropouts
        self._checked = False
        self.saved = bool(self._path and self._path.exists())
        given = features is not None or any(value is not None for value in options.values())
        if self._path and not self.saved and not given:
            raise InputError(
                f"there is no {self._path} to go on with. "
                "A new training needs a features file, or a function with initial"
            )
        if not (self._path and self.saved):
            self.model = Model.untrained(Training.of(features, **options))
            if self._path and not self._path.parent.is_dir():
                raise InputError(f"there is no folder {self._path.parent} for the model")
            return
        self.model = load_model(self._path)
        if not self.model.run:
            raise InputError(f"{self._path} holds a simulated model: train into another file")
        if not given:
            return
        if differences := Training.of(features, **options).differences(self.model.training):
            raise InputError(
                f"{self._path} holds another training, which differs in {', '.join(differences)}. "
                "Name a new file to train anew, or give no training options to go on with that one"
            )

    def predict(self, client: "Client") -> Prediction:
        """Who would take part in the remaining rounds, and with what noise. It costs nothing.

        Refuses if no node can pay for them all, or if some would run out on the way.
        """
        if self.model.finished:
            raise InputError(f"the training in {self._path} has finished: name a new file")
        query = self.model.training.query
        left = query.rounds - len(self.model.rounds)
        whole = client.predict(query, rounds_ahead=left, **self._settings)
        if whole.absent and left > 1 and not self._allow_dropouts:
            first = client.predict(query, **self._settings)
            if short := {name: whole.absent[name] for name in {*first.included} & {*whole.absent}}:
                raise Refused(
                    f"refused, at no cost: some nodes cannot pay for all {left:,} rounds: "
                    f"{describe_absent(short)}. Lower epsilon, or let them take part while "
                    "their budgets last with --allow-dropouts",
                    short,
                )
        return whole

    def train(self, client: "Client", progress: Callable[[Model], object] | None = None) -> Model:
        """Runs the remaining rounds. `progress` gets the model after each, once it is saved."""
        self._checked = False
        for model in descend(self.model, lambda _: self._next_total(client)):
            self.model = model
            if self._path:
                model.save(self._path)
            if progress:
                progress(model)
        return self.model

    def _next_total(self, client: "Client") -> Total:
        round_id = self._round_id(attempt=0)
        if not self._checked:
            round_id, paid = self._look_up_round(client)
            if paid:
                return paid
            self.predict(client)
            self._claim_file()
            self._checked = True
        query, position = self.model.training.query, self.model.position
        return _total(client.run(query, parameters=position, round_id=round_id, **self._settings))

    def _look_up_round(self, client: "Client") -> tuple[str, Total | None]:
        """The next round's id, and what it gave if an earlier process has paid for it."""
        attempt = 0
        try:
            while (past := client.past_round(self._round_id(attempt))).state == "refused":
                attempt += 1  # a refusal costs nothing, but uses up its id
        except UnknownRound:
            return self._round_id(attempt), None
        return past.round, _total(past.result) if past.result else Total(past.round)

    def _round_id(self, attempt: int) -> str:
        name = f"tgdp training {self.model.run} {len(self.model.rounds)} {attempt}"
        return hashlib.sha256(name.encode()).hexdigest()[:32]

    def _claim_file(self) -> None:
        if self._path and not self.saved:
            with editing(self._path.parent):
                if self._path.exists():
                    raise InputError(f"another run has just started on {self._path}")
                self.model.save(self._path)
            self.saved = True


def _total(result: Result) -> Total:
    stderr = float(result.answer.stderr[0])
    return Total(result.round, result.estimate, stderr, result.participants, result.absent)
