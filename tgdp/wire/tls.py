"""Mutual TLS, pinned to keys. There is no other way to make a channel or a server.

A server shows a certificate that its own key signed. A client builds the only root that it will
accept from the key that it expects, so any other server fails the handshake before a request byte
leaves. Clients show a certificate from the coordinator's authority, which admits them; who they
are is the hash of their key, never a name.
"""

from datetime import UTC, datetime
from functools import cache, lru_cache

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import NameOID

from tgdp.errors import TgdpError
from tgdp.identity import Key, decode_public, encode_public, id_of

# A pin does not age, and neither side's clock should matter to it.
ALWAYS = (datetime(1990, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC))


def certify(
    public: bytes,
    subject: str,
    signer: Key,
    issuer: str,
    extension: x509.ExtensionType,
    valid: tuple[datetime, datetime] = ALWAYS,
) -> bytes:
    """A certificate in PEM."""
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, subject)]))
        .issuer_name(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, issuer)]))
        .public_key(decode_public(public))
        .serial_number(x509.random_serial_number())
        .not_valid_before(valid[0])
        .not_valid_after(valid[1])
        .add_extension(extension, critical=False)
        .sign(signer.private, hashes.SHA256())
        .public_bytes(Encoding.PEM)
    )


def root_certificate(public: bytes, name: str, signer: Key) -> bytes:
    return certify(public, name, signer, name, x509.BasicConstraints(ca=True, path_length=0))


def server_certificate(key: Key) -> bytes:
    names = x509.SubjectAlternativeName([x509.DNSName(server_name(key.id))])
    return certify(key.public, key.id, key, f"root-{key.id}", names)


def server_name(peer_id: str) -> str:
    return f"{peer_id}.invalid"


def server_credentials(key: Key, authority: bytes | None) -> grpc.ServerCredentials:
    """Callers need a certificate from `authority`. Only enrolment goes without."""
    return grpc.ssl_server_credentials(
        [(key.to_pem(), server_certificate(key))],
        root_certificates=authority,
        require_client_auth=authority is not None,
    )


def pinned_credentials(
    peer: bytes, key: Key | None = None, certificate: bytes | None = None
) -> grpc.ChannelCredentials:
    """Credentials that reach the holder of the public key `peer`, and no one else.

    The root is always made here, from a bare key. gRPC would trust every certificate in a PEM that
    someone sent, and the system's roots if it were given none.
    """
    return grpc.ssl_channel_credentials(_pin(peer), key.to_pem() if key else None, certificate)


@lru_cache(1024)
def _pin(peer: bytes) -> bytes:
    return root_certificate(peer, f"root-{id_of(peer)}", _throwaway_key())


def certified_key(certificate: bytes) -> bytes:
    public = x509.load_pem_x509_certificate(certificate).public_key()
    if not isinstance(public, ec.EllipticCurvePublicKey):
        raise TgdpError("the certificate is not for a P-256 key")
    return encode_public(public)


@cache
def _throwaway_key() -> Key:
    # TLS takes a root on trust, and never checks its signature.
    return Key()
