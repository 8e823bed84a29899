"""Serving the dashboard to one person on this machine.

Other users of the machine can reach loopback, and so can any web page in the browser. So every path
starts with a secret, and a request must name loopback as its host. A cookie would not do for the
secret: browsers send it to every port.
"""

import hashlib
import re
import secrets
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from tgdp.errors import TgdpError
from tgdp.pages.dashboard import Dashboard

# With any port, since an SSH tunnel may change it.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class DashboardServer(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, dashboard: Dashboard, port: int = 0) -> None:
        self.dashboard, self.page = dashboard, dashboard.page()
        self.token = secrets.token_urlsafe(24)
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise TgdpError(
                f"cannot listen on port {port}: {error.strerror}. "
                "Choose another --port, or leave it out"
            ) from None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_address[1]}/{self.token}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a closed tab is no fault
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: DashboardServer
    timeout = 30

    def parse_request(self) -> bool:
        """Every request passes here, whatever its method."""
        if not super().parse_request():
            return False
        hosts = self.headers.get_all("Host", [])
        token, slash, self.resource = self.path.partition("?")[0][1:].partition("/")
        if len(hosts) != 1 or not _LOOPBACK.fullmatch(hosts[0]):
            self._send(
                HTTPStatus.FORBIDDEN, b"The dashboard answers only as 127.0.0.1 or localhost."
            )
        elif self.command not in ("GET", "HEAD"):
            self._send(
                HTTPStatus.METHOD_NOT_ALLOWED, b"The dashboard is read-only.", Allow="GET, HEAD"
            )
        elif not secrets.compare_digest(token.encode(), self.server.token.encode()):
            self._send(
                HTTPStatus.FORBIDDEN, b"Open the whole address that `tgdp dashboard` printed."
            )
        elif not slash:
            self._send(HTTPStatus.FOUND, Location=f"/{self.server.token}/")
        else:
            return True
        return False

    def do_GET(self) -> None:
        if not self.resource:
            self._send(HTTPStatus.OK, self.server.page.html.encode(), "text/html")
        elif self.resource == "state":
            state = self.server.dashboard.state()
            tag = f'"{hashlib.sha256(state).hexdigest()}"'
            if self.headers["If-None-Match"] == tag:
                self._send(HTTPStatus.NOT_MODIFIED, ETag=tag)
            else:
                self._send(HTTPStatus.OK, state, "application/json", ETag=tag)
        else:
            self._send(HTTPStatus.NOT_FOUND, b"There is no such page.")

    do_HEAD = do_GET

    def _send(
        self, status: HTTPStatus, body: bytes = b"", kind: str = "text/plain", **headers: str
    ) -> None:
        headers |= _HEADERS
        headers["Content-Security-Policy"] = f"{self.server.page.policy}; frame-ancestors 'none'"
        headers["Content-Type"] = f"{kind}; charset=utf-8"
        if body:
            headers["Content-Length"] = str(len(body))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing is logged, because paths hold the secret."""
