"""One module per statistic, holding its encoder and its decoder.

A module here named `some_name` that defines the class `SomeName` is the statistic `some-name`.
"""

from importlib import import_module
from pkgutil import iter_modules
from reprlib import repr as shown

from tgdp.errors import InputError
from tgdp.queries.statistic import Statistic

STATISTICS = tuple(module.name.replace("_", "-") for module in iter_modules(__path__))


def statistic_named(name: object) -> type[Statistic]:
    if not isinstance(name, str) or name not in STATISTICS:
        raise InputError(f"the statistic must be one of {', '.join(STATISTICS)}; not {shown(name)}")
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    kind: type[Statistic] = getattr(module, name.title().replace("-", ""))
    return kind
