"""The directory in its published form."""

import time

from coordinator.directory import Directory
from coordinator.layouts import Layout
from tgdp.wire.v1.coordinator_pb2 import SurveyResponse


def survey(directory: Directory, layout: Layout) -> SurveyResponse:
    nodes = sorted(directory.nodes(), key=lambda node: node.name)
    positions = {node.id: position for position, node in enumerate(nodes)}
    response = SurveyResponse(time=time.time())
    for node in nodes:
        listing = response.nodes.add(
            id=node.id,
            name=node.name,
            public_key=node.public_key,
            online=node.id in directory.online,
        )
        if status := directory.statuses.get(node.id):
            listing.status.CopyFrom(status)
            listing.status.ClearField("trusts")
            listing.trusts.extend(positions[peer] for peer in status.trusts if peer in positions)
        if role := layout.roles.get(node.id):
            listing.weight = role.weight
            listing.receivers.extend(positions[u] for u, _ in role.receivers if u in positions)
    return response
