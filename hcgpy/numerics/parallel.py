"""Run blocks of work on threads, or on the configured joblib backend."""

import atexit
import functools
import math
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar, copy_context
from itertools import islice
from queue import SimpleQueue
from time import monotonic
from typing import Any

import joblib
import numpy as np
from joblib.parallel import get_active_backend
from tqdm import tqdm

from hcgpy.errors import warn
from hcgpy.numerics.arrays import split_range
from hcgpy.numerics.blas import limit_blas_threads

type Task = Callable[[slice], Any]

ALL_CORES = -1  # as joblib's `n_jobs`
# Batches start at one block, to show progress early, and grow to limit data transfers.
BATCH_GROWTH_FACTOR = 4
MAX_BATCH_BLOCKS = 64
MAX_PENDING_BLOCKS = 4  # per thread; bounds the memory of results not yet consumed

PROGRESS_DELAY_SECONDS = 2  # A shorter run shows no progress bar.
POLL_SECONDS = 0.1  # On Windows, Ctrl-C does not interrupt a wait.
LONG_RUN_SECONDS = 600.0  # A longer estimated remaining time triggers a warning.
MAX_COMPILE_SECONDS = 60.0  # A shorter first round may be mostly compilation, so is not timed.
MIN_TIMING_SECONDS = 2.0  # A shorter measurement is too noisy to extrapolate.
EXIT_TIMEOUT_SECONDS = 0.5  # Enough for a typical block to finish, without delaying Ctrl-C.

# Just below 32 MiB, the largest freed block to which glibc adapts its thresholds.
_MALLOC_PROBE_BYTES = 31 * 2**20
_WORKER_NAME = "hcgpy-block"


def run_blocks[Result](
    task: Callable[[slice], Result],
    blocks: Sequence[slice],
    n_jobs: int | None,
    progress_label: str | None = None,
    distribute: bool = False,
) -> Iterator[tuple[slice, Result]]:
    """Yield each block with its result, in order.

    A `progress_label` enables a progress bar, and a long run warns of its remaining time. With
    `distribute`, an active `joblib.parallel_config` selects the backend. Ctrl-C does not wait for
    running blocks, so `task` must not modify shared state.

    Calls may be nested. A nested run stays in the process, and on the task's thread if its parent
    run has several threads.
    """
    _raise_malloc_trim_threshold()
    run = _RunState(len(blocks), _current_run.get())
    with ExitStack() as stack:
        if run.parent is None:
            stack.enter_context(limit_blas_threads())
        results = _dispatch_blocks(run, task, blocks, n_jobs, distribute)
        stack.enter_context(closing(results))
        bar = None
        if progress_label and len(blocks) > 1:
            total = sum(block.stop - block.start for block in blocks)
            bar = tqdm(total=total, desc=progress_label, delay=PROGRESS_DELAY_SECONDS, leave=False)
            stack.enter_context(bar)
        for result, block in zip(results, blocks, strict=True):
            if bar is not None:
                bar.update(block.stop - block.start)
            yield block, result


def run_interruptibly[Result](function: Callable[[], Result]) -> Result:
    """Call `function` off the main thread, so that Ctrl-C does not wait for its compiled code."""
    ((_, result),) = run_blocks(lambda _: function(), [slice(0, 1)], 1)
    return result


