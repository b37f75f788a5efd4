"""Thread pools are limited to one thread in every block, and restored afterwards."""

import ctypes.util
import subprocess
import sys

import pytest

OPENMP = ctypes.util.find_library("gomp") or ctypes.util.find_library("omp")
SCRIPT = """
import ctypes, sys
runtime = ctypes.CDLL(sys.argv[1])
from hcgpy.numerics.parallel import run_blocks

runtime.omp_set_num_threads(3)
blocks = [slice(k, k + 1) for k in range(8)]
inside = {count for _, count in run_blocks(lambda _: runtime.omp_get_max_threads(), blocks, 2)}
print(*inside, runtime.omp_get_max_threads())
"""


@pytest.mark.skipif(not OPENMP, reason="needs an OpenMP runtime")
def test_blas_limit_is_set_in_each_worker_thread_and_restored(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, OPENMP], text=True)
    assert output.split() == ["1", "3"]
