"""All that an owner writes to install a Flower client: --function line=flower_function:update"""

import os

from tgdp.learning.flower import FlowerClient

PYTHON = os.environ.get("FLOWER_PYTHON", ".venv-flower/bin/python")

update = FlowerClient("flower_client:from_table", python=PYTHON, config={"epochs": 5})
