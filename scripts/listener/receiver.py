"""The C-STORE and C-ECHO service."""

from __future__ import annotations

import ipaddress
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, _config, evt
from pynetdicom.association import Association
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from zonehop.scripts.listener.peers import NO_DELAY, Peer
from zonehop.scripts.listener.spool import RefusedError, Spool
from zonehop.studies.dicom.attributes import text
from zonehop.studies.dicom.headers import OWN_MANUFACTURER
from zonehop.studies.errors import InputError
from zonehop.studies.volume import MAX_BYTES

# PS3.4 B.2.3 and PS3.8 9.3.4
SUCCESS, OUT_OF_RESOURCES, NOT_UNDERSTOOD = 0x0000, 0xA700, 0xC000
CALLER_NOT_RECOGNISED = (0x01, 0x01, 0x03)
# A deflated data set could unpack to any size.
TRANSFER_SYNTAXES = [syntax for syntax in ALL_TRANSFER_SYNTAXES if syntax != "1.2.840.10008.1.2.1.99"]


@dataclass
class Receiver:
    """Puts what its `callers` send into the spool. Without any, it takes everyone, and so only listens on loopback."""

    spool: Spool
    callers: Sequence[Peer] = ()
    _pending_bytes: WeakKeyDictionary[Association, int] = field(default_factory=WeakKeyDictionary)

    def start(self, title: str, address: str, port: int) -> tuple[AE, int]:
        """Serve in other threads. Returns the node, to shut down, and its port."""
        _config.LOG_HANDLER_LEVEL = "none"  # its log quotes patients' headers
        node = AE(title)
        node.maximum_pdu_size = 1 << 20
        for sop_class in (Verification, *(context.abstract_syntax for context in AllStoragePresentationContexts)):
            node.add_supported_context(str(sop_class), TRANSFER_SYNTAXES)
        handlers = [
            NO_DELAY,
            (evt.EVT_REQUESTED, self._admit),
            (evt.EVT_DATA_RECV, self._count),
            (evt.EVT_C_STORE, self._store),
        ]
        try:
            server = node.start_server((address, port), block=False, evt_handlers=handlers)  # type: ignore[arg-type]
        except OSError as error:
            raise InputError(
                f"Cannot listen on {address}:{port} ({error.strerror}); check --bind and --port."
            ) from None
        assert server is not None
        return node, server.server_address[1]

    def _admit(self, event: evt.Event) -> None:
        caller = event.assoc.requestor
        title = caller.primitive.calling_ae_title  # type: ignore[union-attr]
        if self.callers and not any(peer.is_calling(title, caller.address) for peer in self.callers):
            print(f"Refused the caller {title!r} at {caller.address}.", flush=True)
            event.assoc.acse.send_reject(*CALLER_NOT_RECOGNISED)
            event.assoc.kill()

    def _count(self, event: evt.Event) -> None:
        """An object gathers in memory before `_store` sees it."""
        self._pending_bytes[event.assoc] = self._pending_bytes.get(event.assoc, 0) + len(event.data)
        if self._pending_bytes[event.assoc] > MAX_BYTES:
            event.assoc.dul.socket.close()  # type: ignore[union-attr]

    def _store(self, event: evt.Event) -> int:
        self._pending_bytes.pop(event.assoc, None)
        image = event.dataset
        if text(image, "Manufacturer") == OWN_MANUFACTURER:
            return SUCCESS  # a result of ours, routed back
        if not (study := text(image, "StudyInstanceUID")):
            return NOT_UNDERSTOOD
        instance = f"{text(image, 'SeriesInstanceUID')} {text(image, 'SOPInstanceUID') or uuid.uuid4()}"
        try:
            self.spool.add(f"{text(image, 'PatientID')} {study}", instance, event.encoded_dataset())
        except (RefusedError, OSError) as error:
            print(f"Refused an image: {getattr(error, 'strerror', None) or error}.", flush=True)
            return OUT_OF_RESOURCES
        return SUCCESS


def require_callers(address: str, callers: Sequence[Peer]) -> None:
    """Raise `InputError` if other machines could reach `address`, and nobody has said which of them may call."""
    try:
        is_local = address == "localhost" or ipaddress.ip_address(address).is_loopback
    except ValueError:
        raise InputError(f"--bind is {address}; give one of this machine's IP addresses.") from None
    if not (is_local or callers):
        raise InputError(f"Other machines can reach {address}; name the allowed callers with --allow AET@IP-ADDRESS.")
