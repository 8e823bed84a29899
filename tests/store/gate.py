"""An owner's function that holds a round in flight until the test lets it go."""

import os
import time
from pathlib import Path


def wait(table, parameters):
    while not Path(os.environ["GATE"]).exists():
        time.sleep(0.05)
    return [1.0]
