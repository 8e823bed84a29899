"""Who is enrolled, who is online, and what each node has reported."""

from collections.abc import Iterable

from coordinator.roster import Enrolled
from tgdp.wire.v1.coordinator_pb2 import Status

Link = tuple[str, str]

# A link that failed is left out of plans for this long, so that each round need not wait for it.
BROKEN_LINK_SECONDS = 30.0


class Directory:
    def __init__(self, members: Iterable[Enrolled]) -> None:
        self.members = {member.id: member for member in members}
        # With those revoked since the start, whom open rounds may still have to name.
        self.everyone = dict(self.members)
        self.statuses: dict[str, Status] = {}
        self.online: set[str] = set()
        # Rises with every change that could alter a plan.
        self.version = 0
        self._broken_until: dict[Link, float] = {}

    def admit(self, member: Enrolled) -> None:
        self.members[member.id] = self.everyone[member.id] = member

    def nodes(self) -> list[Enrolled]:
        return [member for member in self.members.values() if member.role == "node"]

    def report(self, node: str, status: Status) -> None:
        self.statuses[node] = status
        self.online.add(node)
        self.version += 1
        self._broken_until = {
            link: until for link, until in self._broken_until.items() if node not in link
        }

    def leave(self, node: str) -> None:
        self.online.discard(node)
        self.version += 1

    def note_broken(self, links: Iterable[Link], now: float) -> None:
        self._broken_until.update(dict.fromkeys(links, now + BROKEN_LINK_SECONDS))

    def broken_links(self, now: float) -> set[Link]:
        self._broken_until = {link: t for link, t in self._broken_until.items() if t > now}
        return set(self._broken_until)
