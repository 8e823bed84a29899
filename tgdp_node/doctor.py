"""Finding out why a node does not work. It sends no data, and changes nothing but a certificate."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from tgdp.connection import Connection
from tgdp.errors import TgdpError
from tgdp.identity import id_of
from tgdp.profile import Profile, request_certificate
from tgdp.tables import load_table
from tgdp.wire.addresses import Address
from tgdp.wire.health import is_serving
from tgdp.wire.tls import certified_key
from tgdp.wire.v1.coordinator_pb2 import Listing, SurveyResponse
from tgdp_node.functions import load_function
from tgdp_node.home import Home
from tgdp_node.ledger import Ledger
from tgdp_node.trust import read_trust

MOST_CLOCK_SKEW = 300.0


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


def examine(home: Home) -> Iterator[Finding]:
    profile = home.profile()
    yield (key := _finding("key", partial(_check_key, profile)))
    yield _finding("ledger", partial(_check_ledger, home))
    yield _finding("table", partial(_check_table, home))
    yield (trust := _finding("trust list", partial(_check_trust, home)))
    if not key.ok:
        return  # every later check would fail, for this one reason
    yield _finding("daemon", partial(_check_daemon, home))
    yield _finding("renewal", partial(_check_renewal, profile))
    try:
        with closing(Connection(profile)) as connection:
            asked = time.time()
            survey = connection.survey()
            now = (asked + time.time()) / 2
    except TgdpError as error:
        yield Finding("coordinator", False, str(error))
        return
    yield Finding("coordinator", True, "it admits this node")
    yield _finding("clock", partial(_check_clock, now - survey.time))
    yield _finding("address", partial(_check_address, profile, survey))
    listings = {listing.id: listing for listing in survey.nodes}
    names = {listing.name for listing in survey.nodes}

    def check_peer(name: str, peer: str) -> Finding:
        return _finding(
            f"peer {name}", partial(_check_peer, profile, listings.get(peer), name in names)
        )

    peers = read_trust(home.trust_path) if trust.ok else {}
    with ThreadPoolExecutor(16) as pool:
        yield from pool.map(check_peer, peers, peers.values())


def _finding(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, check())
    except (TgdpError, OSError) as error:
        return Finding(name, False, str(error))


def _check_key(profile: Profile) -> str:
    if certified_key(profile.certificate) != profile.key.public:
        raise TgdpError("key mismatch: key.pem is not the key that enrolled. Restore the right one")
    return profile.key.id


def _check_ledger(home: Home) -> str:
    with closing(Ledger(home.ledger_path)) as ledger:
        return f"epsilon {ledger.spent.epsilon:g} spent of {home.config().policy.budget:g}"


def _check_table(home: Home) -> str:
    config = home.config()
    for reference in config.policy.functions.values():
        load_function(reference)
    if not config.table:
        return "it has none"
    unread = load_table(config.table)[1].problems()
    return "some cells were not read: see `tgdp node check`" if unread else "it was read whole"


def _check_trust(home: Home) -> str:
    return f"it trusts {len(read_trust(home.trust_path)) or 'no one'}"


def _check_renewal(profile: Profile) -> str:
    """A closed enrolment port would otherwise go unnoticed until the certificate has expired."""
    request_certificate(profile.key, profile.addresses, profile.membership.coordinator_key)
    return "the coordinator will renew its certificate"


def _check_daemon(home: Home) -> str:
    home.check_health()
    return "it is running and online"


def _check_clock(ahead: float) -> str:
    if abs(ahead) > MOST_CLOCK_SKEW:
        raise TgdpError(
            f"this clock is {timedelta(seconds=round(abs(ahead)))} "
            f"{'ahead of' if ahead > 0 else 'behind'} the coordinator's. "
            "Rounds do not mind, but certificates may seem invalid: set it right"
        )
    return f"within {abs(ahead):.1f} s of the coordinator's"


def _check_address(profile: Profile, survey: SurveyResponse) -> str:
    own = next((listing for listing in survey.nodes if listing.id == profile.key.id), None)
    if not own or not own.online:
        return "not checked while the node is offline"
    if not own.status.address:
        return "it only sends, so peers do not dial it"
    address = Address.parse(own.status.address)
    if address.is_loopback and not profile.addresses[0].is_loopback:
        raise TgdpError(f"peers cannot dial {address} from other machines: set --listen")
    try:
        is_serving(address, profile.key.public, profile.key, profile.certificate)
    except TgdpError as error:
        raise TgdpError(
            f"{error}. Correct --advertise or the firewall, or set --no-receive"
        ) from None
    return f"it answers at {address}"


def _check_peer(profile: Profile, peer: Listing | None, name_is_enrolled: bool) -> str:
    if peer is None and name_is_enrolled:
        raise TgdpError(
            "key mismatch: the member of that name has another ID than the one pinned here. "
            "If its owner confirms a new key, trust that"
        )
    if peer is None:
        raise TgdpError("its ID is not enrolled with this coordinator, or has been revoked")
    if id_of(peer.public_key) != peer.id:
        raise TgdpError("key mismatch: the coordinator gives another key than the one pinned here")
    if not peer.online:
        raise TgdpError("it is offline")
    if not peer.status.address:
        return "it only sends, so it cannot receive this node's values"
    address = Address.parse(peer.status.address)
    try:
        is_serving(address, peer.public_key, profile.key, profile.certificate)
    except TgdpError as error:
        raise TgdpError(f"{error}. Ask its owner to check --advertise and the firewall") from None
    return f"it answers at {address} with its pinned key"
