"""What a project hands to its containers, and where each of them finds it."""

from pathlib import Path

import msgspec

from tgdp.invite import Role
from tgdp.tables import Registration
from tgdp_node.policy import Policy

SETUP_FILE = "setup.toml"
TABLE_FILE = "table.csv"
INVITE_FILE = "invite"
ID_FILE = "id"


class Mounts:
    """Paths inside a container. `home` and `own_id` are made by the Dockerfile."""

    def __init__(self, root: Path = Path("/")) -> None:
        self.home = root / "var/lib/tgdp"
        self.own_id = root / "var/lib/tgdp-id"
        self.setup = root / "etc/tgdp"
        self.functions = root / "opt/tgdp-functions"
        self.own_invite = root / "run/tgdp/invite"
        # Each of these holds one mount for a service, under that service's name.
        self.invites = root / "run/tgdp/invites"
        self.peers = root / "run/tgdp/peers"


class Guest(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    role: Role


class CoordinatorSetup(msgspec.Struct, forbid_unknown_fields=True):
    address: str
    # By their services.
    guests: dict[str, Guest]


class NodeSetup(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    listen: str
    advertise: str
    # The names of the peers that it trusts, by their services.
    trusts: dict[str, str]
    policy: Policy
    table: Registration | None = None
