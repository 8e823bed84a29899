"""Hosts in network namespaces, joined by a bridge in one more. None has a route out."""

import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.commands import eventually
from tests.support.needs import need, need_programs
from tests.support.shell import Shell


class Host(Shell):
    def __init__(self, stack, directory):
        self.namespace = f"tgdp-{secrets.token_hex(4)}-{directory.name}"
        super().__init__(stack, directory, ["ip", "netns", "exec", self.namespace])
        directory.mkdir()
        subprocess.run(["ip", "netns", "add", self.namespace], check=True)
        stack.callback(subprocess.run, ["ip", "netns", "delete", self.namespace], check=True)

    def set_names(self, addresses):
        """`ip netns exec` shows these files in place of the machine's own."""
        folder = Path("/etc/netns") / self.namespace
        folder.mkdir(parents=True)
        self._stack.callback(shutil.rmtree, folder)
        entries = {"localhost": "127.0.0.1", **addresses}
        (folder / "hosts").write_text("".join(f"{ip} {name}\n" for name, ip in entries.items()))
        (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")

    @contextmanager
    def firewall(self, rule):
        """Applies an nftables rule to incoming packets."""
        chain = f"chain input {{ type filter hook input priority 0; {rule}; }}"
        table = f"inet t{secrets.token_hex(4)}"
        self.run(f"nft 'table {table} {{ {chain}; }}'")
        try:
            yield
        finally:
            self.run(f"nft delete table {table}")


class Network(ExitStack):
    """Its addresses are 10.77.0.N or, with `ipv6`, only fd77::N."""

    def __init__(self, directory, ipv6=False):
        need_programs("ip", "nft", "unshare")
        trial = subprocess.run(["unshare", "--net", "true"], capture_output=True)
        need(trial.returncode == 0, "needs root, to make network namespaces")
        super().__init__()
        self._directory = directory
        self._ipv6 = ipv6
        self.hosts = {}
        self._switch = Host(self, directory / "switch")
        self._switch.run("ip link add lan up type bridge")

    def add(self, name):
        host = self.hosts[name] = Host(self, self._directory / name)
        host.ip = f"fd77::{len(self.hosts)}" if self._ipv6 else f"10.77.0.{len(self.hosts)}"
        self._switch.run(
            f"ip link add to-{name} type veth peer eth0 netns {host.namespace}\n"
            f"ip link set to-{name} master lan up"
        )
        prefix = "64 nodad" if self._ipv6 else "24"
        host.run(
            f"ip address add {host.ip}/{prefix} dev eth0; ip link set eth0 up; ip link set lo up"
        )
        return host

    @contextmanager
    def slow_link(self, name, milliseconds, jitter):
        """Delays a host's packets both ways. It is done in user space, as not all have netem."""
        need_programs("vde_switch", "wirefilter")
        switch = self._switch
        switch.run(
            "ip link add slow up type bridge\n"
            "ip tuntap add near mode tap; ip tuntap add far mode tap\n"
            "ip link set near master slow up; ip link set far master lan up"
        )
        switch.start("exec vde_switch --hub --tap near --sock vde")
        eventually((switch.directory / "vde/ctl").exists)
        switch.start(f"exec wirefilter -v $PWD/vde:tap://far -d {milliseconds}+{jitter}")
        eventually(lambda: "LOWER_UP" in switch.run("ip link show far"))
        switch.run(f"ip link set to-{name} master slow")
        try:
            yield
        finally:
            switch.run(f"ip link set to-{name} master lan")
