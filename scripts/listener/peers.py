"""Other DICOM nodes: who may call, and where results go."""

from __future__ import annotations

import re
import socket
from dataclasses import dataclass

from pynetdicom import evt

from zonehop.studies.errors import InputError

_TITLE = r"(?P<title>[ -?A-\[\]-~]{1,16})"


@dataclass(frozen=True)
class Peer:
    """A node's AE title, and perhaps its host and port."""

    title: str
    host: str | None = None
    port: int | None = None

    @classmethod
    def caller(cls, text: str) -> Peer:
        """From `AET` or `AET@ADDRESS`."""
        if not (found := re.fullmatch(rf"{_TITLE}(@(?P<host>[\da-fA-F.:]+))?", text)):
            raise InputError(f"--allow is {text}; give an AE title, or AET@IP-ADDRESS.")
        return cls(found["title"].strip(), found["host"])

    @classmethod
    def destination(cls, text: str) -> Peer:
        """From `AET@HOST:PORT`."""
        found = re.fullmatch(rf"{_TITLE}@(?P<host>\S+):(?P<port>\d{{1,5}})", text)
        if not (found and found["title"].strip() and 0 < int(found["port"]) < 1 << 16):
            raise InputError(f"--send-to is {text}; give AET@HOST:PORT.")
        return cls(found["title"], found["host"].strip("[]"), int(found["port"]))

    def is_calling(self, title: str, address: str) -> bool:
        """Whether a caller is this node."""
        return title.strip() == self.title and self.host in (None, address)


def _send_at_once(event: evt.Event) -> None:
    """Else each small message waits some 40 ms for more to send with it."""
    event.assoc.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # type: ignore[union-attr]


NO_DELAY = (evt.EVT_CONN_OPEN, _send_at_once)