class _RunState:
    """The progress and cancellation state of one call of `run_blocks`."""

    def __init__(self, block_count: int, parent: _RunState | None) -> None:
        self.parent = parent  # the run whose task made this call
        self.default_n_jobs: int = parent.default_n_jobs if parent else _get_default_n_jobs()
        self.in_parallel: bool = parent.in_parallel if parent else False
        self.thread_count = 1
        self._block_count = block_count
        self._done_count = 0
        self._start_time = monotonic()
        self._first_round: tuple[float, int] | None = None  # its end time and block count
        self._remaining_seconds = 0.0
        self._caller_thread = threading.get_ident()
        self._warned = False
        self._cancelled = False

    def cancel(self) -> None:
        """Prevent further blocks of this run, and of runs nested in it, from starting."""
        self._cancelled = True

    def run_block(self, task: Task, block: slice) -> Any:
        """Return the result of `task` for one block, with this run as the current one."""
        self.check_status()
        token = _current_run.set(self)
        try:
            return task(block)
        finally:
            _current_run.reset(token)

    def check_status(self) -> None:
        """Raise if this run or a parent is cancelled. On the calling thread, warn of a long run."""
        if self._cancelled:
            raise CancelledError
        if self.parent:
            self.parent.check_status()
            return
        is_long = self._remaining_seconds > LONG_RUN_SECONDS
        if is_long and not self._warned and threading.get_ident() == self._caller_thread:
            self._warned = True
            minutes = self._remaining_seconds / 60
            duration = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:,.1f} hours"
            warn(f"This will take about {duration} more. Ctrl-C stops it.")

    def record_round(self, block_count: int) -> None:
        """Record a round of `block_count` blocks over all workers, and update the remaining time."""
        now = monotonic()
        self._done_count += block_count
        if self._first_round is None:
            self._first_round = (now, block_count)
            if now - self._start_time > MAX_COMPILE_SECONDS:
                self._estimate_remaining_time((now - self._start_time) / block_count)
        else:
            first_end_time, first_count = self._first_round
            if (elapsed := now - first_end_time) > MIN_TIMING_SECONDS:
                self._estimate_remaining_time(elapsed / (self._done_count - first_count))
        self.check_status()

    def _estimate_remaining_time(self, seconds_per_block: float) -> None:
        self._remaining_seconds = seconds_per_block * (self._block_count - self._done_count)
        if self.parent:  # Each of its blocks is assumed to contain a run like this one.
            total_seconds = seconds_per_block * self._block_count
            self.parent._estimate_remaining_time(total_seconds / self.parent.thread_count)


_current_run: ContextVar[_RunState | None] = ContextVar("current_run", default=None)


@functools.cache
def _raise_malloc_trim_threshold() -> None:
    """Free one large, untouched array.

    Until it has freed one, glibc returns freed memory to the system, and each block of work incurs
    the page faults again. Avoiding them saves a quarter of the time of the NHEFS analysis.
    """
    np.empty(_MALLOC_PROBE_BYTES, np.uint8)


def _get_default_n_jobs() -> int:
    """Return the `n_jobs` of a run that specifies none."""
    if _is_in_dask_task():  # The fits of a simulation study already occupy the cluster.
        return 1
    return get_active_backend()[1] or ALL_CORES


def _dispatch_blocks(
    run: _RunState, task: Task, blocks: Sequence[slice], n_jobs: int | None, distribute: bool
) -> Generator[Any]:
    n_jobs = n_jobs or run.default_n_jobs
    # A task of a cluster must not wait on that cluster, which could deadlock.
    if distribute and n_jobs != 1 and run.parent is None and not _is_in_dask_task():
        backend = get_active_backend(prefer="threads")[0]
        if not getattr(backend, "uses_threads", False):
            return _run_on_backend(run, task, blocks, n_jobs)
    if len(blocks) > 1 and not run.in_parallel:
        thread_backend = get_active_backend(prefer="threads", require="sharedmem")[0]
        run.thread_count = min(thread_backend.effective_n_jobs(n_jobs), len(blocks))
        run.in_parallel = run.thread_count > 1
    # Ctrl-C reaches only the main thread, which would not notice it inside compiled code.
    if run.thread_count > 1 or threading.current_thread() is threading.main_thread():
        return _run_on_threads(run, task, blocks)
    return _run_serially(run, task, blocks)


def _run_serially(run: _RunState, task: Task, blocks: Sequence[slice]) -> Generator[Any]:
    for block in blocks:
        result = run.run_block(task, block)
        run.record_round(1)
        yield result


