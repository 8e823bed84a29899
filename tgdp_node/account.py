"""A node's spending and settings, as its owner reads them. Neither needs the node to run."""

from contextlib import closing
from typing import Any

from tgdp.accounting import Cost, epsilon_for
from tgdp.balance import Balance
from tgdp.files import daemon_pid
from tgdp_node.home import Home
from tgdp_node.ledger import Ledger
from tgdp_node.trust import read_trust


def read_account(home: Home) -> dict[str, Any]:
    policy = home.config().policy
    with closing(Ledger(home.ledger_path)) as ledger:
        entries = ledger.entries()
    spent = sum((entry.cost for entry in entries), Cost())
    delta = policy.gaussian_budget.delta if policy.gaussian_budget else None
    unit = "row" if any(entry.purpose.unit == "row" for entry in entries) else "node"

    privacy = f"epsilon {spent.epsilon:g}"
    if spent.rho and delta:
        privacy = (
            f"epsilon {float(spent.epsilon) + epsilon_for(spent.rho, delta):.4g}, delta {delta:g}"
        )
    elif spent.rho:
        privacy += f" and rho {spent.rho:.4g}"
    protects = {
        "node": "all of this node's data",
        "row": "each single row. After a charge of unit row, it does not hold for the whole table",
    }
    return {
        **Balance(policy.allowance, spent, delta).to_json(),
        "unit": unit,
        "guarantee": f"The guarantee so far is {privacy}, for {protects[unit]}.",
        "entries": [
            {
                **vars(entry.purpose),
                "time": entry.time,
                "epsilon": float(entry.cost.epsilon),
                "rho": float(entry.cost.rho),
            }
            for entry in entries
        ],
    }


def read_setup(home: Home) -> dict[str, Any]:
    config, profile = home.config(), home.profile()
    policy, gaussian = config.policy, config.policy.gaussian_budget
    return {
        "name": profile.membership.name,
        "id": profile.key.id,
        "pid": daemon_pid(home.directory),
        "coordinator": profile.membership.addresses,
        "listen": config.listen,
        "advertise": config.advertise,
        "receives": config.receives,
        "table": config.table and config.table.path,
        "capacity": config.table and config.table.capacity,
        "budget": float(policy.budget),
        "gaussian_budget": gaussian and [float(gaussian.epsilon), float(gaussian.delta)],
        "tolerate": policy.tolerate,
        "units": policy.units,
        "functions": policy.functions,
        "trusts": read_trust(home.trust_path),
    }
