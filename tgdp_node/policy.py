"""What a node's owner allows."""

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Annotated, Literal

import msgspec

from tgdp.accounting import Cost, exact_decimal, rho_for
from tgdp.errors import InputError
from tgdp_node.functions import check_reference

Number = str | int | float | Decimal

DEFAULT_BUDGET = 10


class GaussianBudget(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    epsilon: Decimal
    delta: Decimal

    def __post_init__(self) -> None:
        if not exact_decimal(self.epsilon, "the Gaussian budget's epsilon"):
            raise InputError("the Gaussian budget's epsilon must be above 0")
        if not 0 < exact_decimal(self.delta, "the Gaussian budget's delta") < 1:
            raise InputError("the Gaussian budget's delta must lie between 0 and 1, such as 1e-6")


class Policy(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    budget: Decimal
    tolerate: Annotated[int, msgspec.Meta(ge=0, le=1000)]
    units: list[Literal["node", "row"]]
    gaussian_budget: GaussianBudget | None = None
    functions: dict[str, str] = {}

    def __post_init__(self) -> None:
        exact_decimal(self.budget, "the budget")
        for name, reference in self.functions.items():
            check_reference(name, reference)

    @property
    def allowance(self) -> Cost:
        gaussian = self.gaussian_budget
        rho = rho_for(gaussian.epsilon, gaussian.delta) if gaussian else Decimal(0)
        return Cost(epsilon=self.budget, rho=rho)


def make_policy(
    base: Policy | None = None,
    *,
    budget: Number | None = None,
    gaussian_budget: tuple[Number, Number] | None = None,
    tolerate: int | None = None,
    allow_unit: str | Iterable[str] | None = None,
    functions: Mapping[str, str] | None = None,
) -> Policy:
    """`base`, or the defaults, with the options that were given."""
    fields = msgspec.to_builtins(base or Policy(Decimal(DEFAULT_BUDGET), 0, ["node"]))
    if budget is not None:
        fields["budget"] = exact_decimal(budget, "the budget")
    if gaussian_budget is not None:
        if not isinstance(gaussian_budget, tuple | list) or len(gaussian_budget) != 2:
            raise InputError("the Gaussian budget is a pair: (epsilon, delta)")
        fields["gaussian_budget"] = {
            name: exact_decimal(value, f"the Gaussian budget's {name}")
            for name, value in zip(("epsilon", "delta"), gaussian_budget, strict=True)
        }
    if tolerate is not None:
        fields["tolerate"] = tolerate
    if allow_unit:
        units = [allow_unit] if isinstance(allow_unit, str) else allow_unit
        fields["units"] = sorted({"node", *units})
    if functions:
        fields["functions"] = {**fields.get("functions", {}), **functions}
    try:
        return msgspec.convert(fields, Policy)
    except msgspec.ValidationError as error:
        raise InputError(f"the policy is not valid: {error}") from None
