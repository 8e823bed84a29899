"""The manual's commands and examples run, and what it points to exists."""

import re
import shlex
import subprocess
import sys
from contextlib import ExitStack

import click
import pytest

from tests.support.commands import tgdp
from tests.support.needs import ROOT
from tests.support.reader import Reader
from tests.support.shell import Shell
from tgdp_cli.main import main
from tgdp_lab.cluster import Cluster

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text(page):
    return (ROOT / "docs" / page).read_text()


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", text(page), re.S | re.M)
    return [code for marked, code in fenced if marked == language]


@pytest.fixture
def laptop(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    with ExitStack() as stack:
        stack.callback(Cluster(tmp_path / "clinics").down)
        yield Shell(stack, tmp_path)


def test_the_readme_and_then_the_owners_tutorial(laptop):
    _, trying = blocks("../README.md", "sh")
    *commands, down = trying.splitlines()
    assert "noise weight 2" in laptop.run("\n".join(commands))

    clinics = Cluster(laptop.directory / "clinics")
    known = {
        "ADA_INVITE": tgdp("coordinator", "invite", clinics.coordinator, "ada").stdout.strip(),
        "BO_ID": tgdp("node", "id", clinics.nodes()["central"]).stdout.strip(),
    }
    reader = Reader("node-owner.md", {"ada": laptop}, **known)
    reader.follow()
    assert any("Every row and cell was read" in step.output for step in reader.done)

    [settings] = blocks("configuration.md", "toml")
    (laptop.directory / "node/node.toml").write_text(settings)
    assert "my_model:update" in laptop.run("tgdp node show node")
    laptop.run(down)


def test_the_analysts_tutorial(laptop):
    reader = Reader("analyst.md", {"laptop": laptop})
    reader.follow()
    shown = "".join(step.output for step in reader.done)
    assert shown.count("noise weight 2") == 4
    assert "follows from 2 signed" in shown


def test_the_python_reference(laptop):
    script = "\n".join(blocks("python.md", "python"))
    assert "its budget has epsilon 18 left" in subprocess.check_output(
        [sys.executable, "-c", script], text=True
    )


def test_the_examples_of_the_reference_pages(laptop):
    people = [f"{name},{20 + n},{'FM'[n % 2]},{n}000" for n, name in enumerate("abcd")]
    (laptop.directory / "people.csv").write_text("\n".join(["id,age,sex,income", *people]))
    for name in ("trust.txt", "edges.csv"):
        (laptop.directory / name).write_text("a,b\nb,c\nc,d\n")
    laptop.run("tgdp cluster up clinics --graph trust.txt --data people.csv --allow-unit row")
    commands = []
    for page in ("statistics.md", "choosing-epsilon.md", "pages.md", "planning.md"):
        lines = "".join(blocks(page, "")).splitlines()
        commands += [line for line in lines if line.startswith("tgdp ") and "[" not in line]
        commands += [
            f"python -c {shlex.quote(f'import tgdp{chr(10)}{code}')}"
            for code in blocks(page, "python")
        ]
    assert len(commands) >= 9
    laptop.run("\n".join(commands).replace("--profile DIR", "--profile clinics/analyst"))


def leaves(group, path="tgdp"):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from leaves(command, f"{path} {name}")
        elif not command.hidden:
            yield f"{path} {name}", command


def test_the_command_reference_has_every_option_and_no_other():
    groups = dict(re.findall(r"^([A-Z]+) +(.*(?:\n .*)*)", blocks("commands.md", "")[0], re.M))
    for name, command in leaves(main):
        [row] = re.findall(rf"^\| `{name}\b.*", text("commands.md"), re.M)
        for _ in range(2):
            row = re.sub(r"\b[A-Z]+\b", lambda word: groups.get(word[0], word[0]), row)
        real = {o for p in command.params for o in p.opts + p.secondary_opts if o.startswith("--")}
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", row)) == real, name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_promises_cite_real_code_and_tests():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    cited = re.findall(r"`([\w/.]+)`", text("promises.md"))
    assert [
        name for name in cited if name.startswith("test_") and f"def {name}(" not in tests
    ] == []
    assert [name for name in cited if "/" in name and not (ROOT / name).exists()] == []
