"""Training models by private rounds. See docs/learning.md.

Nothing is imported here, so that a node with the Flower adapter loads no analyst's code.
"""
