"""Edge lists: two names on a line and perhaps a weight, as programs and spreadsheets save them.

The first lines settle the separator and the header. A line that could be read in two ways is
refused, since a wrong guess could send someone's data to a stranger.
"""

import ast
import csv
import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import islice

from tgdp.graph.header import NUMBER, Layout, Row, find_layout
from tgdp.graph.model import (
    GraphBuilder,
    Malformed,
    attributes_trust,
    is_trust,
    numbered_blocks,
    numbered_lines,
)

MAX_LINE = 65_536
_SAMPLE = 200  # lines
_SEPARATORS = "\t;,|"

_SPREADSHEET_ERROR = re.compile(r"#(N/A\b|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!)")
_GAPS = ("NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N", "-", "?")
_ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+\d+")
_NOT_DATA = re.compile(r'```|"?sep=."?$')
_PLAIN_NAME = r'[^\s,;|#%"{`=]{1,1000}+'
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_CELL = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\S+)')


def read_edge_list(text: str, builder: GraphBuilder) -> None:
    if failed := _SPREADSHEET_ERROR.search(text):
        line = text.count("\n", 0, failed.start()) + 1
        raise Malformed(f"{failed[0]} is a spreadsheet's error, not a name or a weight.", line)
    separator = _separator([content for _, content in islice(_lines(text), _SAMPLE)])
    layout = find_layout(list(islice(_rows(text, separator), _SAMPLE)))
    gap = separator or " "
    is_plain = re.compile(f"(?:{_PLAIN_NAME}{re.escape(gap)}{_PLAIN_NAME}\n)*+").fullmatch
    for first, block in numbered_blocks(text):
        # Nearly all of a large file is plain pairs of names, which need no look at each line.
        in_body = first > layout.header_line and not (layout.header and layout.header[0] in block)
        if in_body and (layout.source, layout.target) == (0, 1) and is_plain(block):
            builder.add_pairs(block.replace(gap, " ").split())
            continue
        for line, cells in _rows(block, separator, first, after=layout.header_line):
            if len(cells) == 1:
                _check_lone_name(builder, cells[0], gap, line)
                builder.add_user(cells[0])
            elif cells != layout.header:  # files that were joined repeat it
                _add_row(builder, layout, separator, line, cells)
    if ".0" in text or not text.isascii():
        _refuse_twins(builder.number)
    _refuse_lost_names(builder.number, text)


def _refuse_lost_names(names: Collection[str], text: str) -> None:
    """Exports write NA for a gap and 1.2E+11 for a long id. Read as users, they join strangers."""
    lost = [name for name in _GAPS if name in names]
    if lost and (len(names) == len(lost) or not all(n in lost or n.isdecimal() for n in names)):
        lost = []  # among words, NA may well be a name
    if "E+" in text or "e+" in text:
        lost += filter(_ROUNDED.fullmatch, names)
    if lost:
        place = re.search(rf'(?<![^\s,;|"]){re.escape(lost[0])}(?![^\s,;|"])', text)
        raise Malformed(
            f"{lost[0]!r:.60} looks like a missing or rounded id. Write ids in full, "
            "and a user who trusts no one alone on a line.",
            text.count("\n", 0, place.start()) + 1 if place else None,
        )


def _refuse_twins(names: Collection[str]) -> None:
    """Exports respell names: 7 becomes 7.0 in a column with gaps, and accents come apart."""
    for name in names:
        twin = unicodedata.normalize("NFKC", name)
        if twin.endswith(".0") and twin[:-2].isdecimal():
            twin = twin[:-2]
        if twin != name and twin in names:
            raise Malformed(f"{name!a:.60} and {twin!a:.60} look like one user. Spell them alike.")


def _check_lone_name(builder: GraphBuilder, name: str, separator: str, line: int) -> None:
    """Refuse what may be a title, or an edge with another separator than the file's."""
    words = name.split()
    is_first, known = not builder.number, any(word in builder.number for word in words)
    spaced = len(words) > 1 and (separator == "\t" or is_first or known)
    if spaced or any(mark in name for mark in _SEPARATORS):
        raise Malformed(
            f"{name!r:.60} is unclear. Quote it if it is one name, separate an edge's names with "
            f"{separator!r} as the other lines do, and start a title with #.",
            line,
        )


