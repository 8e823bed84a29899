"""The `tgdp` command, rigged from outside as a test build: `python rigged.py RIG... -- ARGS`.

The product has no setting for any of this.

    seeded      nodes draw from generators with fixed seeds
    half-noise  nodes add noise of half the scale that they charge for
    traps       a daemon signals itself at the step that a file `trap` in its directory names
"""

import itertools
import os
import pkgutil
import signal
import sys
from pathlib import Path

# Where a trap can be set: the daemon stops just before it would do this.
STEPS = {
    "node": {
        "prepare": "tgdp_node.round:NodeRound.prepare",
        "charge": "tgdp_node.round:NodeRound.commit",
        "encode": "tgdp_node.round:NodeRound._committed",
        "share": "tgdp_node.contributor:Contributor._send_seeds",
        "acknowledge": "tgdp_node.contributor:Contributor._answered",
        "collect": "tgdp_node.aggregator:Aggregator.accept",
        "release": "tgdp_node.round:NodeRound._release",
        "broadcast": "tgdp_node.round:NodeRound._released",
    },
    "coordinator": {
        "prepare": "coordinator.preparation:Preparation._ready",
        "commit": "coordinator.round:Round.collect",
        "agree": "coordinator.group:OpenGroup._send_agreement",
        "collect": "coordinator.group:OpenGroup.broadcast",
        "combine": "coordinator.round:Round._combine",
        "publish": "coordinator.round:Round._publish",
    },
}


def seed_nodes():
    from tgdp.noise import Randomness
    from tgdp_node import daemon

    seeds = itertools.count()
    daemon.Randomness = lambda: Randomness(b"seed %d" % next(seeds))


def halve_noise():
    from tgdp.noise import Reservoir, pure_mechanism

    take = Reservoir.take

    def halved(self, mechanism, weight, size):
        return take(self, pure_mechanism(2 * mechanism.cost.epsilon, 1, size), weight, size)

    Reservoir.take = halved


def set_traps(daemon, directory):
    trap = Path(directory, "trap")

    def trapped(step, method):
        def wrapper(*arguments, **options):
            if trap.exists() and (words := trap.read_text().split())[:1] == [step]:
                trap.unlink()
                signal.raise_signal(signal.Signals[words[1]])
            return method(*arguments, **options)

        return wrapper

    for step, place in STEPS[daemon].items():
        owner, _, name = place.rpartition(".")
        owner = pkgutil.resolve_name(owner)
        setattr(owner, name, trapped(step, getattr(owner, name)))


if __name__ == "__main__":
    os.environ["GRPC_VERBOSITY"], os.environ["OPENBLAS_NUM_THREADS"] = "NONE", "1"
    from tgdp_cli.main import main

    divide = sys.argv.index("--")
    rigs, arguments = sys.argv[1:divide], sys.argv[divide + 1 :]
    if "seeded" in rigs and arguments[0] == "node":
        seed_nodes()
    if "half-noise" in rigs and arguments[0] == "node":
        halve_noise()
    if "traps" in rigs:
        set_traps(arguments[0], arguments[2])
    main(arguments)
