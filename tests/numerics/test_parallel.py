"""`run_blocks`: backends, threads, interrupts, nesting and the warning of a long run."""

import os
import signal
import subprocess
import sys
import threading
import warnings
import weakref

import joblib
import numpy as np
import pytest

from hcgpy import HcgWarning
from hcgpy.numerics import parallel
from hcgpy.numerics.arrays import split_range
from hcgpy.numerics.parallel import run_blocks

pytestmark = pytest.mark.slow

TIMEOUT_SECONDS = 60


def collect_results(task, count, n_jobs=None, **options):
    return [result for _, result in run_blocks(task, split_range(count, 1), n_jobs, **options)]


def get_block_location(block):
    return block.start, os.getpid(), threading.get_ident()


def fail_on_third_block(block):
    if block.start == 2:
        raise ValueError("third block")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading", "sequential"])
def test_run_blocks_preserves_order_and_raises_errors_on_every_backend(backend):
    with joblib.parallel_config(backend=backend, n_jobs=2):
        starts, processes, _ = zip(
            *collect_results(get_block_location, 301, distribute=True), strict=True
        )
        assert collect_results(get_block_location, 0, distribute=True) == []
        with pytest.raises(ValueError, match="third block"):
            collect_results(fail_on_third_block, 9, distribute=True)
    assert starts == tuple(range(301))
    assert (os.getpid() in processes) == (backend in ("threading", "sequential"))


@pytest.mark.parametrize("distribute", [False, True])
@pytest.mark.parametrize(
    "config", [{"n_jobs": 1}, {"backend": "sequential"}, {"backend": "loky", "n_jobs": 1}]
)
def test_run_blocks_uses_one_thread_for_one_configured_job(config, distribute):
    def task(block):
        threading.Event().wait(0.002)  # which would let another thread take a block
        return get_block_location(block)[1:]

    with joblib.parallel_config(**config):
        ((process, _),) = set(collect_results(task, 20, distribute=distribute))
    assert process == os.getpid()


@pytest.mark.parametrize(("configured", "n_jobs"), [(3, None), (1, 3)])
def test_run_blocks_prefers_n_jobs_to_the_joblib_configuration(configured, n_jobs):
    barrier = threading.Barrier(3, timeout=TIMEOUT_SECONDS)

    def task(_):
        barrier.wait()
        return threading.get_ident()

    with joblib.parallel_config(n_jobs=configured):
        assert len(set(collect_results(task, 12, n_jobs))) == 3


requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
# Its blocks never end, and like compiled code they do not return to Python to notice a signal.
ENDLESS_SCRIPT = """
import signal
import sys
import numpy as np
from hcgpy.numerics.parallel import run_blocks

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.

def task(block):
    if block.start == 0:
        print("running", flush=True)
    np.broadcast_to(1.0, (2**25, 2**25)).sum()

try:
    list(run_blocks(task, [slice(k, k + 1) for k in range(int(sys.argv[1]))], int(sys.argv[2])))
except KeyboardInterrupt:
    print("interrupted")
"""


@requires_posix
@pytest.mark.parametrize(("count", "n_jobs"), [("1", "2"), ("9", "1"), ("9", "2")])
def test_interrupt_and_exit_do_not_wait_for_a_running_block(count, n_jobs):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS_SCRIPT, count, n_jobs], **pipes
    ) as process:
        try:
            assert process.stdout.readline() == "running\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=TIMEOUT_SECONDS) == ("interrupted\n", "")
        finally:
            process.kill()
    assert process.returncode == 0


BLAS_SCRIPT = """
import sys
import numpy as np
from hcgpy.numerics import parallel

parallel.EXIT_TIMEOUT_SECONDS = 60  # however slow the machine
matrix = np.ones((1500, 1500))
try:
    for _ in parallel.run_blocks(lambda _: (matrix @ matrix).sum(), [slice(0, 1)] * 10_000, 2):
        raise KeyboardInterrupt
except KeyboardInterrupt:
    sys.exit(130)
"""


def test_exit_after_interrupt_does_not_crash_a_block_in_blas():
    assert subprocess.run([sys.executable, "-c", BLAS_SCRIPT]).returncode == 130


def test_run_blocks_joins_its_workers_after_an_error():
    barrier, workers = threading.Barrier(2, timeout=TIMEOUT_SECONDS), []

    def task(block):
        workers.append(threading.current_thread())
        barrier.wait()
        if block.start == 0:
            raise ValueError("first block")
        threading.Event().wait(0.1)

    with pytest.raises(ValueError, match="first block"):
        collect_results(task, 2, 2)
    assert not any(worker.is_alive() for worker in workers)


