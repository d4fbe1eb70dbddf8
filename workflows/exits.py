"""Exit statuses, shared by the command line and `monai.bundle run`."""

import sys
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


def exit_on_failures(reports: Sequence[Mapping[str, Any]]) -> None:
    failures = sum(report["status"] == "failed" for report in reports)
    if failures:
        raise SystemExit(UNUSABLE if failures == len(reports) else SOME_FAILED)


def exit_on_errors(evaluation: Mapping[str, Any]) -> None:
    if evaluation["errors"]:
        raise SystemExit(SOME_FAILED if evaluation["structures"] else UNUSABLE)
