"""Finding the file system that a path or a URI belongs to."""

import os
import re
from typing import Any
from urllib.parse import unquote

from fastmine.errors import InputError

_SCHEME = re.compile(r"([a-z][a-z0-9+]+)://", re.IGNORECASE)  # One letter would be a drive.
_KNOWN_TO_ARROW = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs")


def resolve(path: str | os.PathLike[str], filesystem: Any = None) -> tuple[Any, str]:
    """The PyArrow file system of a path or a URI, and the path within it.

    `filesystem` is PyArrow's, fsspec's or None. The local disk comes back as None, however it was
    spelt, and its path is then one for `open`. Wildcards are left as they are.
    """
    path = os.fsdecode(path)
    scheme = match[1].lower() if (match := _SCHEME.match(path)) else None
    if filesystem is None and scheme is None:
        return None, os.path.expanduser(path)
    if scheme == "file":
        return resolve(_path_of_file_uri(path), filesystem)
    from pyarrow import fs

    if filesystem is None:
        try:
            filesystem, path = _from_uri(path, scheme)
        except Exception as error:  # Each of fsspec's file systems fails in its own way.
            raise InputError(f"Cannot open the {scheme}:// address: {error}") from error
    elif scheme and isinstance(filesystem, fs.FileSystem):
        path = path.partition("://")[2]
    if not isinstance(filesystem, fs.FileSystem):
        filesystem, path = _from_fsspec(filesystem, path)
    while isinstance(filesystem, fs.SubTreeFileSystem):
        filesystem, path = filesystem.base_fs, filesystem.base_path + path
    return None if isinstance(filesystem, fs.LocalFileSystem) else filesystem, path


def _path_of_file_uri(uri: str) -> str:
    path = unquote(uri.partition("://")[2]).removeprefix("localhost")
    if not path.startswith("/"):
        raise InputError(f"{uri} names a host. For a local file, write file:/// and its full path.")
    return re.sub(r"^/(?=[A-Za-z]:/)", "", path)


def _from_uri(uri: str, scheme: str | None) -> tuple[Any, str]:
    if scheme in _KNOWN_TO_ARROW:
        from pyarrow.fs import FileSystem

        return FileSystem.from_uri(uri)
    from fsspec.core import url_to_fs

    return url_to_fs(uri)


def _from_fsspec(filesystem: Any, path: str) -> tuple[Any, str]:
    from fsspec import AbstractFileSystem
    from fsspec.implementations.local import LocalFileSystem
    from pyarrow import fs

    if not isinstance(filesystem, AbstractFileSystem):
        raise InputError(f"filesystem must be PyArrow's or fsspec's, not {filesystem!r:.80}.")
    path = filesystem._strip_protocol(path)  # The spelling that its listings use.
    if isinstance(filesystem, LocalFileSystem):
        return fs.LocalFileSystem(), path
    return fs.PyFileSystem(fs.FSSpecHandler(filesystem)), path
