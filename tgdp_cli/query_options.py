"""The arguments that describe a query, shared by `tgdp query` and `tgdp simulate`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

STATISTICS_HELP = (
    "STAT is count, sum, mean, variance, histogram, quantile or vector-sum. "
    "Count takes no COLUMN, and vector-sum takes several: a,b,c."
)

# Numbers stay text here, so that epsilon is exact and the library words every refusal.
_OPTIONS: dict[str, dict[str, Any]] = {
    "epsilon": {"metavar": "E", "help": "The privacy budget to spend. Required."},
    "delta": {"metavar": "D", "help": "Use Gaussian noise, for (epsilon, delta)-DP."},
    "bounds": {"metavar": "LO HI", "nargs": 2, "help": "Values are clipped to this public range."},
    "fill": {"metavar": "V", "help": "Stands in for missing values, making the count public."},
    "where": {"metavar": "EXPR", "help": "Only these rows, as in \"age >= 65 and sex == 'F'\"."},
    "by": {"metavar": "COLUMN", "help": "One answer for each of --groups in this column."},
    "groups": {"metavar": "A,B", "help": "The values of --by to report."},
    "bins": {"metavar": "N", "type": int, "help": "Equal bins: 10 by default, 20 for a quantile."},
    "categories": {"metavar": "A,B", "help": "A histogram of these values, instead of bins."},
    "q": {"metavar": "Q", "help": "Which quantile: 0.5, the median, by default."},
    "clip": {"metavar": "C", "help": "A vector's largest norm: L2 with --delta, otherwise L1."},
    "unit": {"metavar": "node|row", "help": "Protect all of a node's data (default), or one row."},
    "confidence": {"metavar": "P", "help": "Of the interval: 0.95 by default."},
}


def query_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds STAT, COLUMN and the query's options, and passes them on as one `query`."""

    @wraps(command)
    def with_query(statistic: str, column: str | None, **arguments: Any) -> None:
        from tgdp.queries import Query

        options = {name: arguments.pop(name) for name in _OPTIONS}
        command(query=Query.of(statistic, column, **options), **arguments)

    decorated: Callable[..., None] = with_query
    for name, settings in reversed(_OPTIONS.items()):
        decorated = click.option(f"--{name}", **settings)(decorated)
    decorated = click.argument("column", required=False)(decorated)
    return click.argument("statistic", metavar="STAT")(decorated)
