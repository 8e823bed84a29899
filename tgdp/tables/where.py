"""Parses `--where`. The text is never evaluated as code.

any        = all {"or" all}
all        = factor {"and" factor}
factor     = "not" factor | "(" any ")" | comparison
comparison = column symbol value | column ["not"] "in" "(" value {"," value} ")"
"""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

from tgdp.errors import InputError
from tgdp.tables.cells import NUMBER, TRUTH_VALUES, label_key
from tgdp.tables.conditions import (
    ORDERINGS,
    AmongLabels,
    AmongNumbers,
    Condition,
    Not,
    Ordering,
    Rows,
    all_of,
    any_of,
)
from tgdp.tables.names import column_key, shown
from tgdp.tables.table import Table

MAX_LENGTH = 10_000
MAX_DEPTH = 32
MAX_COMPARISONS = 100
MAX_VALUES = 1_000

_KEYWORDS = ("and", "or", "not", "in")
_TOKEN = re.compile(
    rf"""(?P<number>{NUMBER}(?![\w.-]))
    | (?P<word>\w[\w.-]*+)
    | (?P<text>'(?:[^']|'')*+'|"(?:[^"]|"")*+")
    | (?P<name>`(?:[^`]|``)++`)
    | (?P<symbol>[=!<>]=|<>|\S)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Where:
    text: str
    columns: tuple[str, ...]
    _condition: Condition = field(repr=False)

    def matches(self, table: Table) -> Rows:
        """The rows for which the filter is true; never padding."""
        return self._condition.decide(table)[0]


def parse_where(text: str) -> Where:
    if not isinstance(text, str):
        raise InputError('A filter is text, such as "age >= 65".')
    if len(text) > MAX_LENGTH:
        raise InputError(f"A filter has at most {MAX_LENGTH:,} characters. Shorten it.")
    return _Parser(text).parse()


class _Token(NamedTuple):
    kind: str
    text: str
    start: int

    def unquoted(self) -> str:
        quote = self.text[0]
        return self.text[1:-1].replace(2 * quote, quote)


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        tokens = [_Token(str(m.lastgroup), m[0], m.start()) for m in _TOKEN.finditer(text)]
        self._ahead = [_Token("end", "", len(text)), *reversed(tokens)]
        self._columns: dict[str, str] = {}
        self._comparisons = self._values = 0

    def parse(self) -> Where:
        condition = self._any(0)
        if self._ahead[-1].kind != "end":
            self._fail("Join comparisons with 'and' or 'or'")
        return Where(self._text, tuple(self._columns.values()), condition)

    def _any(self, depth: int) -> Condition:
        parts = [self._all(depth)]
        while self._take("or"):
            parts.append(self._all(depth))
        return any_of(parts)

    def _all(self, depth: int) -> Condition:
        parts = [self._factor(depth)]
        while self._take("and"):
            parts.append(self._factor(depth))
        return all_of(parts)

    def _factor(self, depth: int) -> Condition:
        if depth > MAX_DEPTH:
            self._fail(f"Nest at most {MAX_DEPTH} levels deep")
        if self._take("not"):
            return Not(self._factor(depth + 1))
        if self._take("("):
            condition = self._any(depth + 1)
            if not self._take(")"):
                self._fail("Expected 'and', 'or' or a closing parenthesis")
            return condition
        return self._comparison()

    def _comparison(self) -> Condition:
        self._comparisons += 1
        if self._comparisons > MAX_COMPARISONS:
            self._fail(f"Use at most {MAX_COMPARISONS} comparisons; 'in (...)' counts as one")
        column = self._column()
        if symbol := self._take(*ORDERINGS):
            unquoted = self._ahead[-1].kind == "number"
            value = self._value()
            if isinstance(value, str):
                value = float(value) if unquoted else label_key(value)
            return Ordering(column, symbol, value)
        if self._take("==", "="):
            return _among(column, [self._value()])
        if self._take("!=", "<>"):
            return Not(_among(column, [self._value()]))
        negated = self._take("not")
        if not self._take("in"):
            self._fail(
                "Expected one of == != < <= > >= or 'in'. "
                "Put a column name with spaces in backticks, as in `blood pressure`"
            )
        among = _among(column, self._list())
        return Not(among) if negated else among

    def _column(self) -> str:
        token = self._ahead[-1]
        if token.kind == "name":
            name = token.unquoted()
        elif token.kind == "word" and token.text.lower() not in _KEYWORDS:
            name = token.text
        else:
            self._fail("Start a comparison with a column, as in age >= 65 or `blood pressure` > 90")
        self._ahead.pop()
        return self._columns.setdefault(column_key(name), name)

    def _list(self) -> list[float | str]:
        bracket = self._take("(", "[")
        if not bracket:
            self._fail("Expected a list, as in ('A', 'B')")
        values = [self._value()]
        while self._take(","):
            values.append(self._value())
        if not self._take(")" if bracket == "(" else "]"):
            self._fail("Expected a comma or the list's closing bracket")
        return values

    def _value(self) -> float | str:
        self._values += 1
        if self._values > MAX_VALUES:
            self._fail(f"Use at most {MAX_VALUES:,} values")
        token = self._ahead[-1]
        value: float | str
        if token.kind == "text":
            value = token.unquoted()
            if label_key(value) == "":
                self._fail("This marks a missing cell, which satisfies no comparison")
        elif token.kind == "number":
            value = float(token.text)
            if not math.isfinite(value):
                self._fail("Use a smaller number")
            if token.text.isdigit() and value >= 2**53:
                value = token.text  # a long id, which a float could not tell from the next
        elif token.text.lower() in TRUTH_VALUES:
            value = TRUTH_VALUES[token.text.lower()]
        elif token.text in ("'", '"'):
            self._fail("Close the quote")
        elif token.text.lower() in ("null", "none", "nan"):
            self._fail("A missing cell satisfies no comparison, so compare with a value")
        else:
            self._fail("Expected a number, or text in quotes, as in sex == 'F'")
        self._ahead.pop()
        return value

    def _take(self, *spellings: str) -> str | None:
        if self._ahead[-1].text.lower() in spellings:
            return self._ahead.pop().text
        return None

    def _fail(self, advice: str) -> NoReturn:
        token = self._ahead[-1]
        found = shown(token.text) if token.text else "the end"
        raise InputError(
            f"Cannot read the filter at position {token.start + 1} ({found}). {advice}."
        )


def _among(column: str, values: list[float | str]) -> Condition:
    parts: list[Condition] = []
    if numbers := tuple(value for value in values if not isinstance(value, str)):
        parts.append(AmongNumbers(column, numbers))
    if labels := tuple(value for value in values if isinstance(value, str)):
        parts.append(AmongLabels(column, labels))
    return any_of(parts)
