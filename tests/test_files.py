import pytest

from fastmine._files import replacing
from fastmine.errors import InputError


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
