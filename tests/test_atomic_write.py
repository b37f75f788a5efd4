"""Atomic writes keep the right permissions and leave no staging directory."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hcgpy.atomic_write import write_atomically

requires_posix = pytest.mark.skipif(
    os.name != "posix", reason="needs POSIX permissions and signals"
)


def write_text(path, text="new"):
    with write_atomically(path) as staged:
        staged.write_text(text)


def get_mode(path):
    return path.stat().st_mode & 0o777


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


SIGNAL_SCRIPT = """
import signal, sys
from pathlib import Path
from hcgpy.atomic_write import write_atomically

path, number, handler = Path(sys.argv[1]), getattr(signal, sys.argv[2]), sys.argv[3]
signal.signal(number, getattr(signal, handler))
with write_atomically(path) as staged:
    with write_atomically(staged / "fit" if path.is_dir() else staged) as inner:
        inner.write_text("new")
        signal.raise_signal(number)
"""


@requires_posix
@pytest.mark.parametrize(("mask", "expected"), [(0o002, 0o664), (0o022, 0o644), (0o077, 0o600)])
def test_new_file_follows_umask(tmp_path, umask, mask, expected):
    umask(mask)
    write_text(tmp_path / "alone")
    with write_atomically(tmp_path) as staged:
        (staged / "among others").write_text("new")
    assert [get_mode(path) for path in tmp_path.iterdir()] == [expected] * 2


@requires_posix
@pytest.mark.parametrize("old", [0o664, 0o600, 0o444])
def test_replaced_file_keeps_permissions_and_staging_is_private(tmp_path, umask, old):
    path = tmp_path / "fit"
    path.touch()
    path.chmod(old)
    with write_atomically(path) as staged:
        staged.write_text("new")
        assert get_mode(staged.parent) == 0o700
    assert get_mode(path) == old and path.read_text() == "new"


def test_write_works_in_any_thread_and_restores_signal_handler(tmp_path):
    before = signal.getsignal(signal.SIGTERM)
    write_text(tmp_path / "fit", "old")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write_text, tmp_path / "fit").result()
    assert (tmp_path / "fit").read_text() == "new" and os.listdir(tmp_path) == ["fit"]
    assert signal.getsignal(signal.SIGTERM) == before


@requires_posix
@pytest.mark.parametrize(
    ("target", "name"), [("fit", "SIGTERM"), (".", "SIGTERM"), (".", "SIGHUP")]
)
def test_signal_terminates_process_and_removes_staging_directory(tmp_path, target, name):
    write_text(tmp_path / "fit", "old")
    completed = subprocess.run(
        [sys.executable, "-c", SIGNAL_SCRIPT, tmp_path / target, name, "SIG_DFL"]
    )
    assert completed.returncode == -getattr(signal, name)
    assert os.listdir(tmp_path) == ["fit"] and (tmp_path / "fit").read_text() == "old"


@requires_posix
def test_ignored_sighup_does_not_interrupt_write(tmp_path):
    subprocess.run([sys.executable, "-c", SIGNAL_SCRIPT, tmp_path, "SIGHUP", "SIG_IGN"], check=True)
    assert os.listdir(tmp_path) == ["fit"] and (tmp_path / "fit").read_text() == "new"
