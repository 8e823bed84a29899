from pathlib import Path
import gzip
from tgdp.graph.model import GraphBuilder, TrustGraph


def read_file(path: Path, directed: bool) -> TrustGraph:
    builder = GraphBuilder(directed)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        for line in lines:
            cells = line.replace(",", " ").split()
            if not cells or cells[0][0] in "#%" or cells[0] in ("p", "node_1"):
                continue
            if len(cells) == 1:
                builder.add_user(cells[0])
            else:
                builder.add_edge(cells[0], cells[1], len(cells) < 3 or float(cells[2]) > 0)
    return builder.build()
