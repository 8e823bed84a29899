"""A running coordinator: its state machine, joined to its store and to gRPC."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial

from coordinator.archive import Archive
from coordinator.attendance import Attendance, Stream
from coordinator.context import Coordinator
from coordinator.database import Database, StoreError
from coordinator.directory import Directory
from coordinator.enrolment import Enrolment
from coordinator.home import Home
from coordinator.layouts import Layouts
from coordinator.lease import HEARTBEAT_SECONDS, Lease
from coordinator.roster import Enrolled, Roster
from coordinator.rounds import Rounds
from coordinator.service import Service
from tgdp.files import PathLike, daemon_lock
from tgdp.protocol.outcomes import State
from tgdp.protocol.shell import Payload, Pending
from tgdp.runtime import AsyncShell
from tgdp.telemetry import serve_metrics
from tgdp.wire.addresses import Address
from tgdp.wire.serving import Server
from tgdp.wire.tls import server_credentials
from tgdp.wire.v1.coordinator_pb2 import AttendResponse
from tgdp.wire.v1.coordinator_pb2_grpc import add_CoordinatorServiceServicer_to_server
from tgdp.wire.v1.enrolment_pb2_grpc import add_EnrolmentServiceServicer_to_server

log = logging.getLogger("tgdp.coordinator")


class Term(AsyncShell):
    """The `CoordinatorShell` of one spell as the active coordinator.

    Nothing reaches its rounds, or leaves them, once the lease is over. They are its successor's.
    """

    def __init__(
        self, home: Home, database: Database, lease: Lease, members: list[Enrolled]
    ) -> None:
        super().__init__()
        self._home = home
        self._database = database
        self._lease = lease
        self._roster = Roster(database)
        self._streams: dict[str, Stream] = {}
        self.directory = Directory(members)
        self._coordinator = Coordinator(
            self.directory,
            Layouts(self.directory, self),
            Archive(database, home.vectors_path),
            self,
        )
        self.rounds = Rounds(self._coordinator)

    def send(self, node: str, message: AttendResponse, payload: Payload = b"") -> None:
        if self._lease.holds and (stream := self._streams.get(node)):
            stream.outbox.put(message, payload)

    def wall_time(self) -> float:
        return time.time()

    def later(self, seconds: float, then: Callable[[], None]) -> Pending:
        return super().later(seconds, partial(self._while_active, then))

    def call_from_thread(self, callback: Callable[[], None]) -> None:
        super().call_from_thread(partial(self._while_active, callback))

    async def serve(self) -> None:
        """Until cancelled, or until the right to be active is in doubt."""
        home, listen = self._home, Address.parse(self._home.config.listen)
        attendance = Attendance(self.rounds, self.directory, self._streams)
        service = Service(self._coordinator, self.rounds, attendance, self._roster, self)
        enrolment = Enrolment(home, self._roster, self.directory, self)
        unfinished = await self._lease.renew(self.aside(self._coordinator.archive.unfinished))

        members = Server(listen, server_credentials(home.key, enrolment.authority), 4 << 20)
        add_CoordinatorServiceServicer_to_server(service, members.grpc)  # type: ignore[arg-type]
        # A port of its own, as gRPC learns no identity from an optional client certificate.
        strangers = Server(listen.enrolment, server_credentials(home.key, None), 1024)
        add_EnrolmentServiceServicer_to_server(enrolment, strangers.grpc)  # type: ignore[arg-type]
        try:
            self.rounds.resume(unfinished)
            await members.grpc.start()
            await strangers.grpc.start()
            log.info(
                "active", extra={"listen": str(listen), "members": len(self.directory.members)}
            )
            await self._keep_lease(service)
        finally:
            self._lease.end()
            await asyncio.gather(members.grpc.stop(None), strangers.grpc.stop(None))
            log.info("no longer active")

    async def _keep_lease(self, service: Service) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            try:
                await self._lease.renew(service.apply_revocations())
            except StoreError:
                # On SQLite no other could take over, and rounds report a failing store themselves.
                if self._database.is_shared:
                    raise

    def _while_active(self, callback: Callable[[], None]) -> None:
        if self._lease.holds:
            callback()


class CoordinatorDaemon:
    def __init__(self, directory: PathLike, metrics: Address | None) -> None:
        self._home = Home(directory)
        self._metrics = metrics
        self._term: Term | None = None

    async def serve(self, stack: AsyncExitStack) -> None:
        stack.enter_context(daemon_lock(self._home.directory))
        if self._metrics:
            serve_metrics(self._metrics, self._read_metrics)
        trouble = ""
        while True:
            try:
                await self._serve_one_term()
            except StoreError as error:
                if not self._home.config.database:
                    raise
                if str(error) != trouble:
                    log.error("standing by: %s", error)
                trouble = str(error)
                await asyncio.sleep(1)

    async def _serve_one_term(self) -> None:
        database = await asyncio.to_thread(self._home.connect)
        lease = Lease(database)
        try:
            await lease.acquire()
            members = await lease.renew(asyncio.to_thread(Roster(database).members))
            self._term = Term(self._home, database, lease, members)
            await self._term.serve()
        finally:
            self._term = None
            await lease.hand_over()
            database.close()

    def _read_metrics(self) -> dict[str, tuple[str, float]]:
        metrics = {"tgdp_coordinator_active": ("1 unless it stands by.", float(bool(self._term)))}
        if term := self._term:
            metrics["tgdp_coordinator_members"] = ("Enrolled keys.", len(term.directory.members))
            metrics["tgdp_coordinator_nodes_online"] = ("Nodes online.", len(term.directory.online))
            metrics["tgdp_coordinator_open_rounds"] = ("Rounds open.", len(term.rounds.open))
            for state in (State.ANSWERED, State.REFUSED, State.FAILED):
                name = state.name.lower()
                count = term.rounds.ended[state]
                metrics[f"tgdp_coordinator_rounds_{name}_total"] = (f"Rounds {name}.", count)
        return metrics
