"""Sending results to a destination, again and again until it has them."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import pydicom
from pydicom.errors import InvalidDicomError
from pynetdicom import AE
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from zonehop.scripts.listener.peers import NO_DELAY, Peer
from zonehop.scripts.listener.spool import Spool

RETRY_SECONDS = 3.0
TIMEOUT_SECONDS = 15.0


@dataclass
class Sender:
    """Empties the spool's outboxes. Set `has_work` when there is a new one."""

    spool: Spool
    title: str
    destination: Peer
    has_work: threading.Event = field(default_factory=threading.Event)

    def run(self) -> None:
        """Work for ever, in a thread of its own, so that a destination that is down holds nothing else up."""
        failing: set[Path] = set()
        while True:
            self.has_work.clear()
            started = time.time()
            for folder, files in self.spool.outboxes().items():
                try:
                    self._send(folder, files)
                    self.spool.close_outbox(folder, started)
                    failing.discard(folder)
                except (OSError, ValueError, RuntimeError, InvalidDicomError) as error:
                    if folder not in failing:
                        print(f"{files[0].parent.name} was not sent, and will be tried again: {error}", flush=True)
                    failing.add(folder)
            self.has_work.wait(RETRY_SECONDS)

    def _send(self, folder: Path, files: list[Path]) -> None:
        sent = self.spool.sent_for(folder)
        if not (results := [one for one in map(pydicom.dcmread, files) if one.SOPInstanceUID not in sent]):
            return
        node = AE(self.title)
        node.connection_timeout = node.acse_timeout = node.dimse_timeout = TIMEOUT_SECONDS
        for sop_class in {result.SOPClassUID for result in results}:
            node.add_requested_context(sop_class)
        peer = self.destination
        association = node.associate(str(peer.host), peer.port or 0, ae_title=peer.title, evt_handlers=[NO_DELAY])
        if not association.is_established:
            raise ConnectionError(f"{peer.title} does not answer, or accepts none of its results.")
        try:
            accepted = {context.abstract_syntax for context in association.accepted_contexts}
            refused = set()
            for result in results:
                status = association.send_c_store(result).get("Status") if result.SOPClassUID in accepted else None
                if status is not None and code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
                    self.spool.note_sent(folder, result.SOPInstanceUID)
                else:
                    refused.add(result.Modality)
        finally:
            association.release()
        if refused:
            raise ConnectionError(f"{peer.title} refused its {' and '.join(sorted(refused))}.")
        print(f"{files[0].parent.name} was sent to {peer.title}.", flush=True)
