"""What needs everyone's data on one machine: local cluster, simulation, demo."""
