"""Finding an edge list's header, and from it which column holds what."""

import re
from dataclasses import dataclass

from tgdp.graph.model import WEIGHT_NAMES, Malformed

Row = tuple[int, list[str]]  # a line's number and cells

# Either mark may be the decimal one, but 31.12.2024 is a date.
NUMBER = re.compile(
    r"[-+\u2212]?(\d+([.,]\d{3})*([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII
)

_MAX_TITLE_LINES = 10
_NOT_TITLES = {"na", "nan", "inf", "null", "none", "true", "false", "yes", "no"}
_NOT_WEIGHTS = {"id", "key", "label", "time", "timestamp"}
_WHO = "(?:node|user|vertex)?(?:id|name)?"
_SOURCE = re.compile(f"(source|src|from|trust[eo]r|rater|sender|follower|ego|start){_WHO}")
_TARGET = re.compile(
    "(target|dst|dest|destination|to|trust(ee|ed|s)|rate[ed]|receiver|recipient|followe[ed]"
    f"|alter|end){_WHO}"
)
_EITHER = re.compile(f"((node|user|vertex|person|member|friend|peer|neighbou?r)?{_WHO})[12ab]?")


@dataclass(frozen=True)
class Layout:
    """Which column holds what. Nothing above the header is read."""

    header: list[str] | None = None
    header_line: int = 0
    source: int = 0
    target: int = 1
    weights: tuple[int, ...] = (2,)
    direction: int | None = None  # says "Directed" where an edge is one-way
    note: int | None = None  # a third column of text, which must not turn into numbers


def find_layout(sample: list[Row]) -> Layout:
    """The header is the first row of several cells, if it looks like one. Titles may precede it."""
    several = [place for place, (_, cells) in enumerate(sample) if sum(map(bool, cells)) > 1]
    for place in several[:_MAX_TITLE_LINES]:
        line, cells = sample[place]
        below = [row for _, row in sample[place + 1 :] if row != cells]
        names = {name for row in below for name in row}
        if names.intersection(filter(None, cells)):  # a header's words are no one's name
            continue
        if place == several[0] and (_named_ends(cells) or _is_header(cells, below, place == 0)):
            return _layout(line, cells, below)
        if _named_ends(cells):
            raise Malformed("a header follows other rows. Start each line above it with #.", line)
    return Layout()


def _word(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).lower()


def _named_ends(cells: list[str]) -> tuple[int, int] | None:
    sources, targets = (
        [place for place, cell in enumerate(cells) if pattern.fullmatch(_word(cell))]
        for pattern in (_SOURCE, _TARGET)
    )
    return (sources[0], targets[0]) if sources and targets else None


def _is_header(cells: list[str], below: list[list[str]], is_first: bool) -> bool:
    """Whether the row has a header's words, or has words only and stands above numbers."""
    if any(map(NUMBER.fullmatch, cells)) or not below:
        return False
    words = [_word(cell) for cell in cells]
    if WEIGHT_NAMES.intersection(words[2:]):
        return True
    if all(_names_an_end(word) for word in words[:2]):
        # Above node3 and node4, node1 and node2 are users.
        stem = re.compile(re.escape(cells[0][:-1]) + r"(\d+|[A-Za-z])")
        return not any(stem.fullmatch(name) for row in below for name in row[:2])
    ends = [name for row in below for name in row[:2] if name]
    thirds = [row[2] for row in below if len(row) > 2 and row[2]]
    numbered = len(below) > 1 and all(map(NUMBER.fullmatch, ends))
    # A word above one number may be a faulty weight; above several, it is a title.
    weighted = len(thirds) > 1 and len(cells) > 2 and words[2].isalpha()
    weighted = weighted and words[2] not in _NOT_TITLES and all(map(NUMBER.fullmatch, thirds))
    return is_first and (numbered or weighted)


def _names_an_end(word: str) -> bool:
    match = _EITHER.fullmatch(word)
    return bool((match and match[1]) or _SOURCE.fullmatch(word) or _TARGET.fullmatch(word))


def _layout(line: int, header: list[str], below: list[list[str]]) -> Layout:
    words = [_word(cell) for cell in header]
    first = 0 if header[0] else 1  # a data frame's index has no title
    source, target = _named_ends(header) or (first, first + 1)
    if (words[source][-1:], words[target][-1:]) == ("2", "1"):
        source, target = target, source
    others = [place for place in range(len(header)) if place not in (source, target)]
    weights = tuple(place for place in others if words[place] in WEIGHT_NAMES)
    direction = next((place for place in others if words[place] == "type"), None)
    third, note = max(source, target) + 1, None
    if third < len(header) and not (weights and words[third] in _NOT_WEIGHTS):
        if any(NUMBER.fullmatch(cell) for row in below for cell in row[third : third + 1]):
            weights = tuple({*weights, third})
        elif not weights:
            note = third
    return Layout(header, line, source, target, weights, direction, note)
