"""`tgdp verify`."""

import click

from tgdp_cli.options import profile_option
from tgdp_cli.output import json_option, print_json, say


@click.command()
@click.argument("round_id", metavar="ROUND")
@profile_option
@json_option
def command(round_id: str, profile: str, as_json: bool) -> None:
    """Recompute a result from its signed broadcasts.

    With a node's directory as the profile, also check that keys on its trust list signed for it.
    """
    from tgdp.client import Client
    from tgdp.profile import Profile
    from tgdp_node.home import Home
    from tgdp_node.trust import read_trust

    member = Profile(profile)
    with Client(member) as client:
        checked = client.verify(round_id)
    facts: dict[str, object] = {
        "round": checked.round,
        "verified": True,
        "broadcasts": checked.broadcasts,
        "participants": checked.participants,
    }
    if member.membership.role == "node":
        checked.check_route(member.key.id, read_trust(Home(profile).trust_path).values())
        facts["includes_this_node"] = member.key.id in checked.summed_by
    if as_json:
        print_json(facts)
        return
    say(
        f"The result of round {checked.round} follows from {checked.broadcasts:,} signed "
        f"broadcasts, which sum {checked.participants:,} nodes."
    )
    if "includes_this_node" in facts:
        say(f"This node is {'' if facts['includes_this_node'] else 'not '}among them.")
