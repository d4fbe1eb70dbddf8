"""Running the same function over many jobs: here, on local cores, or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar
from unittest import mock

from zonehop.studies.errors import InputError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_one_at_a_time = threading.Lock()
_pickled_function = b""


@dataclass(frozen=True)
class Workers:
    """Jobs must be safe to repeat: Dask reruns those of a worker that dies."""

    count: int = 1
    scheduler: str | None = None

    @property
    def are_elsewhere(self) -> bool:
        return self.count > 1 or bool(self.scheduler)

    def map(self, function: Callable[[Job], Outcome], jobs: Sequence[Job]) -> Iterator[Outcome]:
        """The outcomes, as they finish. The function, with its models, travels to each worker once."""
        if self.scheduler:
            return _on_cluster(pickle.dumps(function), jobs, self.scheduler)
        if min(self.count, len(jobs)) > 1:
            return _on_cores(pickle.dumps(function), jobs, min(self.count, len(jobs)))
        return map(function, jobs)


def _on_cores(function: bytes, jobs: Sequence[Any], count: int) -> Iterator[Any]:
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _remember, (function,))
    try:
        # Workers start as jobs are submitted, and read their share of the cores as they start.
        with mock.patch.dict(os.environ, OMP_NUM_THREADS=str(max((os.cpu_count() or 1) // count, 1))):
            futures = [pool.submit(_run, job) for job in jobs]
        yield from (future.result() for future in as_completed(futures))
    except BrokenProcessPool as error:
        raise InputError("A worker process died, perhaps out of memory; run again with fewer --workers.") from error
    finally:
        pool.shutdown(cancel_futures=True)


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
