"""The enrolment service, which anyone can reach, and the certificates that it issues."""

import logging
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from coordinator.directory import Directory
from coordinator.home import Home
from coordinator.roster import Roster
from tgdp.errors import Refused
from tgdp.identity import id_of, is_signed
from tgdp.limits import MAX_NODES, RateLimit
from tgdp.runtime import AsyncShell
from tgdp.wire.serving import Context, Denied, caller_host, malformed, too_frequent
from tgdp.wire.tls import certify, root_certificate
from tgdp.wire.v1.enrolment_pb2 import EnrolRequest, EnrolResponse

log = logging.getLogger("tgdp.coordinator")

AUTHORITY_NAME = "tgdp members"
LIFETIME = timedelta(days=90)
# So that a peer whose clock is behind still accepts a new certificate.
BACKDATING = timedelta(days=30)


class Enrolment:
    def __init__(self, home: Home, roster: Roster, directory: Directory, shell: AsyncShell) -> None:
        self._home = home
        self._roster = roster
        self._directory = directory
        self._shell = shell
        self.authority = root_certificate(home.authority.public, AUTHORITY_NAME, home.authority)
        self._requests = lru_cache(4096)(lambda _: RateLimit(per_second=1000, burst=2000))
        self._failures = lru_cache(4096)(lambda _: RateLimit(per_second=2, burst=20))

    async def Enrol(self, request: EnrolRequest, context: Context) -> EnrolResponse:
        host = caller_host(context)
        if self._failures(host).is_spent or not self._requests(host).allows():
            raise too_frequent("attempts from this address")
        try:
            return await self._enrol(request)
        except Denied:
            self._failures(host).allows()
            raise

    async def _enrol(self, request: EnrolRequest) -> EnrolResponse:
        public, signed = request.public_key, self._home.key.id.encode() + request.token
        if not is_signed(public, b"tgdp enrolment\0", signed, request.signature):
            raise malformed("the request is not signed by the key that it names")
        if (
            len(self._directory.members) >= MAX_NODES
            and id_of(public) not in self._directory.members
        ):
            raise Denied(f"this coordinator has its limit of {MAX_NODES:,} members")
        try:
            admit = partial(self._roster.admit, public, request.token)
            member = await self._shell.aside(admit, lane="store")
        except Refused as refusal:
            raise Denied(str(refusal)) from None
        self._directory.admit(member)
        log.info("issued a certificate", extra={"member": member.name, "role": member.role})
        now = datetime.now(UTC)
        certificate = certify(
            public,
            member.id,
            self._home.authority,
            AUTHORITY_NAME,
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]),
            (now - BACKDATING, now + LIFETIME),
        )
        return EnrolResponse(
            name=member.name,
            role=member.role,
            certificate_pem=certificate.decode(),
            authority_pem=self.authority.decode(),
        )
