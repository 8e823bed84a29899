"""Each way in which a gRPC pin is known to fail: shown to fail, and shown not to be ours."""

import os
import subprocess
import sys
from contextlib import closing

import grpc
import pytest
from cryptography import x509
from grpc.experimental.session_cache import ssl_session_cache_lru

from tests.support.impostors import ListeningPeer
from tgdp.errors import TgdpError
from tgdp.identity import Key
from tgdp.wire import tls
from tgdp.wire.addresses import Address
from tgdp.wire.channels import open_channel
from tgdp.wire.v1.peer_pb2 import LinkRequest
from tgdp.wire.v1.peer_pb2_grpc import PeerServiceStub

BOB, EVE = Key(), Key()
BOBS_NAME = [("grpc.default_authority", tls.server_name(BOB.id)), ("grpc.enable_http_proxy", 0)]
EVES_ROOT = tls.root_certificate(EVE.public, "eve's root", EVE)


def posing_as_bob(issuer):
    names = x509.SubjectAlternativeName([x509.DNSName(tls.server_name(BOB.id))])
    leaf = tls.certify(EVE.public, BOB.id, EVE, issuer, names)
    return closing(ListeningPeer(grpc.ssl_server_credentials([(EVE.to_pem(), leaf)])))


@pytest.fixture
def bob():
    with closing(ListeningPeer(tls.server_credentials(BOB, None))) as server:
        yield server


def gets_through(channel):
    with channel:
        try:
            next(PeerServiceStub(channel).Link(iter([LinkRequest(chunk=b"secret")]), timeout=20))
        except grpc.RpcError:
            return False
    return True


def pinned(server, public):
    return open_channel(Address.parse(server.address), public)


@pytest.mark.parametrize("issuer", [f"root-{BOB.id}", "eve's root"], ids=["bob", "eve"])
def test_only_the_pinned_key_is_reached(bob, issuer):
    assert gets_through(pinned(bob, BOB.public))
    with posing_as_bob(issuer) as eve:
        assert not gets_through(pinned(eve, BOB.public))
    assert not eve.requests


def test_a_received_pem_is_never_the_root():
    bundle = tls.root_certificate(BOB.public, f"root-{BOB.id}", BOB) + EVES_ROOT
    with posing_as_bob("eve's root") as eve:
        mistaken = grpc.ssl_channel_credentials(bundle)
        assert gets_through(grpc.secure_channel(eve.address, mistaken, BOBS_NAME))
        with pytest.raises(TgdpError, match="compressed P-256"):
            pinned(eve, bundle)


def test_no_session_is_resumed():
    """A cached session is accepted without its certificate being checked against the new root."""
    with posing_as_bob("eve's root") as eve:
        shared = [*BOBS_NAME, ("grpc.ssl_session_cache", ssl_session_cache_lru(8))]
        trusting_eve = grpc.ssl_channel_credentials(EVES_ROOT)
        assert gets_through(grpc.secure_channel(eve.address, trusting_eve, shared))
        bobs_pin = tls.pinned_credentials(BOB.public)
        assert gets_through(grpc.secure_channel(eve.address, bobs_pin, shared))
        assert not gets_through(pinned(eve, BOB.public))


def test_our_channels_make_a_full_handshake_each_time():
    reused = []

    class Watching(ListeningPeer):
        def Link(self, requests, context):
            reused.extend(context.auth_context()["ssl_session_reused"])
            return super().Link(requests, context)

    with closing(Watching(tls.server_credentials(BOB, None))) as bob:
        assert all(gets_through(pinned(bob, BOB.public)) for _ in range(3))
    assert reused == [b"false"] * 3


def test_the_systems_roots_and_proxies_count_for_nothing(bob, tmp_path):
    (tmp_path / "roots.pem").write_bytes(EVES_ROOT)
    script = """if True:
        import sys
        from types import SimpleNamespace as At
        from tests.network.test_pinning import *
        public, name, eve, bob = bytes.fromhex(sys.argv[1]), *sys.argv[2:]
        options = [("grpc.default_authority", name), ("grpc.enable_http_proxy", 0)]
        for roots in (None, b""):
            credentials = grpc.ssl_channel_credentials(roots)
            print(gets_through(grpc.secure_channel(eve, credentials, options)))
        print(gets_through(pinned(At(address=eve), public)))
        print(gets_through(pinned(At(address=bob), public)))
    """
    with posing_as_bob("eve's root") as eve:
        environment = {
            **os.environ,
            "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": str(tmp_path / "roots.pem"),
            "grpc_proxy": f"http://{eve.address}",
            "no_grpc_proxy": "",
            "no_proxy": "",
        }
        facts = [BOB.public.hex(), tls.server_name(BOB.id), eve.address, bob.address]
        printed = subprocess.check_output([sys.executable, "-c", script, *facts], env=environment)
    assert printed.split() == [b"True", b"True", b"False", b"True"]


@pytest.mark.parametrize("public", [b"", None, b"\x02" + b"\xff" * 32])
def test_there_is_no_channel_without_a_key(public):
    with pytest.raises((TgdpError, TypeError)):
        tls.pinned_credentials(public)


def test_there_is_no_plaintext(bob):
    assert not gets_through(grpc.insecure_channel(bob.address, [("grpc.enable_http_proxy", 0)]))
    assert not bob.requests
