import subprocess
import sys

import pytest

import fastmine as fm
from fastmine._memory import check_memory, free_memory, needing, size_text


@pytest.mark.parametrize(
    ("text", "n_bytes"),
    [
        ("4MB", 4e6),
        ("1.5 kb", 1500),
        ("2MiB", 2 << 20),
        ("3Ki", 3072),
        (".01G", 1e7),
        ("1e3", 1000),
    ],
)
def test_the_limit_is_a_size(monkeypatch, text, n_bytes):
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", text)
    assert free_memory() == n_bytes


@pytest.mark.parametrize("text", ["lots", "0", "-1GB", "4 GB free", "50%"])
def test_another_limit_is_refused(monkeypatch, text):
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", text)
    with pytest.raises(fm.InputError, match="FASTMINE_MAX_MEMORY must be a size"):
        check_memory(1, "This", "")


def test_a_refusal_has_the_size_and_the_way_out(monkeypatch):
    with pytest.raises(fm.TooManyResults, match=r"^This needs about 1 PB .* is free\. Do less\.$"):
        check_memory(1e15, "This", "Do less.")
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "2KB")
    check_memory(2000, "This", "Do less.")
    with pytest.raises(fm.TooManyResults, match=r"over 2\.5 KB .*FASTMINE_MAX_MEMORY allows 2 KB"):
        check_memory(1000, "This", "Do less.", held=1500)


def test_an_allocation_that_fails_gets_the_same_advice():
    with (
        pytest.raises(fm.TooManyResults, match=r"^This needs .* 1 MB .* Do less\.$"),
        needing(1e6, "This", "Do less."),
    ):
        raise MemoryError


def test_a_small_job_asks_nothing_about_memory(monkeypatch):
    monkeypatch.setattr("fastmine._memory._stated_limit", pytest.fail)
    rules = fm.association_rules([["tea", "jam"], ["tea"]], min_count=1, min_confidence=0.9)
    assert len(rules.sort().head(1).to_arrow()) == 1


def test_sizes_have_three_digits():
    assert list(map(size_text, [0, 999, 999_999, 4.256e9, 2e19])) == [
        *("0 B", "999 B", "1 MB", "4.26 GB", "20,000 PB")
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces this limit")
def test_a_limit_on_address_space_counts():
    script = """
import mmap, resource
from fastmine._memory import free_memory
resource.setrlimit(resource.RLIMIT_AS, (500_000_000, 500_000_000))
before, block = free_memory(), b'x' * 100_000_000
idle = mmap.mmap(-1, 200_000_000, mmap.MAP_PRIVATE)
assert 99e6 < before - free_memory() < 105e6 < before < 500e6
"""
    subprocess.run([sys.executable, "-c", script], check=True)
