"""Where the page listens, and the secret link to it."""

from __future__ import annotations

import contextlib
import io
import ipaddress
import json
import secrets
import socket
from pathlib import Path

import qrcode

from ptav_ros.errors import InputError

TOKEN_BYTES = 16


class Link:
    def __init__(self, host: str, port: int, memo: Path | None) -> None:
        """A node that is started again finds its port and token in `memo`, so that open pages can reconnect."""
        self.token = secrets.token_urlsafe(TOKEN_BYTES)
        self.is_new = True
        if memo:
            with contextlib.suppress(OSError, ValueError):
                port, self.token = json.loads(memo.read_text(encoding="utf-8"))
                self.is_new = False
        self.listener = _listen(host, port)
        address, self._port = self.listener.getsockname()[:2]
        self._address = ipaddress.ip_address(address)
        if memo and self.is_new:
            with contextlib.suppress(OSError):  # On a full disk, the next node prints a new link.
                memo.write_text(json.dumps([self._port, self.token]), encoding="utf-8")

    @property
    def url(self) -> str:
        if self._address.is_unspecified:
            host = socket.gethostname()
        else:
            host = f"[{self._address}]" if self._address.version == 6 else str(self._address)
        return f"http://{host}:{self._port}/{self.token}/"

    def announcement(self) -> str:
        """With a QR code, where a phone can reach the page."""
        if self._address.is_loopback:
            advice = "It serves this machine only. For a phone, set page_host to this machine's address.\n"
        else:
            advice = f"Anyone with this link can move the robot.\n{qr_code(self.url)}"
        return f"The operator's page is at {self.url}\n{advice}"


def qr_code(url: str) -> str:
    """In block characters, for a terminal with light text on a dark background."""
    code = qrcode.QRCode(border=2)
    code.add_data(url)
    text = io.StringIO()
    code.print_ascii(text, invert=True)
    return text.getvalue()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(
            f"the page cannot listen on {host}, port {port}: {cause}. "
            "page_host takes an address of this machine, and page_port a free port"
        ) from None