def _add_row(
    builder: GraphBuilder, layout: Layout, separator: str | None, line: int, cells: list[str]
) -> None:
    by_place: dict[int | None, str] = dict(enumerate(cells))
    cell = by_place.get
    if layout.header and any(cells[len(layout.header) :]):
        raise Malformed(
            "it has more cells than the header. Quote a name that holds the separator.", line
        )
    source, target = cell(layout.source), cell(layout.target)
    weights = [weight for weight in map(cell, layout.weights) if weight]
    if not source or (weights and not target):
        raise Malformed("a name is missing. An edge has two, and a lone user has one.", line)
    if not target:
        builder.add_user(source)
        return
    if NUMBER.fullmatch(cell(layout.note, "")):
        raise Malformed("a number stands in a column of text. Name the column 'weight'.", line)
    trust = all([_is_trust(weight, separator, line) for weight in weights])  # noqa: C419
    builder.add_edge(source, target, trust, cell(layout.direction, "").lower() == "directed")


def _is_trust(weight: str, separator: str | None, line: int) -> bool:
    if weight[0] == "{":  # networkx writes an edge's attributes as a Python dict
        try:
            attributes = dict(ast.literal_eval(weight))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            raise Malformed(f"the attributes {weight!r:.60} cannot be read.", line) from None
        return attributes_trust(attributes, line)
    if NUMBER.fullmatch(weight):
        # Only the sign and whether it is zero matter, so either mark may be the decimal one.
        return is_trust(weight.replace("\u2212", "-").replace(",", "").replace(".", ""), line)
    try:
        return is_trust(weight, line)
    except Malformed:
        raise Malformed(
            f"the weight {weight!r:.60} is not a number. Quote a name that holds "
            f"{repr(separator) if separator else 'a space'}, start a title or note with #, "
            "and give a header such as source,target,note to a file with other columns.",
            line,
        ) from None


def _lines(text: str, first: int = 1) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, a comment, a Markdown fence or a hint such as `sep=;`."""
    for line, content in numbered_lines(text, first):
        opening = content.lstrip()[:1]
        if opening not in "#%" and not (opening in '`s"' and _NOT_DATA.match(content)):
            if len(content) > MAX_LINE:
                raise Malformed(f"it is longer than {MAX_LINE:,} characters.", line)
            yield line, content


def _separator(sample: list[str]) -> str | None:
    """The mark that splits most lines, or None for runs of white space."""
    bare = [re.split(r"\s[#{]", _QUOTED.sub("q", content))[0].strip(" ") for content in sample]
    lines_with = {mark: sum(mark in content for content in bare) for mark in _SEPARATORS}
    mark = max(_SEPARATORS, key=lines_with.__getitem__)
    marked = [content for content in bare if mark in content]
    spaced = sum(" " in content for content in bare if mark not in content)
    # `a b<tab>1` and `a b 0,5` are split by white space: the mark only falls in or by the weight.
    weighted = r"[^\s,;]+ +[^\s,;]+\s+[-\d.,\s]+"
    if len(marked) < spaced or all(re.fullmatch(weighted, content) for content in marked):
        return None
    return mark


def _rows(text: str, separator: str | None, first: int = 1, after: int = 0) -> Iterator[Row]:
    """The cells of each line that has any."""
    at_top = first == 1 and not after
    for line, content in _lines(text, first):
        if line <= after:
            continue
        if '"' in content or "#" in content or "{" in content:
            cells = _split_with_care(content, separator, line)
        elif separator is None:
            cells = content.split()
        else:
            cells = [cell.strip() for cell in content.split(separator)]
        if len(cells) == 1 and '"' in content:
            cells.append("")  # quoted, so clearly one name
        elif at_top and not any(cells[1:]) and '"' not in content:
            del cells[1:]  # perhaps a title, padded by a spreadsheet
        if any(cells):
            at_top = False
            yield line, cells


def _split_with_care(content: str, separator: str | None, line: int) -> list[str]:
    if separator is None:
        cells: list[str] = []
        for match in _SPACED_CELL.finditer(content):
            quoted, word = match.groups()
            if word is None:
                cells.append(quoted.replace('""', '"').strip())
            elif word == "#" or (word[0] == "#" and len(cells) >= 2):
                break
            elif word[0] == "{" and len(cells) == 2:
                return [*cells, content[match.start() :].strip()]
            elif word[0] == '"':
                raise Malformed("a quotation mark is not closed.", line)
            else:
                cells.append(word)
        return cells
    if re.search(r"\s#\s", _QUOTED.sub("q", content)):
        raise Malformed(
            "' # ' could start a comment or be in a name. Quote the name, or give the comment "
            "a line of its own.",
            line,
        )
    if content.count('"') % 2 and re.search(f'(^|{re.escape(separator)}) *"', content):
        raise Malformed("a quotation mark is not closed. A name cannot span lines.", line)
    row = next(csv.reader([content], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in row]