def _run_on_threads(run: _RunState, task: Task, blocks: Sequence[slice]) -> Generator[Any]:
    """Run on daemon threads, at most `MAX_PENDING_BLOCKS` each ahead of the caller.

    Python's exit would wait for a `ThreadPoolExecutor`. joblib's own threads poll every 10 ms,
    which is as long as a small bootstrap takes.
    """
    queue: SimpleQueue[tuple[slice, Future[Any]] | None] = SimpleQueue()

    def run_worker() -> None:
        with limit_blas_threads():
            while (job := queue.get()) is not None:
                block, future = job
                try:
                    future.set_result(run.run_block(task, block))
                except BaseException as error:
                    future.set_exception(error)

    def submit_block(block: slice) -> Future[Any]:
        future: Future[Any] = Future()
        queue.put((block, future))
        return future

    # The context holds NumPy's `errstate`.
    workers = [
        threading.Thread(target=run_worker, name=_WORKER_NAME, daemon=True, context=copy_context())
        for _ in range(run.thread_count)
    ]
    futures = map(submit_block, blocks)
    pending = deque(islice(futures, MAX_PENDING_BLOCKS * run.thread_count))
    abandoned = False
    try:
        for worker in workers:
            worker.start()
        for count in range(1, len(blocks) + 1):
            future = pending.popleft()
            while not wait([future], POLL_SECONDS).done:
                run.check_status()
            result = future.result()
            pending.extend(islice(futures, 1))
            if count % run.thread_count == 0:
                run.record_round(run.thread_count)
            yield result
    except KeyboardInterrupt, GeneratorExit:
        abandoned = True
        raise
    finally:
        run.cancel()
        for _ in workers:
            queue.put(None)
        for worker in workers:
            while worker.is_alive() and not abandoned:
                worker.join(POLL_SECONDS)


@atexit.register
def _join_abandoned_workers() -> None:
    """OpenBLAS frees its buffers when the process ends, which crashes a thread that is using them."""
    deadline = monotonic() + EXIT_TIMEOUT_SECONDS
    for thread in threading.enumerate():
        if thread.name == _WORKER_NAME:
            thread.join(max(deadline - monotonic(), 0))


def _run_on_backend(
    run: _RunState, task: Task, blocks: Sequence[slice], n_jobs: int
) -> Generator[Any]:
    """Run in rounds, in each of which a worker gets the task's data and one batch of blocks."""
    # Dask would scatter the task if it were an argument, and scattered data are lost with a worker.
    run_batch = joblib.delayed(functools.partial(_run_batch, task))
    # Arrays that joblib memory-maps are read-only, and numba would recompile for that type.
    with (
        _propagate_dask_errors(),
        joblib.Parallel(n_jobs, batch_size=1, max_nbytes=None) as parallel,
    ):
        size = 1
        while blocks:
            workers = max(joblib.effective_n_jobs(n_jobs), 1)
            current, blocks = blocks[: workers * size], blocks[workers * size :]
            batches = split_range(len(current), math.ceil(len(current) / workers))
            for batch in parallel(run_batch(current[batch]) for batch in batches):
                yield from batch
            run.record_round(len(current))
            size = min(BATCH_GROWTH_FACTOR * size, MAX_BATCH_BLOCKS)


def _run_batch(task: Task, blocks: Sequence[slice]) -> list[Any]:
    _raise_malloc_trim_threshold()
    with limit_blas_threads():
        return [task(block) for block in blocks]


@contextmanager
def _propagate_dask_errors() -> Iterator[None]:
    """Make joblib raise when Dask fails a batch that workers cannot deserialize or that kills them.

    joblib's Dask backend stores such an error but does not call back, so `Parallel` hangs.
    """
    backend = get_active_backend()[0]
    if type(backend).__name__ != "DaskDistributedBackend":
        yield
        return
    submit = backend.submit

    def submit_with_error_callback(batch: Any, callback: Callable[[Any], None]) -> Future[Any]:
        def report_error(done: Future[Any]) -> None:
            if done.exception() is not None:
                callback(done.exception())

        future = submit(batch, callback=callback)
        future.add_done_callback(report_error)
        return future

    backend.submit = submit_with_error_callback
    try:
        yield
    finally:
        backend.submit = submit


def _is_in_dask_task() -> bool:
    if (distributed := sys.modules.get("distributed")) is None:
        return False
    try:
        distributed.get_worker()
    except ValueError:
        return False
    return True
