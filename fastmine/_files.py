"""Writing a local file so that it is either whole or as it was."""

import errno
import io
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from fastmine._signals import unwinding_on_termination
from fastmine.errors import InputError

FilePath = str | os.PathLike[str]
PathOrFile = FilePath | IO[bytes]

_EAGER_BYTES = 1 << 20


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Give a temporary path beside `path`, and rename it over `path` if the block succeeds."""
    with writing_errors(path), unwinding_on_termination():
        target = replaced_by(path)
        draft = target.with_name(draft_name(target.name))
        try:
            _create_like(target, draft)
            yield draft
            _sync(draft, os.O_WRONLY)  # Or a power cut could keep the new name and lose the bytes.
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        with suppress(OSError):  # Windows cannot open a folder.
            _sync(target.parent, os.O_RDONLY)


class EagerFile(io.FileIO):
    """Starts large writes on their way to the disk, so that a later sync has less to wait for."""

    _n_started = 0

    def write(self, data: Any) -> int:
        n_written = super().write(data)
        if (end := self.tell()) - self._n_started >= _EAGER_BYTES and hasattr(os, "posix_fadvise"):
            start, self._n_started = self._n_started, end
            with suppress(OSError):  # Linux starts to write such pages, and keeps them cached.
                os.posix_fadvise(self.fileno(), start, end - start, os.POSIX_FADV_DONTNEED)
        return n_written


def replaced_by(path: FilePath) -> Path:
    """The file that writing to `path` replaces, even if `open` could not find it by that name.

    A rename would also replace a device, or a file that is protected from writing.
    """
    target = Path(os.path.realpath(path))
    is_folder = os.path.basename(path) in ("", ".")
    if is_folder or any(os.path.exists(one) and not os.path.isfile(one) for one in (path, target)):
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    return target


def draft_name(name: str) -> str:
    """A hidden name, which readers of the folder pass over. It has no wildcard."""
    return f".{re.sub(r'[*?[]', '_', name[:60])}.{os.urandom(4).hex()}.part"


@contextmanager
def writing_errors(name: FilePath) -> Iterator[None]:
    try:
        yield
    except (OSError, NotImplementedError) as error:
        reason = getattr(error, "strerror", None) or str(error) or "the file system refuses"
        raise InputError(f"Cannot write {name}: {reason.rstrip('.')}.") from error


def _create_like(target: Path, draft: Path) -> None:
    """Make `draft` with the owner and permissions of `target`, as far as we are allowed to."""
    if not target.exists():
        draft.touch(exist_ok=False)
        return
    previous = target.stat()
    draft.touch(stat.S_IRUSR | stat.S_IWUSR, exist_ok=False)
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(draft, -1, previous.st_gid)
            os.chown(draft, previous.st_uid, -1)
    with suppress(OSError):
        shutil.copystat(target, draft)  # With any access control list


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):  # Some mounts cannot.
            raise
    finally:
        os.close(descriptor)
