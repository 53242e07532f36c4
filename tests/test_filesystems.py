import fsspec
import pytest
from pyarrow import fs

import fastmine as fm
from fastmine._filesystems import resolve


def test_every_spelling_of_the_local_disk_is_a_plain_path(tmp_path):
    path = tmp_path / "day 1#?.csv"
    for spelling in [
        (path, None),
        (path.as_uri(), None),
        (path.as_uri().replace("file://", "FILE://localhost"), None),
        (path, fs.LocalFileSystem()),
        (path.as_uri(), fsspec.filesystem("file")),
        (path.name, fs.SubTreeFileSystem(str(tmp_path), fs.LocalFileSystem())),
    ]:
        assert resolve(*spelling) == (None, str(path))


@pytest.mark.parametrize("source", ["shop/a.csv", "shop", "/shop/*.csv", "memory://shop/*"])
def test_an_fsspec_file_system(source):
    memory = fsspec.filesystem("memory")
    memory.pipe("shop/a.csv", b"tea,jam\ntea\n")
    try:
        assert fm.read_transactions(source, filesystem=memory).n_entries == 3
        assert fm.read_transactions("memory://shop").n_entries == 3
    finally:
        memory.rm("shop", recursive=True)


@pytest.mark.parametrize(
    ("path", "filesystem", "message"),
    [
        ("nowhere://a.csv", None, "Cannot open the nowhere:// address"),
        ("file://a.csv", None, "names a host"),
        ("a.csv", "s3", "PyArrow's or fsspec's"),
    ],
)
def test_mistakes_are_named(path, filesystem, message):
    with pytest.raises(fm.InputError, match=message):
        resolve(path, filesystem)