@pytest.mark.parametrize("inner_jobs", [1, 2])
def test_closing_a_run_cancels_nested_runs(inner_jobs):
    started, entered, closed, ended = [], threading.Event(), threading.Event(), threading.Event()

    def inner(block):
        started.append(block)
        entered.set()
        closed.wait(TIMEOUT_SECONDS)

    def outer(block):
        if block.start == 1:
            try:
                collect_results(inner, 100, inner_jobs)
            finally:
                ended.set()

    run = run_blocks(outer, split_range(3, 1), 1)
    next(run)
    assert entered.wait(TIMEOUT_SECONDS)
    run.close()
    closed.set()
    assert ended.wait(TIMEOUT_SECONDS) and len(started) <= inner_jobs


def test_run_blocks_bounds_pending_results_behind_a_slow_block():
    alive, counts, exceeded = weakref.WeakValueDictionary(), [], threading.Event()

    def task(block):
        if block.start == 0:
            exceeded.wait(0.3)
        alive[block.start] = result = np.zeros(1)
        counts.append(len(alive))
        if len(alive) > 20:
            exceeded.set()
        return result

    assert sum(1 for _ in run_blocks(task, split_range(500, 1), 2)) == 500
    assert max(counts) <= 20


def test_nested_run_in_a_parallel_run_adds_no_threads():
    def outer(_):
        return {thread for *_, thread in collect_results(get_block_location, 5, 4)} == {
            threading.get_ident()
        }

    assert collect_results(outer, 6, 2) == [True] * 6


@pytest.mark.parametrize("configured", [1, 3])
def test_nested_run_in_a_serial_run_uses_the_configured_threads(configured):
    barrier = threading.Barrier(configured, timeout=TIMEOUT_SECONDS)

    def inner(_):
        barrier.wait()
        return threading.get_ident()

    with joblib.parallel_config(n_jobs=configured):
        assert (
            collect_results(lambda _: len(set(collect_results(inner, 6))), 2, 1) == [configured] * 2
        )


def test_task_inherits_the_callers_numpy_errstate():
    with np.errstate(divide="ignore"):
        assert collect_results(lambda _: np.geterr()["divide"], 4, 2) == ["ignore"] * 4


def run_with_fake_clock(monkeypatch, first, later, count, n_jobs=1):
    """Run blocks that take `first` seconds and then `later` each. Yield how many have finished."""
    now = 0.0
    monkeypatch.setattr(parallel, "monotonic", lambda: now)

    def task(_):
        nonlocal now
        now = now or first

    for block, _ in run_blocks(task, split_range(count, 1), n_jobs):
        yield block.stop
        now += later / n_jobs


@pytest.mark.parametrize(
    ("first", "later", "count", "n_jobs", "warned_by_block", "expected"),
    [
        (10, 10, 120, 1, 2, "about 20 minutes"),
        (10, 10, 240, 2, 4, "about 20 minutes"),
        (900, 900, 13, 1, 1, "about 3.0 hours"),
    ],
)
def test_long_run_warns_early_and_once(
    monkeypatch, first, later, count, n_jobs, warned_by_block, expected
):
    with pytest.warns(HcgWarning, match=expected) as caught:
        warned = [
            len(caught) for _ in run_with_fake_clock(monkeypatch, first, later, count, n_jobs)
        ]
    assert warned[warned_by_block - 1] == warned[-1] == 1 and caught[0].filename == __file__


@pytest.mark.parametrize(("first", "later", "count"), [(20, 0.1, 1000), (5, 5, 100), (900, 0, 1)])
def test_compilation_and_short_or_finished_runs_do_not_warn(
    monkeypatch, recwarn, first, later, count
):
    assert max(run_with_fake_clock(monkeypatch, first, later, count)) == count
    assert not recwarn


def test_nested_run_warns_for_its_parent_during_the_first_block(monkeypatch):
    now, warned = 0.0, threading.Event()
    monkeypatch.setattr(parallel, "monotonic", lambda: now)
    recorded = []

    def record_warning(message, category, filename, *_):
        recorded.append((str(message), filename))
        warned.set()

    def inner(block):
        nonlocal now
        assert block.start < 2 or warned.wait(TIMEOUT_SECONDS)
        now += 10

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = record_warning
        collect_results(lambda _: collect_results(inner, 6, 1), 30, 1)
    assert recorded == [("This will take about 30 minutes more. Ctrl-C stops it.", __file__)]


def test_time_estimate_accounts_for_growing_backend_rounds(monkeypatch):
    done = 0
    monkeypatch.setattr(parallel, "monotonic", lambda: 10.0 * done)
    with joblib.parallel_config("loky", n_jobs=2), pytest.warns(HcgWarning) as caught:
        for _ in run_blocks(str, split_range(130, 1), None, distribute=True):
            done += 1
    assert len(caught) == 1 and "about 20 minutes" in str(caught[0].message)


def test_nested_serial_run_starts_no_thread_and_workers_exit():
    def outer(_):
        ((*_, thread),) = collect_results(get_block_location, 1)
        return thread == threading.get_ident(), threading.current_thread()

    ((same, worker),) = collect_results(outer, 1)
    assert same and not worker.is_alive()
