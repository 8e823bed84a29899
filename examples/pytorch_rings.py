"""Federated averaging of a small PyTorch network, over real nodes on this machine.

    pip install '.[torch]'
    python examples/pytorch_rings.py

Each node holds made-up points, labelled by whether they lie inside a circle. No line separates
them, so this takes more than logistic regression. A node's whole table is protected.
"""

import os

import networkx as nx
import numpy as np
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

NODES = 48
ROUNDS = 10
EPSILON = 8


def network(weights=None):
    layers = torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))
    if weights is not None:
        vector_to_parameters(torch.tensor(weights), layers.parameters())
    return layers


def weights_of(layers):
    return parameters_to_vector(layers.parameters()).detach().numpy()


def tensors(table):
    inputs = np.column_stack([table["x"], table["y"]])
    return torch.tensor(inputs, dtype=torch.float32), torch.tensor(table["inside"]).float()


def update(table, parameters):
    """What each owner installs: trains on the node's rows, and returns the weights' change."""
    if not len(table):
        return np.zeros_like(parameters)
    layers, (inputs, labels) = network(parameters), tensors(table)
    for _ in range(10):
        layers.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(
            layers(inputs)[:, 0], labels
        ).backward()
        with torch.no_grad():
            for weights in layers.parameters():
                weights -= weights.grad
    return weights_of(layers) - parameters


def points(count, generator):
    x, y = generator.normal(size=(2, count))
    return {"x": x, "y": y, "inside": (x**2 + y**2 < 1.386).astype(int)}  # half of them


def accuracy(weights, table):
    inputs, labels = tensors(table)
    return float(((network(weights)(inputs)[:, 0] > 0) == labels).float().mean())


def main():
    from tgdp_lab import LocalCluster

    os.environ["OMP_NUM_THREADS"] = "1"  # all nodes share this machine

    generator, graph = np.random.default_rng(0), nx.ring_of_cliques(2, NODES // 2)
    data, test = {node: points(50, generator) for node in graph}, points(2000, generator)
    torch.manual_seed(0)
    with LocalCluster(
        graph,
        data,
        processes=1,
        gaussian_budget=(EPSILON, 1e-6),
        functions={"rings": "pytorch_rings:update"},
    ) as cluster:
        model = cluster.client().train(
            function="rings",
            initial=weights_of(network()),
            clip=0.5,
            epsilon=EPSILON,
            delta=1e-6,
            rounds=ROUNDS,
            progress=lambda model: print(
                f"round {len(model.rounds)}: accuracy {accuracy(model.weights, test):.1%}"
            ),
        )
    print(f"epsilon {EPSILON} in total: accuracy {accuracy(model.weights, test):.1%}")


if __name__ == "__main__":
    main()
