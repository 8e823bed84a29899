"""Follows a page of docs/: the blocks of commands whose first line is `# on MACHINE`."""

import re
import shlex
from dataclasses import dataclass

from tests.support.needs import ROOT

# What a daemon logs when it has started.
STARTED = r"\b(active|online)\b"
# Machines are folders side by side.
SCP = 'scp() { cp -rp "${@:2:$#-2}" "../$(cut -d . -f 1 <<<"${!#}")/"; }\n'


@dataclass
class Step:
    on: str
    command: str
    # The word in capitals that stands, from here on, for the last word that it prints.
    prints: str
    output: str = ""


class Reader:
    def __init__(self, page, machines, **known):
        self._text = (ROOT / "docs" / page).read_text()
        self.machines = machines
        self.known = known
        self.done = []
        self.daemons = {}

    def steps(self, heading=None):
        """Those under a heading, or all."""
        text = self._text
        if heading:
            text = re.split(r"\n##+ ", text.partition(f"# {heading}\n")[2])[0]
        steps = [
            Step(machine, *map(str.strip, line.partition("# prints ")[::2]))
            for machine, block in re.findall(r"```sh\n# on (\w+)\n(.*?)```", text, re.S)
            for line in block.replace("\\\n", "").splitlines()
        ]
        assert steps, f"no commands under {heading}"
        return steps

    def follow(self, heading=None):
        self.take(self.steps(heading))

    def take(self, steps):
        for step in steps:
            machine = self.machines[step.on]
            command = re.sub(
                r"\b[A-Z]+_[A-Z]+\b", lambda word: shlex.quote(self.known[word[0]]), step.command
            )
            if re.match(r"tgdp \w+ run ", command):
                self.daemons[step.on] = machine.start(f"exec {command}", until=STARTED)
            else:
                step.output = machine.run(SCP + command)
            if step.prints:
                self.known[step.prints] = step.output.split()[-1]
            self.done.append(step)
