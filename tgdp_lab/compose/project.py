"""Writing a Compose project. It holds rows and settings, and never a key or an invite."""

import hashlib
import json
import os
import shutil
from importlib import resources
from pathlib import Path

import jinja2
import msgspec

from tgdp.errors import InputError
from tgdp.files import PathLike, make_private_directory, write_settings
from tgdp_lab.cluster import folder_names
from tgdp_lab.compose.image import DOCKERFILE, copy_functions, copy_installation
from tgdp_lab.compose.layout import (
    SETUP_FILE,
    TABLE_FILE,
    CoordinatorSetup,
    Guest,
    Mounts,
    NodeSetup,
)
from tgdp_lab.population import Population, check_enrollable
from tgdp_node.policy import Policy

# A Linux bridge has 1,023 ports, and the coordinator and the analyst take one each.
MOST_NODES = 1020
COORDINATOR_PORT = 7400
NODE_PORT = 7500


def write_project(
    directory: PathLike, population: Population, policy: Policy, source: PathLike | None = None
) -> None:
    """With `source` the image is built from that source tree. A failure leaves nothing behind."""
    target = Path(directory).expanduser().resolve()
    check_enrollable(population)
    if (count := len(population.graph.names)) > MOST_NODES:
        raise InputError(
            f"a Compose network holds {MOST_NODES:,} nodes, and this graph has {count:,}: "
            "use `tgdp cluster up`"
        )
    if target.exists() and any(target.iterdir()):
        raise InputError(f"{directory} is not empty: name a new folder")
    tree = target / "image" if source is None else Path(source).expanduser().resolve()
    if source is not None and not (tree / DOCKERFILE).is_file():
        raise InputError(f"{source} has no {DOCKERFILE}: give the top of tgdp's source tree")
    make_private_directory(target)
    try:
        if source is None:
            copy_installation(tree)
        if policy.functions:
            copy_functions(policy.functions.values(), target / "functions")
        nodes = _write_setups(target / "setup", population, policy)
        _write_compose_file(target, tree, nodes, bool(policy.functions))
        # The containers' user must read what is mounted. The top folder keeps this host's out.
        for path in target.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
    except BaseException:
        shutil.rmtree(target)
        raise


def _write_setups(folder: Path, population: Population, policy: Policy) -> dict[str, NodeSetup]:
    """Users' names go into these files alone. All else knows a node by its service."""
    names = population.graph.names
    services = {name: f"node-{slug}" for name, slug in folder_names(names).items()}
    nodes = {}
    for name, peers in population.graph.trust_lists().items():
        service = services[name]
        (folder / service).mkdir(parents=True)
        trusts = {services[peer]: peer for peer in peers}
        nodes[service] = NodeSetup(f"[::]:{NODE_PORT}", f"{service}:{NODE_PORT}", trusts, policy)
        if population.rows:
            table = population.rows.write(name, folder / service / TABLE_FILE)
            mounted = str(Mounts().setup / TABLE_FILE)
            nodes[service].table = msgspec.structs.replace(table, path=mounted)
        write_settings(folder / service / SETUP_FILE, nodes[service])

    guests = {service: Guest(name, "node") for name, service in services.items()}
    analyst = "analyst"
    while analyst in services:
        analyst += "_"
    guests["analyst"] = Guest(analyst, "analyst")
    (folder / "coordinator").mkdir()
    setup = CoordinatorSetup(f"coordinator:{COORDINATOR_PORT}", guests)
    write_settings(folder / "coordinator" / SETUP_FILE, setup)
    return nodes


def _write_compose_file(
    target: Path, tree: Path, nodes: dict[str, NodeSetup], has_functions: bool
) -> None:
    # Compose shares volumes between projects of one name, and would name them after their folder.
    # Trust and policy are read at a node's first start only, so another of either is a new project.
    terms = {service: (node.trusts, node.policy) for service, node in nodes.items()}
    identity = hashlib.sha256(os.fsencode(target.name) + msgspec.json.encode(terms))
    context = json.dumps(os.path.relpath(tree, target), ensure_ascii=False).replace("$", "$$")
    template = resources.files(__package__).joinpath("compose.yaml.jinja").read_text("utf-8")
    text = jinja2.Template(template, trim_blocks=True, keep_trailing_newline=True).render(
        project=f"tgdp-{identity.hexdigest()[:8]}",
        context=context,
        dockerfile=DOCKERFILE,
        mounts=Mounts(),
        nodes=nodes,
        has_functions=has_functions,
    )
    (target / "compose.yaml").write_text(text, "utf-8")
