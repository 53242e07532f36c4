import os
import signal
import stat
import subprocess
import sys

import pytest

from fastmine._files import replacing
from fastmine.errors import InputError
from tests.platforms import posix_only


def write(path, text, error=None):
    with replacing(path) as draft:
        draft.write_text(text)
        if error:
            raise error


def test_a_failed_write_leaves_the_previous_file_alone(tmp_path):
    write(tmp_path / "out", "old")
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "out", "new", KeyboardInterrupt)
    with pytest.raises(InputError, match="No space left"):
        write(tmp_path / "out", "new", OSError(28, "No space left on device"))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


def test_a_link_is_followed_and_a_private_file_stays_private(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link", "new")
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", [".", "missing/out"])
def test_a_place_that_cannot_be_written_is_named(tmp_path, name):
    with pytest.raises(InputError, match="Cannot write"):
        write(tmp_path / name, "new")


def test_the_bytes_are_synced_before_the_rename_and_the_folder_after(tmp_path, monkeypatch):
    synced = []

    def record(descriptor):
        synced.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), (tmp_path / "out").exists()))

    monkeypatch.setattr(os, "fsync", record)
    write(tmp_path / "out", "new")
    assert synced == [(False, False), (True, True)]


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="Only root can give a file")
def test_another_users_file_stays_theirs(tmp_path):
    (path := tmp_path / "out").touch()
    os.chown(path, 1234, 5678)
    write(path, "new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@posix_only
def test_a_hangup_ends_a_program_but_leaves_no_draft(tmp_path):
    script = """
import signal
from fastmine._files import replacing
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with replacing("out"):
    signal.raise_signal(signal.SIGHUP)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGHUP
    assert not list(tmp_path.iterdir())
