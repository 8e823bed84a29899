"""Empty PostgreSQL databases, and a link to one that can be cut."""

import os
import secrets
import select
import socket
import threading
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from tests.support.needs import need


def need_postgres():
    need("TGDP_TEST_POSTGRES" in os.environ, "needs PostgreSQL: run under .ci/with-postgres")


@contextmanager
def new_postgres():
    """The URL of a database that is dropped afterwards."""
    import psycopg

    server, name = os.environ["TGDP_TEST_POSTGRES"], f"tgdp_{secrets.token_hex(8)}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield sa.make_url(server).set(database=name).render_as_string(hide_password=False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def by_socket(url):
    """The same database through the server's socket file, which other network namespaces reach."""
    import psycopg

    with psycopg.connect(url) as connection:
        [folder] = connection.execute("SHOW unix_socket_directories").fetchone()
    parsed = sa.make_url(url)
    query = {"host": folder, "port": str(parsed.port)}
    local = sa.URL.create(
        "postgresql", parsed.username, parsed.password, None, None, parsed.database, query
    )
    return local.render_as_string(hide_password=False)


class Link(threading.Thread):
    """Relays to a database. Once cut, the server sees its clients leave, and they see silence."""

    def __init__(self, url):
        super().__init__(daemon=True)
        self._server = sa.make_url(url)
        self._listener = socket.create_server(("127.0.0.1", 0))
        relayed = self._server.set(host="127.0.0.1", port=self._listener.getsockname()[1])
        self.url = relayed.render_as_string(hide_password=False)
        self._cut = threading.Event()
        self._clients = []
        self.start()

    def run(self):
        partners = {}
        while not self._cut.is_set():
            for ready in select.select([self._listener, *partners], [], [], 0.05)[0]:
                if ready is self._listener:
                    self._clients.append(client := ready.accept()[0])
                    server = socket.create_connection((self._server.host, self._server.port))
                    partners |= {client: server, server: client}
                elif ready in partners and not _relay(ready, partners[ready]):
                    for end in (ready, partners[ready]):
                        del partners[end]
                        end.close()
        for server in partners.keys() - self._clients:
            server.close()

    def cut(self):
        self._cut.set()
        self.join()

    def close(self):
        self.cut()
        for end in (self._listener, *self._clients):
            end.close()


def _relay(source, target):
    with suppress(ConnectionError):
        target.sendall(data := source.recv(1 << 16))
        return bool(data)
    return False
