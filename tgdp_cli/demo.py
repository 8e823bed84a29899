"""`tgdp demo`."""

import click

from tgdp_cli.output import print_table, progress, say


@click.command()
def command() -> None:
    """Run a real local cluster, ask it a few things and explain the answers."""
    from tgdp.digits import rounded
    from tgdp_cli.rendering import brief
    from tgdp_lab import LocalCluster
    from tgdp_lab.demo import QUESTIONS, Club

    club = Club()
    say(
        f"A karate club has {club.graph.nodes} members, and each trusts a few friends.\n"
        "Each gets a process, a key, a privacy budget and some made-up data.\n"
    )
    with progress("Starting a coordinator and the nodes"):
        cluster = LocalCluster(club.graph, club.data)
    with cluster:
        client = cluster.client()
        nodes = client.nodes(with_roles=True)
        aggregators = sorted((node.name for node in nodes if node.weight), key=int)
        say("Members send their raw values only to a friend, over TLS. These few add the noise:\n")
        members = {
            name: sorted((node.name for node in nodes if name in node.receivers), key=int)
            for name in aggregators
        }
        print_table(["aggregator", "sums"], [(name, " ".join(members[name])) for name in members])

        rows = []
        for question, query in QUESTIONS:
            result, known = client.run(query), club.compare(query)
            errors = (rounded(error, known.error) for error in (known.error, known.local_error))
            rows.append((question, f"{known.truth:.4g}", brief(result), *errors))
        say("\nEach answer costs every member epsilon 1. The coordinator sees only noised sums.\n")
        print_table(["question", "truth", "answer (95% interval)", "error", "local DP"], rows)
        balance = client.nodes()[0].balance

    say(
        f"\n'error' is the typical miss with noise from {len(aggregators)} aggregators. Under "
        f"local DP all {len(nodes)}\nmembers would add their own, and miss by the last column."
    )
    if balance:
        say("Each node's ledger shows {spent:g} of {budget:g} spent.".format(**balance.to_json()))
    say("\nThe cluster is stopped and removed. For your own data, see `tgdp cluster up --help`.")
