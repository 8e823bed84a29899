"""Tables: reading them, filtering them with `--where`, and splitting them among users."""

from tgdp.tables.cells import check_labels
from tgdp.tables.delimited import Dialect
from tgdp.tables.names import column_key
from tgdp.tables.registration import Registration, load_table, read_table, register_table
from tgdp.tables.report import Report
from tgdp.tables.split import Split, split_table
from tgdp.tables.table import MAX_CAPACITY, Table
from tgdp.tables.where import Where, parse_where

__all__ = [
    "MAX_CAPACITY",
    "Dialect",
    "Registration",
    "Report",
    "Split",
    "Table",
    "Where",
    "check_labels",
    "column_key",
    "load_table",
    "parse_where",
    "read_table",
    "register_table",
    "split_table",
]
