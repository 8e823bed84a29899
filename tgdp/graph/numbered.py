"""Matrix Market and PACE: formats whose header counts the users, who are numbered from 1."""

from collections.abc import Iterator

from tgdp.graph.model import GraphBuilder, Malformed, check_size, is_trust, numbered_lines

Rows = Iterator[tuple[int, list[str]]]


def read_pace(text: str, builder: GraphBuilder) -> None:
    rows = _rows(text, comment="c")
    line, cells = next(rows, (1, []))
    if len(cells) != 4 or cells[0] != "p" or cells[1] == "hs":
        raise Malformed("a PACE graph starts with 'p ds USERS EDGES'.", line)
    users, edges = (_whole(cell, line) for cell in cells[2:])
    _read_edges(rows, builder, line, users, edges, width=2, one_way=False)


def read_matrix_market(text: str, builder: GraphBuilder) -> None:
    match text[:1000].lower().split()[:5]:
        case [
            "%%matrixmarket",
            "matrix",
            "coordinate",
            "pattern" | "integer" | "real" as field,
            "general" | "symmetric" as symmetry,
        ]:
            pass
        case _:
            raise Malformed(
                "a graph's banner is '%%MatrixMarket matrix coordinate', then pattern, integer "
                "or real, then general or symmetric.",
                1,
            )
    rows = _rows(text, comment="%")
    line, cells = next(rows, (1, []))
    if len(cells) != 3 or cells[0] != cells[1]:
        raise Malformed("a graph's matrix is square: give its size as 'USERS USERS EDGES'.", line)
    users, edges = (_whole(cell, line) for cell in cells[1:])
    width = 2 if field == "pattern" else 3
    _read_edges(rows, builder, line, users, edges, width, one_way=symmetry == "general")


def _rows(text: str, comment: str) -> Rows:
    for line, content in numbered_lines(text):
        cells = content.split()
        if cells and not cells[0].startswith(comment):
            yield line, cells


def _whole(cell: str, line: int) -> int:
    if not cell.isdecimal() or len(cell) > 18:
        raise Malformed(f"{cell!r:.60} should be a whole number.", line)
    return int(cell)


def _read_edges(
    rows: Rows,
    builder: GraphBuilder,
    header: int,
    users: int,
    edges: int,
    width: int,
    one_way: bool,
) -> None:
    check_size(users, header)
    for user in range(1, users + 1):
        builder.add_user(str(user))
    found = 0
    for line, cells in rows:
        if len(cells) != width:
            raise Malformed(f"an edge has {width} numbers here, not {len(cells)}.", line)
        for end in cells[:2]:
            if end not in builder.number:
                raise Malformed(f"{end!r:.60} is not a user: they run from 1 to {users}.", line)
        builder.add_edge(cells[0], cells[1], width == 2 or is_trust(cells[2], line), one_way)
        found += 1
    if found != edges:
        raise Malformed(
            f"the header promises {edges} edges, but the file has {found}. Is it cut short?", header
        )
