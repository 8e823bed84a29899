"""What a project's image is built from. tgdp is on no registry, so a project carries a copy."""

import shutil
import sys
from collections.abc import Iterable
from importlib import metadata, util
from pathlib import Path

import msgspec

from tgdp.errors import InputError
from tgdp_node.functions import load_function

PACKAGES = ("tgdp", "tgdp_node", "coordinator", "tgdp_lab", "tgdp_cli")
DOCKERFILE = "deploy/Dockerfile"


def copy_installation(target: Path) -> None:
    """This very tgdp, whether from a wheel or a checkout, laid out as its source tree is."""
    (target / "deploy").mkdir(parents=True)
    for name in ("Dockerfile", "requirements.txt"):
        shutil.copyfile(Path(__file__).with_name(name), target / "deploy" / name)
    for package in PACKAGES:
        _copy_module(package, target)
    installed = metadata.distribution("tgdp")
    scripts = {script.name: script.value for script in installed.entry_points}
    project = {
        "build-system": {"requires": ["hatchling"], "build-backend": "hatchling.build"},
        "project": {"name": "tgdp", "version": installed.version, "scripts": scripts},
        "tool": {"hatch": {"build": {"packages": PACKAGES}}},
    }
    (target / "pyproject.toml").write_bytes(msgspec.toml.encode(project))


def copy_functions(references: Iterable[str], target: Path) -> None:
    """The top-level modules of the owners' functions, but not what those import."""
    target.mkdir()
    modules = set()
    for reference in references:
        load_function(reference)
        modules.add(reference.partition(":")[0].partition(".")[0])
    for module in modules - {*PACKAGES, *sys.stdlib_module_names}:
        _copy_module(module, target)


def _copy_module(name: str, target: Path) -> None:
    spec = util.find_spec(name)
    if not spec or not spec.origin:
        raise InputError(f"cannot copy {name} into the project: give that folder an __init__.py")
    origin = Path(spec.origin)
    if spec.submodule_search_locations:
        shutil.copytree(origin.parent, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copyfile(origin, target / origin.name)
