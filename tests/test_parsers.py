"""What people paste or edit is read, or refused with advice. Nothing else may happen."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tgdp.errors import InputError
from tgdp.files import read_settings, write_settings
from tgdp.identity import id_of, parse_id
from tgdp.invite import Invite
from tgdp.wire.addresses import Address
from tgdp_node.home import Config
from tgdp_node.policy import make_policy

ID = id_of(b"a key")
INVITE = Invite(["example.org:7400"], b"\x02" * 33, "node", b"token")
SCRAPS = ["", "nan", "-1", "1e999999999", "[", "[[", "{", '"', "\0", "\n", "true", "9" * 5000]


@st.composite
def mangled(draw, text):
    """`text`, with one stretch replaced."""
    start = draw(st.integers(0, len(text)))
    scrap = draw(st.sampled_from(SCRAPS) | st.text(max_size=3))
    return text[:start] + scrap + text[start + draw(st.integers(0, 6)) :]


@given(mangled(ID))
def test_a_mistyped_id_never_names_another_key(text):
    with suppress(InputError):
        assert parse_id(text) == ID


@given(mangled(str(INVITE)))
def test_a_mangled_invite_never_becomes_another(text):
    with suppress(InputError):
        assert Invite.parse(text) == INVITE


@given(st.sampled_from(["example.org:7400", "[::1]:1", "10.0.0.1:65535"]).flatmap(mangled))
def test_an_address_is_only_ever_a_host_and_a_port(text):
    with suppress(InputError):
        address = Address.parse(text)
        assert Address.parse(str(address)) == address
        assert not set(str(address)) & set("/@?#% \n\0")


@pytest.fixture(scope="module")
def settings_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("node") / "node.toml"
    policy = make_policy(budget=5, gaussian_budget=(1, 1e-6), functions={"f": "m:f"})
    write_settings(path, Config(policy, "[::]:1"))
    return path, path.read_text()


@given(st.data())
def test_edited_settings_never_give_an_endless_budget(settings_file, data):
    path, sound = settings_file
    path.write_text(data.draw(mangled(sound)))
    with suppress(InputError):
        allowance = read_settings(path, Config).policy.allowance
        assert all(part.is_finite() and part >= 0 for part in (allowance.epsilon, allowance.rho))


def test_the_sound_forms_are_read(settings_file):
    path, sound = settings_file
    path.write_text(sound)
    assert read_settings(path, Config).policy.budget == 5
    assert parse_id(f" {ID.upper()}\n") == ID
    assert Invite.parse(f"{str(INVITE)[:30]}\n  {str(INVITE)[30:]}") == INVITE
