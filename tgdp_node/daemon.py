"""A running node: its state machine, joined to its directory and to gRPC."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, closing
from functools import partial

from tgdp.files import PathLike, daemon_lock, make_private_directory, write_whole
from tgdp.noise import Randomness, Reservoir
from tgdp.protocol.shell import Payload, Pending, Value
from tgdp.runtime import AsyncShell, first_to_end
from tgdp.telemetry import serve_metrics
from tgdp.wire.addresses import Address
from tgdp.wire.payloads import CHUNK_BYTES
from tgdp.wire.serving import Server
from tgdp.wire.tls import server_credentials
from tgdp.wire.v1.coordinator_pb2 import AttendRequest, AttendResponse, Status
from tgdp.wire.v1.peer_pb2 import Share
from tgdp.wire.v1.peer_pb2_grpc import add_PeerServiceServicer_to_server
from tgdp.wire.v1.round_pb2 import Receiver
from tgdp_node.context import Node
from tgdp_node.functions import Detached, load_function
from tgdp_node.holdings import LiveTable
from tgdp_node.home import Home
from tgdp_node.inbox import Inbox
from tgdp_node.ledger import Ledger
from tgdp_node.links import LinkDown, Links
from tgdp_node.participant import Participant
from tgdp_node.session import Session
from tgdp_node.shelf import Shelf
from tgdp_node.trust import LiveTrust

DIALLING_AT_ONCE = 32


class NodeDaemon(AsyncShell):
    """The `NodeShell` of a real node. What it opens is closed when `stack` unwinds."""

    def __init__(self, home: Home, stack: AsyncExitStack, dialling: asyncio.Semaphore) -> None:
        super().__init__()
        self._home = home
        self._config = config = home.config()
        profile = home.profile()
        make_private_directory(home.directory)
        stack.enter_context(daemon_lock(home.directory))
        self._table = LiveTable(config.table, self, home.tell_owner)
        self._trust = LiveTrust(
            home.trust_path, lambda: self.tell(AttendRequest(status=self._status()))
        )
        self.node = Node(
            key=profile.key,
            policy=config.policy,
            ledger=stack.enter_context(closing(Ledger(home.ledger_path))),
            shelf=Shelf(home.shelf_path),
            trusted=self._trust,
            table=self._table,
            functions={name: load_function(to) for name, to in config.policy.functions.items()},
            randomness=Randomness,
            noise=Reservoir(Randomness()),
            shell=self,
        )
        self.participant = Participant(self.node)
        self._links = Links(profile)

        listen = Address.parse(config.listen)
        credentials = server_credentials(profile.key, profile.membership.authority.encode())
        self._server = Server(listen, credentials, CHUNK_BYTES + 1024)
        add_PeerServiceServicer_to_server(Inbox(self.participant), self._server.grpc)  # type: ignore[arg-type]
        self._listening = listen._replace(port=self._server.port)
        self.session = Session(
            profile, self._status, self._receive, self._server.set_healthy, dialling
        )

    async def start(self) -> None:
        await self._server.set_healthy(False)
        await self._server.grpc.start()
        write_whole(self._home.listening_path, str(self._listening).encode(), durable=False)

    async def stop(self) -> None:
        self.participant.stop()
        await self.close()
        await self._links.close()
        await self._server.grpc.stop(None)

    def look_for_changes(self) -> None:
        self._trust()
        self._table.look_for_change()

    def tell(self, message: AttendRequest, payload: Payload = b"") -> None:
        self.session.tell(message, payload)

    def tell_owner(self, text: str) -> None:
        self._home.tell_owner(text)

    def call(
        self,
        receiver: Receiver,
        share: Share | None,
        payload: Payload,
        then: Callable[[str | None], None],
    ) -> Pending:
        async def exchange() -> None:
            try:
                answer = await self._links.call(receiver, share, payload)
            except LinkDown:
                answer = None
            then(answer)

        return self.spawn(exchange())

    def detach(
        self, job: Callable[[], Value], then: Callable[[Value | BaseException], None]
    ) -> Pending:
        return Detached(job, lambda outcome: self.call_from_thread(partial(then, outcome)))

    def _receive(self, message: AttendResponse, payload: Payload) -> None:
        if message.HasField("assignment"):
            self.look_for_changes()
        self.participant.receive(message, payload)

    def _status(self) -> Status:
        config, table = self._config, self._table()
        address = Address.parse(config.advertise) if config.advertise else self._listening
        address = address._replace(port=address.port or self._listening.port)
        return Status(
            address=str(address) if config.receives else "",
            trusts=sorted(self._trust.last_read),
            tolerate=config.policy.tolerate,
            capacity=table.capacity,
            columns=table.columns,
            units=config.policy.units,
            functions=config.policy.functions,
            budget=self.node.budget(),
        )


async def serve_nodes(
    directories: Sequence[PathLike], metrics: Address | None, stack: AsyncExitStack
) -> None:
    """Runs one node for each directory, in this process, until cancelled."""
    daemons: list[NodeDaemon] = []
    dialling = asyncio.Semaphore(DIALLING_AT_ONCE)
    opened = await stack.enter_async_context(AsyncExitStack())
    stack.push_async_callback(lambda: asyncio.gather(*(daemon.stop() for daemon in daemons)))
    for directory in directories:
        daemons.append(NodeDaemon(Home(directory), opened, dialling))
        await daemons[-1].start()
    if metrics:
        serve_metrics(metrics, partial(_metrics, daemons))

    async def watch_files() -> None:
        while True:
            await asyncio.sleep(max(0.2, len(daemons) / 200))
            for daemon in daemons:
                daemon.look_for_changes()

    await first_to_end(watch_files(), *(daemon.session.run() for daemon in daemons))


def _metrics(daemons: Sequence[NodeDaemon]) -> dict[str, tuple[str, float]]:
    spent = [daemon.node.ledger.spent for daemon in daemons]
    return {
        "tgdp_node_online": ("Nodes online.", sum(d.session.online for d in daemons)),
        "tgdp_node_open_rounds": ("Rounds open.", sum(d.participant.open_rounds for d in daemons)),
        "tgdp_node_epsilon_spent_total": (
            "Pure budget spent.",
            float(sum(s.epsilon for s in spent)),
        ),
        "tgdp_node_rho_spent_total": ("Gaussian budget spent.", float(sum(s.rho for s in spent))),
    }
