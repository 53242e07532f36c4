"""Writing a file so that it is either whole or as it was."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastmine.errors import InputError

FilePath = str | os.PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Give a temporary path beside `path`, and rename it over `path` if the block succeeds."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    draft = target.with_name(f".{target.name[:60]}.{os.urandom(4).hex()}.part")
    try:
        previous = target.stat() if target.exists() else None
        if previous and not stat.S_ISREG(previous.st_mode):
            raise InputError(f"Cannot write {path}: it is not a regular file.")
        draft.touch(exist_ok=False)
        try:
            if previous:  # A private file must not become readable by being rewritten.
                draft.chmod(stat.S_IMODE(previous.st_mode))
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
