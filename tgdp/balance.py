"""What is left of a node's budget."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from tgdp.accounting import Cost, epsilon_for


def remaining(allowance: Cost, spent: Cost) -> Cost:
    """Each allowance stands alone: one lowered below its spending does not block the other."""
    left = allowance - spent
    return Cost(max(left.epsilon, Decimal(0)), max(left.rho, Decimal(0)))


@dataclass(frozen=True)
class Balance:
    """A node's two allowances, and what it has spent of each."""

    allowance: Cost
    spent: Cost
    delta: Decimal | None

    @property
    def left(self) -> Cost:
        return remaining(self.allowance, self.spent)

    def to_json(self) -> dict[str, Any]:
        """`gaussian` gives rho, and the epsilon that each amount of it comes to on its own."""
        amounts = {"budget": self.allowance, "spent": self.spent, "remaining": self.left}
        gaussian = None
        if self.delta:
            gaussian = {"delta": float(self.delta)}
            for name, cost in amounts.items():
                gaussian[f"rho_{name}"] = float(cost.rho)
                gaussian[f"epsilon_{name}"] = epsilon_for(cost.rho, self.delta)
        return {
            **{name: float(cost.epsilon) for name, cost in amounts.items()},
            "gaussian": gaussian,
        }
