import pytest

import fastmine as fm


@pytest.fixture
def save(tmp_path):
    """Write text or bytes under the test's folder, and give the path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    """The baskets of a file with this content, as sorted lists."""

    def read(content, name="data.csv", **options):
        return fm.read_transactions(save(content, name), **options).to_arrow().to_pylist()

    return read


@pytest.fixture(params=[7, 1 << 20], ids=["tiny blocks", "one block"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr("fastmine.io.text.BLOCK_BYTES", request.param)
