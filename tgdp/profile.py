"""A member's key and certificate. An analyst's directory holds just this; a node's holds more."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import grpc
import msgspec
from cryptography import x509

from tgdp.errors import InputError, Refused, TgdpError
from tgdp.files import (
    PathLike,
    make_private_directory,
    read_settings,
    write_settings,
    write_whole,
)
from tgdp.identity import Key, id_of
from tgdp.invite import Invite, Role
from tgdp.wire.addresses import Address
from tgdp.wire.channels import METADATA, explain, is_link_failure, open_channel
from tgdp.wire.v1.enrolment_pb2 import EnrolRequest, EnrolResponse
from tgdp.wire.v1.enrolment_pb2_grpc import EnrolmentServiceStub

KEY_FILE = "key.pem"
PROFILE_FILE = "profile.toml"
RENEW_WHEN_LEFT = timedelta(days=45)


class Membership(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    role: Role
    addresses: list[str]
    coordinator_key: bytes
    certificate: str
    authority: str


class Profile:
    def __init__(self, directory: PathLike) -> None:
        self.directory = Path(directory).expanduser()
        path = self.directory / PROFILE_FILE
        if not path.is_file():
            raise InputError(
                f"{directory} holds no profile: make one with `tgdp login` or `tgdp node init`. "
                "A local cluster's is DIR/analyst"
            )
        self.membership = read_settings(path, Membership)
        self.key = read_key(self.directory / KEY_FILE)
        self.addresses = [Address.parse(address) for address in self.membership.addresses]
        try:
            self._expires = _expiry(self.membership.certificate)
        except ValueError:
            raise InputError(f"the certificate in {path} is damaged: restore that file") from None

    @property
    def certificate(self) -> bytes:
        return self.membership.certificate.encode()

    @property
    def needs_renewal(self) -> bool:
        return self._expires - datetime.now(UTC) < RENEW_WHEN_LEFT

    def renew(self) -> None:
        """Gets a fresh certificate. This works after the old one has expired, too."""
        old = self.membership
        granted = request_certificate(self.key, self.addresses, old.coordinator_key)
        self._expires = _expiry(granted.certificate_pem)
        self.membership = msgspec.structs.replace(old, certificate=granted.certificate_pem)
        write_settings(self.directory / PROFILE_FILE, self.membership)


def enrol(directory: Path, invite: Invite) -> Profile:
    """Spends the invite. If that is cut short, another call on the directory finishes it."""
    make_private_directory(directory)
    if not (directory / KEY_FILE).exists():
        (directory / PROFILE_FILE).unlink(missing_ok=True)  # it was the lost key's
        write_whole(directory / KEY_FILE, Key().to_pem())
    addresses = [Address.parse(address) for address in invite.addresses]
    key = read_key(directory / KEY_FILE)
    granted = request_certificate(key, addresses, invite.coordinator_key, invite.token)
    membership = Membership(
        name=granted.name,
        role=invite.role,
        addresses=invite.addresses,
        coordinator_key=invite.coordinator_key,
        certificate=granted.certificate_pem,
        authority=granted.authority_pem,
    )
    write_settings(directory / PROFILE_FILE, membership)
    return Profile(directory)


def check_invite(directory: Path, text: str, role: Role) -> Invite:
    """The invite, if it is for `role` and `directory` is free to take it."""
    invite = Invite.parse(text)
    if invite.role != role:
        command = "tgdp login" if invite.role == "analyst" else "tgdp node init"
        raise InputError(f"this invite is for the role of {invite.role}: use it with `{command}`")
    if (directory / PROFILE_FILE).exists() and (directory / KEY_FILE).exists():
        raise InputError(f"{directory} is already enrolled: use it as it is, or name another")
    return invite


def login(directory: PathLike, invite: str) -> Profile:
    """Makes an analyst's profile."""
    path = Path(directory).expanduser()
    return enrol(path, check_invite(path, invite, "analyst"))


def read_key(path: Path) -> Key:
    try:
        return Key.from_pem(path.read_bytes())
    except (FileNotFoundError, ValueError, TypeError):
        raise TgdpError(
            f"the key {path} is missing or damaged: restore it, or remove it and enrol again "
            "in the same directory, with a new invite"
        ) from None


def request_certificate(
    key: Key, addresses: list[Address], coordinator_key: bytes, token: bytes = b""
) -> EnrolResponse:
    signature = key.sign(b"tgdp enrolment\0", id_of(coordinator_key).encode() + token)
    request = EnrolRequest(token=token, public_key=key.public, signature=signature)
    failures = []
    for address in addresses:
        with open_channel(address.enrolment, coordinator_key) as channel:
            try:
                return EnrolmentServiceStub(channel).Enrol(request, timeout=10, metadata=METADATA)
            except grpc.RpcError as error:
                if not is_link_failure(error):
                    raise Refused(f"the coordinator refused: {explain(error)}") from None
                failures.append(f"{address.enrolment} ({explain(error)})")
    raise TgdpError(
        f"cannot reach the coordinator's enrolment port at {' or '.join(failures)}. "
        "Check that `tgdp coordinator run` is running, and that this port is open"
    )


def _expiry(certificate: str) -> datetime:
    return x509.load_pem_x509_certificate(certificate.encode()).not_valid_after_utc
