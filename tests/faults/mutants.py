"""Builds of the node that each lack one check, to show that the simulation would notice."""

import ast
import inspect
from contextlib import contextmanager
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType

from tgdp_node import aggregator, checks, contributor, ledger, participant
from tgdp_node import round as node_round


@dataclass(frozen=True)
class Mutant:
    name: str
    module: ModuleType
    source: str

    @contextmanager
    def installed(self):
        changed = dict(_code_by_name(compile(self.source, self.module.__file__, "exec")))
        originals = {function: function.__code__ for function in _functions(self.module)}
        try:
            for function, code in originals.items():
                if changed[code.co_qualname].co_freevars == code.co_freevars:
                    function.__code__ = changed[code.co_qualname]
            yield
        finally:
            for function, code in originals.items():
                function.__code__ = code


def _functions(module):
    for scope in [module, *filter(inspect.isclass, vars(module).values())]:
        for value in vars(scope).values():
            if isinstance(value, FunctionType) and value.__code__.co_filename == module.__file__:
                yield value


def _code_by_name(code):
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner.co_qualname, inner
            yield from _code_by_name(inner)


def _without_each_refusal(module):
    """Found in the source, so that a new check cannot go without its mutant."""
    source = inspect.getsource(module)
    for statement in ast.walk(ast.parse(source)):
        if isinstance(statement, ast.Raise) and ast.unparse(statement).startswith("raise Refused("):
            lines = source.splitlines()
            lines[statement.lineno - 1 : statement.end_lineno] = [
                " " * statement.col_offset + "pass"
            ]
            reason = ast.unparse(statement.exc.args[0]).strip("f'\"")
            yield Mutant(f"{module.__name__}: {reason}", module, "\n".join(lines))


def _edited(name, module, *pairs):
    source = inspect.getsource(module)
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert source.count(old) == 1, f"the mutant '{name}' no longer applies"
        source = source.replace(old, new)
    return Mutant(name, module, source)


MUTANTS = [
    *(
        mutant
        for module in (checks, aggregator, ledger, node_round, participant)
        for mutant in _without_each_refusal(module)
    ),
    _edited("a repeated share counts", aggregator, "if sender in self.arrived:", "if False:"),
    _edited("no noise", aggregator, "copy=False)", "copy=False) * 0"),
    _edited("the ledger allows all", ledger, "cost.fits(remaining(allowance, spent))", "True"),
    _edited("it shares uncharged", node_round, "if charged:", "if True:"),
    _edited(
        "it releases again",
        node_round,
        "noise, self._noise = self._noise, None",
        "noise = self._noise",
    ),
    _edited("it commits again", node_round, "if self._commit_heard:", "if False:"),
    _edited(
        "it commits to another assignment",
        participant,
        "found and found.assignment.attempt == commit.attempt",
        "found",
    ),
    _edited(
        "trust is not checked at commit",
        node_round,
        "check_route(self._node, self.assignment)",
        "pass",
    ),
    _edited(
        "trust is not checked at sending",
        contributor,
        "receiver.id not in self._node.trusted()",
        "False",
    ),
    _edited(
        "an empty table is reported",
        contributor,
        "table = node.table()",
        "table = node.table(); len(table) or self._give_up('no rows')",
    ),
]
