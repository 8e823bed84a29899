"""Trains the Flower client of flower_client.py privately, over real nodes on this machine.

python3 -m venv .venv-flower && .venv-flower/bin/pip install 'flwr==1.42.*'
python examples/flower_line.py

Set FLOWER_PYTHON if Flower is elsewhere.
"""

import networkx as nx
import numpy as np

from tgdp_lab import LocalCluster

generator, graph = np.random.default_rng(0), nx.star_graph(23)
inputs = {node: generator.normal(size=30) for node in graph}
data = {node: {"x": x, "y": 2 * x - 1 + generator.normal(size=30)} for node, x in inputs.items()}

with LocalCluster(
    graph,
    data,
    processes=1,
    gaussian_budget=(8, 1e-6),
    functions={"line": "flower_function:update"},
) as cluster:
    model = cluster.client().train(
        function="line",
        initial=[np.zeros((1, 1)), np.zeros(1)],
        clip=0.6,
        epsilon=8,
        delta=1e-6,
        rounds=6,
    )
slope, intercept = model.arrays
print(f"slope {slope.item():.2f} and intercept {intercept.item():.2f}, for a true 2 and -1")
