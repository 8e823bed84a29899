"""What a node checks before it takes part in a round. The coordinator only proposes.

Each refusal goes to the coordinator, so none may depend on anything private.
"""

from tgdp.accounting import Cost
from tgdp.balance import remaining
from tgdp.errors import Refused
from tgdp.identity import id_of
from tgdp.limits import MAX_TIMEOUT
from tgdp.protocol.spec import Contract, derive_contract
from tgdp.weights import FULL_WEIGHT, surviving_weight
from tgdp.wire.addresses import Address
from tgdp.wire.v1.round_pb2 import Assignment
from tgdp_node.context import Node


def check_assignment(node: Node, assignment: Assignment) -> Contract:
    """The terms of the round, if this node can take the part that it is offered."""
    # 1. Sensitivity, noise and cost are derived here, from the query. None is taken as told.
    contract = derive_contract(assignment.spec)
    query = contract.terms.query
    if not 0 < assignment.seconds <= MAX_TIMEOUT or not 0 < assignment.patience <= MAX_TIMEOUT:
        raise Refused("the round's deadline is out of range")

    # 2. The owner allows this kind of query.
    if query.unit not in node.policy.units:
        raise Refused(f"its owner does not allow unit {query.unit} (see --allow-unit)")
    if query.function and query.function not in node.functions:
        raise Refused(f"its owner has installed no function {query.function!r}")
    for column in query.needed_columns:
        if not node.table().has(column):
            raise Refused(f"its table has no column {column!r}")

    # 3. The budget covers it. This only saves trouble: the ledger decides, at commit.
    cost = contract.terms.mechanism.cost * max(1, assignment.rounds_ahead)
    if not cost.fits(remaining(node.policy.allowance, node.ledger.spent)):
        raise Refused(over_budget(node, cost))

    # 4. The value goes only to trusted keys, which add enough noise between them.
    check_route(node, assignment)
    return contract


def check_route(node: Node, assignment: Assignment) -> None:
    receivers = assignment.receivers
    if len({receiver.id for receiver in receivers}) != len(receivers):
        raise Refused("a receiver is listed twice")
    if any(not 0 < receiver.weight <= FULL_WEIGHT for receiver in receivers):
        raise Refused("a receiver's weight is out of range")
    if assignment.weight > FULL_WEIGHT:
        raise Refused("its own weight is out of range")

    trusted = node.trusted()
    peers = [receiver for receiver in receivers if receiver.id != node.key.id]
    for peer in peers:
        if peer.id not in trusted:
            raise Refused("a receiver is not on its trust list")
        if id_of(peer.public_key) != peer.id:
            raise Refused("a receiver's key is not the one that its ID pins")
        Address.parse(peer.address)

    own = sum(receiver.weight for receiver in receivers if receiver.id == node.key.id)
    if own and (own > assignment.weight or node.key.id not in assignment.senders):
        raise Refused("it is asked to send itself a share that it would not aggregate")
    weights = [peer.weight for peer in peers]
    if surviving_weight(own, weights, node.policy.tolerate) < FULL_WEIGHT:
        raise Refused(
            f"its receivers' weights fall short, with {node.policy.tolerate} tolerated as corrupt"
        )


def over_budget(node: Node, cost: Cost) -> str:
    left = remaining(node.policy.allowance, node.ledger.spent)
    if cost.epsilon:
        return f"its budget has epsilon {left.epsilon:g} left, and this needs {cost.epsilon:g}"
    if not node.policy.gaussian_budget:
        return "it has no Gaussian budget (see --gaussian-budget)"
    return f"its Gaussian budget has rho {left.rho:.4g} left, and this needs {cost.rho:.4g}"
