"""A container's limits, on made-up control groups."""

import math
import os

import pytest

from fastmine import _cgroups, _memory, _threads

V1 = "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n0::/\n"
V2 = "0::/pods/a:b/job\n"


@pytest.fixture
def container(tmp_path, monkeypatch):
    def make(memberships, files):
        for name, text in {"memberships": memberships, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n".replace("\n\n", "\n"))

    monkeypatch.setattr(_cgroups, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(_cgroups, "MOUNT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("FASTMINE_NUM_THREADS", raising=False)
    _threads._threads_in_quota.cache_clear()
    yield make
    _threads._threads_in_quota.cache_clear()


@pytest.mark.parametrize(
    ("memberships", "files", "n_threads"),
    [
        (V2, {}, 64),
        (V2, {"cpu.max": "max 100000"}, 64),
        (V2, {"cpu.max": "250000 100000"}, 3),
        (V2, {"cpu.max": "10000 100000"}, 1),
        (V2, {"cpu.max": "9000000 100000"}, 64),
        (V2, {"pods/cpu.max": "200000 50000", "pods/a:b/job/cpu.max": "800000 100000"}, 4),
        (V1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 64),
        (V1, {"cpu/cpu.cfs_quota_us": 200000, "cpu/cpu.cfs_period_us": 100000}, 2),
        (
            V1,
            {"cpu/docker/abc/cpu.cfs_quota_us": 500, "cpu/docker/abc/cpu.cfs_period_us": 100},
            5,
        ),
    ],
)
def test_threads_follow_the_quota(container, memberships, files, n_threads):
    container(memberships, files)
    assert _threads.thread_count() == n_threads
    assert _threads.thread_count(7) == 7


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        (
            V2,
            {
                "pods/a:b/job/memory.max": "max",
                "pods/a:b/job/memory.current": 100,
                "pods/memory.max": 1000,
                "pods/memory.current": 900,
                "pods/memory.stat": "anon 600\ninactive_file 200\nactive_file 100",
            },
        ),
        (
            V1,
            {
                "memory/memory.limit_in_bytes": 1000,
                "memory/memory.usage_in_bytes": 900,
                "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 300",
            },
        ),
    ],
)
def test_free_memory_is_the_limit_less_what_cannot_give_way(
    container, monkeypatch, memberships, files
):
    container(memberships, files)
    monkeypatch.setenv("FASTMINE_MAX_MEMORY", "1GB")
    assert _memory.free_memory() == 400


def test_without_control_groups_there_is_no_limit(container):
    assert _cgroups.cpu_quota() == _cgroups.memory_left() == math.inf
