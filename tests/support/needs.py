"""What a test needs from the machine. Without it the test is skipped, except in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def need(present, advice):
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(advice)


def need_programs(*names):
    missing = [name for name in names if not shutil.which(name)]
    need(not missing, f"needs {', '.join(missing)}: run .ci/system-packages")
