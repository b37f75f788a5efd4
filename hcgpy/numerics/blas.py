"""Limit the BLAS and OpenMP thread pools to one thread while hcgpy computes."""

import functools
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

_get_controller = functools.cache(ThreadpoolController)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, so that its rounding does not depend on the number of cores.

    The limit is process-wide in some libraries and thread-local in others, so both are set. Every
    thread that computes must enter this context itself.
    """
    with _process_limit.acquire(), _limit_from_current_thread():
        yield


@contextmanager
def _limit_from_current_thread() -> Iterator[None]:
    # OpenMP is restored last, because restoring an OpenBLAS that is built on it sets it too.
    with (
        _get_controller().select(user_api="openmp").limit(limits=1),
        _get_controller().select(user_api="blas").limit(limits=1),
    ):
        yield


class _ProcessLimit:
    """The process-wide limit, which concurrent fits share. The last holder to exit removes it.

    A dedicated thread sets it, because threadpoolctl lets only that same thread restore it.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._holders: set[object] = set()

    @contextmanager
    def acquire(self) -> Iterator[None]:
        holder = object()
        try:
            with self._lock:
                self._holders.add(holder)
                if len(self._holders) == 1:
                    self._set_limit()
            yield
        finally:
            with self._lock:
                self._holders.discard(holder)
                if not self._holders:
                    self._remove_limit()

    def _set_limit(self) -> None:
        is_set, released = threading.Event(), threading.Event()

        def limit_until_released() -> None:
            try:
                with _limit_from_current_thread():
                    is_set.set()
                    released.wait()
            finally:
                is_set.set()

        self._released = released
        self._thread = threading.Thread(target=limit_until_released, name="hcgpy-blas", daemon=True)
        self._thread.start()
        is_set.wait()

    def _remove_limit(self) -> None:
        self._released.set()
        # A daemon thread never runs again once the interpreter is shutting down.
        if self._thread.is_alive() and not sys.is_finalizing():
            self._thread.join()


_process_limit = _ProcessLimit()
