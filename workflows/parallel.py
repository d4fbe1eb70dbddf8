"""Running the same function over many jobs: here, on local cores, or on a Dask cluster."""

from __future__ import annotations

import pickle
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from zonehop.studies.errors import InputError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

IDLE_SECONDS = 60  # a worker whose parent was killed ends by itself after this long

_one_at_a_time = threading.Lock()
_pickled_function = b""


@dataclass(frozen=True)
class Workers:
    """Where jobs run: in this process, in `count` others, or on the Dask cluster at the address `scheduler`.

    Jobs must be safe to repeat: Dask reruns those of a worker that dies.
    """

    count: int = 1
    scheduler: str | None = None

    @property
    def are_elsewhere(self) -> bool:
        """Whether jobs run in other processes."""
        return self.count > 1 or bool(self.scheduler)

    def map(self, function: Callable[[Job], Outcome], jobs: Sequence[Job]) -> Iterator[Outcome]:
        """The outcomes, as they finish. The function, with its models, travels to each worker once."""
        if self.scheduler:
            return _on_cluster(pickle.dumps(function), jobs, self.scheduler)
        if min(self.count, len(jobs)) > 1:
            return _on_cores(pickle.dumps(function), jobs, min(self.count, len(jobs)))
        return map(function, jobs)


def _on_cores(function: bytes, jobs: Sequence[Any], count: int) -> Iterator[Any]:
    import loky  # unlike the standard pool, it sets its workers' environment and can end them mid-job

    threads = {"OMP_NUM_THREADS": str(max(loky.cpu_count() // count, 1))}
    pool = loky.ProcessPoolExecutor(
        count, timeout=IDLE_SECONDS, initializer=_remember, initargs=(function,), env=threads
    )
    try:
        yield from (future.result() for future in as_completed([pool.submit(_run, job) for job in jobs]))
    except BrokenProcessPool as error:
        raise InputError("A worker process died, perhaps out of memory; run again with fewer --workers.") from error
    finally:
        pool.shutdown(kill_workers=True)


def _on_cluster(function: bytes, jobs: Sequence[Any], address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask; run `pip install distributed`, the `dask` extra.") from None
    try:
        client = distributed.Client(address, timeout=20)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address}; check the address.") from None
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # As a task's result, unlike scattered data, the function outlives any worker.
        shared = client.submit(bytes, function)
        futures = distributed.as_completed([client.submit(_run, job, shared, pure=False) for job in jobs])
        yield from (future.result() for future in futures)


def _remember(function: bytes) -> None:
    global _pickled_function
    _pickled_function = function


@lru_cache(maxsize=1)
def _unpickled(function: bytes) -> Callable:
    return pickle.loads(function)


def _run(job: Any, function: bytes | None = None) -> Any:
    # nnU-Net keeps its folders in the environment, which a worker's threads would share.
    with _one_at_a_time:
        return _unpickled(function or _pickled_function)(job)
