"""Keys, the IDs that name them, and signatures."""

import base64
import hashlib
import re
from functools import lru_cache
from typing import Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tgdp.errors import InputError, TgdpError

# gRPC's TLS library cannot use Ed25519 keys.
_CURVE = ec.SECP256R1()
_ECDSA = ec.ECDSA(hashes.SHA256())

# Whatever a pinned key signs could pass for a certificate. So each other signature covers one of
# these prefixes, with which no certificate starts, and the whole message.
Context = Literal[b"tgdp broadcast\0", b"tgdp enrolment\0"]


class Key:
    """A private key, which never leaves its machine."""

    def __init__(self, private: ec.EllipticCurvePrivateKey | None = None) -> None:
        self.private = private or ec.generate_private_key(_CURVE)
        self.public = encode_public(self.private.public_key())
        self.id = id_of(self.public)

    @classmethod
    def from_pem(cls, pem: bytes) -> "Key":
        private = serialization.load_pem_private_key(pem, password=None)
        if not isinstance(private, ec.EllipticCurvePrivateKey):
            raise ValueError("not an elliptic-curve key")
        return cls(private)

    def to_pem(self) -> bytes:
        return self.private.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )

    def sign(self, context: Context, message: bytes) -> bytes:
        return self.private.sign(context + message, _ECDSA)


def encode_public(key: ec.EllipticCurvePublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.X962, serialization.PublicFormat.CompressedPoint)


@lru_cache(4096)
def decode_public(public: bytes) -> ec.EllipticCurvePublicKey:
    # One encoding only, or a key would have several IDs and could count as several peers.
    if len(public) != 33:
        raise TgdpError("a public key must be a compressed P-256 point")
    try:
        return ec.EllipticCurvePublicKey.from_encoded_point(_CURVE, public)
    except ValueError:
        raise TgdpError("a public key is not a point of P-256") from None


def is_signed(public: bytes, context: Context, message: bytes, signature: bytes) -> bool:
    try:
        decode_public(public).verify(signature, context + message, _ECDSA)
    except (InvalidSignature, TgdpError):
        return False
    return True


@lru_cache(4096)
def id_of(public: bytes) -> str:
    """56 characters: the key's SHA-256 and a checksum, short enough for a DNS label."""
    return _spell(hashlib.sha256(public).digest())


def parse_id(text: str) -> str:
    """An ID as someone typed it, in its one true spelling."""
    typed = text.strip().lower()
    if not re.fullmatch("[a-z2-7]{56}", typed):
        raise InputError(f"{text!r} is not an ID: ask its owner for what `tgdp node id` prints")
    if _spell(base64.b32decode(typed, casefold=True)[:32]) != typed:
        raise InputError(f"the ID {typed} has a typing error: copy it again from `tgdp node id`")
    return typed


def _spell(digest: bytes) -> str:
    return base64.b32encode(digest + hashlib.sha256(digest).digest()[:3]).decode().lower()
