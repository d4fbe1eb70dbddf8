"""Exit statuses, shared by the command line and `monai.bundle run`."""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from zonehop.studies.errors import one_sentence, users_mistake

SOME_FAILED = 1
UNUSABLE = 2


@contextmanager
def mistakes_as_sentences() -> Iterator[None]:
    """A user's mistake ends the program without a traceback."""
    try:
        yield
    except Exception as error:
        if not (mistake := users_mistake(error)):
            raise
        print(one_sentence(mistake), file=sys.stderr)
        raise SystemExit(UNUSABLE) from None


def end_cleanly_on_sigterm() -> None:
    """Let SIGTERM unwind the program as Ctrl+C does, so that workers end and unpacked scans are removed."""
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
        if hasattr(os, "register_at_fork"):  # a pool ends its forked workers by SIGTERM, and waits for them
            os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))


def exit_on_failures(rows: Sequence[Mapping[str, Any]]) -> None:
    """End the program if any case failed."""
    failures = sum(row["status"] == "failed" for row in rows)
    if failures:
        raise SystemExit(UNUSABLE if failures == len(rows) else SOME_FAILED)


def exit_on_errors(evaluation: Mapping[str, Any]) -> None:
    """End the program if any pair of masks could not be scored."""
    if evaluation["errors"]:
        raise SystemExit(SOME_FAILED if evaluation["structures"] else UNUSABLE)
