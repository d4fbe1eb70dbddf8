"""Using every core, with results that do not depend on how many there are."""

import operator
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import torch

Outcome = TypeVar("Outcome")

_idle_cores = ContextVar("idle_cores", default=1)


@contextmanager
def torch_threads(count: int) -> Iterator[int]:
    """Set torch's thread count for a while, and yield what it was."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield before
    finally:
        torch.set_num_threads(before)


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums and matrix products round by how they are split among threads, and trees amplify the last bit.

    The cores that torch gives up go to `side_by_side`.
    """
    with torch_threads(1) as before:
        token = _idle_cores.set(max(before, _idle_cores.get()))
        try:
            yield
        finally:
            _idle_cores.reset(token)


@one_thread()
def side_by_side(function: Callable[..., Outcome], *arguments: Iterable[Any]) -> list[Outcome]:
    """Like `map`, with each call whole on one core."""
    calls = list(zip(*arguments, strict=True))
    if (cores := min(_idle_cores.get(), len(calls))) < 2:
        return [function(*call) for call in calls]
    pool = ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,))
    try:
        return list(pool.map(lambda call: function(*call), calls))
    finally:
        pool.shutdown(cancel_futures=True)


def at_once(*calls: Callable[[], Any]) -> list[Any]:
    """What each of several different calls returns, run `side_by_side`."""
    return side_by_side(operator.call, calls)
