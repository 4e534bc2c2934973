"""Run compiled calls side by side. JAX releases the interpreter lock while they run."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from mixcheck.core.arrays import jax_settings

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

N_THREADS = (
    len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(N_THREADS, thread_name_prefix="mixcheck")


def in_order(work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> Iterator[Outcome]:
    """`work(job)` for each job, in float64. An outcome that has been taken is not kept."""

    def run(job: Job) -> Outcome:
        with jax_settings():
            return work(job)

    return map(run, jobs) if len(jobs) == 1 else _pool().map(run, jobs)


def in_parallel(work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
    return list(in_order(work, jobs))
