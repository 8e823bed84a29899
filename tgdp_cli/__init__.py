"""The `tgdp` command: one module for each command group, and its rendering."""
