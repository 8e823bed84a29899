"""The product's own state machines, ledger and store, on the simulated network."""

from decimal import Decimal
from functools import cache, partial

from cryptography.hazmat.primitives.asymmetric import ec

from coordinator.archive import Archive
from coordinator.context import Coordinator
from coordinator.database import Database
from coordinator.directory import Directory
from coordinator.layouts import Layouts
from coordinator.roster import Enrolled
from coordinator.rounds import Rounds
from tests.faults.scheduler import Event, Life
from tgdp.errors import Refused
from tgdp.identity import Key
from tgdp.noise import Randomness, Reservoir
from tgdp.tables import Table
from tgdp.wire.v1.coordinator_pb2 import AttendRequest, Status
from tgdp_node.context import Node
from tgdp_node.ledger import Ledger
from tgdp_node.participant import Participant
from tgdp_node.policy import Policy
from tgdp_node.shelf import Shelf

MOST_NODES = 7
NAMES = [f"n{index}" for index in range(MOST_NODES)]
KEYS = [Key(ec.derive_private_key(1000 + index, ec.SECP256R1())) for index in range(MOST_NODES)]


@cache
def table_of(cells):
    return Table.from_columns({"bucket": list(cells)})


class Disks:
    """Real ledgers and a real store, emptied between schedules."""

    def __init__(self, directory):
        self.directory = directory
        self.database = Database(f"sqlite:///{directory}/store")
        self.database.upgrade()
        self.ledgers = []
        for name in NAMES:
            Ledger.create(directory / f"{name}.sqlite")
            self.ledgers.append(Ledger(directory / f"{name}.sqlite"))

    def empty(self, nodes):
        with self.database.transaction() as db:
            db.exec_driver_sql("DELETE FROM rounds")
            db.exec_driver_sql("DELETE FROM agreements")
        for ledger in self.ledgers[:nodes]:
            ledger._db.execute("DELETE FROM entries")
            ledger._mark(0)
        for stale in self.directory.glob("*.shelf/*"):
            stale.unlink()

    def charges(self, index):
        rows = self.ledgers[index]._db.execute("SELECT round, epsilon FROM entries")
        return [(round_id, Decimal(epsilon)) for round_id, epsilon in rows]

    def close(self):
        for opened in [*self.ledgers, self.database]:
            opened.close()


class SimNode:
    def __init__(self, world, index, budget, tolerate, receives, cells):
        self.world = world
        self.index = index
        self.name, self.key, self.id = NAMES[index], KEYS[index], KEYS[index].id
        self.policy = Policy(Decimal(budget), tolerate, ["node"])
        self.receives = receives
        self.cells = cells
        self.trusts = set()
        self.ever_trusted = set()
        self.corrupt = False
        self.life = None

    def start(self):
        self.life = NodeLife(self.world, self)
        self.world.connect(self)

    def status(self):
        return Status(
            address=f"{self.name}:1" if self.receives else "",
            trusts=sorted(self.trusts),
            tolerate=self.policy.tolerate,
            capacity=1000,
        )

    def untrust(self, peer):
        self.trusts.discard(peer)
        if self.life.alive:
            self.life.tell(AttendRequest(status=self.status()))


class NodeLife(Life):
    def __init__(self, world, node):
        super().__init__(world, node)
        ledger = world.disks.ledgers[node.index]
        ledger.spent = ledger._audit()
        self._reservoir = Reservoir(self._randomness())
        self.participant = Participant(
            Node(
                key=node.key,
                policy=node.policy,
                ledger=ledger,
                shelf=Shelf(world.disks.directory / f"{node.name}.shelf"),
                trusted=lambda: node.trusts,
                table=lambda: table_of(node.cells),
                functions={},
                randomness=self._randomness,
                noise=self,
                shell=self,
            )
        )

    def _randomness(self):
        return Randomness(self.world.rng.randbytes(32))

    def take(self, mechanism, weight, size):
        noise = self._reservoir.take(mechanism, weight, size)
        self.world.oracle.drew(self.party, mechanism, weight, noise)
        return noise

    def attempt(self, job, then, failed):
        try:
            return partial(then, job())
        except Refused as refusal:
            return partial(failed, refusal)

    def hear(self, message, payload):
        charging = len(self._lanes["ledger"])
        self.participant.receive(message, payload)
        if len(self._lanes["ledger"]) > charging:
            offer = self.participant._rounds[message.commit.round].assignment
            self.world.oracle.committing(self.party, offer, message.commit)
        if accepted := self.participant._rounds.get(message.assignment.spec.round):
            self.world.oracle.accepted(self.party, accepted.assignment)

    def answer(self, sender, share, payload):
        try:
            if share:
                self.participant.accept_share(sender.id, share, payload)
                self.world.oracle.acknowledged(self.party, sender, share, payload)
        except Refused as refusal:
            return str(refusal)
        return ""

    def tell(self, message, payload=b""):
        self.world.oracle.told(self.party, message, payload)
        self.world.to_coordinator(self.party, message, payload)

    def call(self, receiver, share, payload, then):
        self.world.oracle.called(self.party, receiver, share, payload)
        pending = Event(then)

        def answered(answer):
            if pending.action:
                pending.cancel()
                then(answer)

        self.world.to_peer(self, receiver.public_key, share, bytes(payload), answered)
        return pending

    def tell_owner(self, text):
        self.world.oracle.told_owner(text)


class SimCoordinator:
    name = "coordinator"

    def __init__(self, world):
        self.world = world
        self.life = None

    def start(self):
        self.life = CoordinatorLife(self.world, self)
        for node in self.world.nodes:
            self.world.connect(node)


class CoordinatorLife(Life):
    def __init__(self, world, party):
        super().__init__(world, party)
        self.directory = Directory(
            Enrolled(node.id, node.name, "node", node.key.public) for node in world.nodes
        )
        self.archive = Archive(world.disks.database, world.disks.directory / "vectors")
        layouts = Layouts(self.directory, self)
        self.rounds = Rounds(Coordinator(self.directory, layouts, self.archive, self))
        # The life of each node that has a stream open.
        self.streams = {}
        self.rounds.resume(self.archive.unfinished())

    def send(self, node, message, payload=b""):
        self.world.adversary.coordinator_sends(self.world.by_id[node], message)

    def wall_time(self):
        return 1e9 + self.now()
