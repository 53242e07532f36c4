import json

import pytest

from fastmine.bench import miners
from tests.bench.fakes import Fake


@pytest.fixture
def bench(cli, tmp_path):
    (tmp_path / "baskets.csv").write_text("a,b,c\na,b\na,c,d\nb\n")
    return lambda options, status=0: cli(f"bench baskets.csv {options}", status=status)


def test_a_sweep_with_json_and_a_plot(bench, tmp_path):
    done = bench(
        "--min-count 1 --min-support 50% --only auto --only fastmine.apriori"
        " --json out.json --plot out.svg"
    )
    report = json.loads((tmp_path / "out.json").read_text())
    assert [
        (one["min_count"], one["miner"], one["rows"], one["status"]) for one in report["results"]
    ] == [
        (2, "fastmine.auto", 5, "agrees"),
        (2, "fastmine.apriori", 5, "agrees"),
        (1, "fastmine.auto", 11, "agrees"),
        (1, "fastmine.apriori", 11, "agrees"),
    ]
    measured = ("read_seconds", "mine_seconds", "output_seconds", "peak_mb")
    assert all(result[name] > 0 for result in report["results"] for name in measured)
    assert report["hardware"]["cpu"] in done.stdout
    assert report["versions"]["numba"] in done.stdout
    assert "fastmine.apriori" in (tmp_path / "out.svg").read_text()


def test_differing_answers_fail_the_command(bench, monkeypatch, tmp_path):
    monkeypatch.setattr(miners, "PEERS", (Fake("wrong"),))
    done = bench("--min-count 1 --min-confidence 0.5 --only auto --only fake --plot out.png", 1)
    assert "DIFFERS" in done.stdout
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "--min-support or --min-count"),
        ("--min-support 5", "at most 1"),
        ("--min-count 0", "at least 1"),
        ("--min-count 1 --only nothing", "fastmine.eclat"),
        ("--min-count 1 --every-split", "--min-confidence"),
        ("--min-count 1 --min-confidence nan", "--min-confidence"),
        ("--min-count 1 --min-confidence 0.5 --kind closed", "--kind"),
        ("--min-count 1 --json baskets.csv", ".json"),
        ("--min-count 1 --plot nowhere/out.png", "does not exist"),
        ("--min-count 1 --time-limit 0", "--time-limit"),
        ("--min-count 1 --n-threads 0", "--n-threads"),
    ],
)
def test_mistakes(bench, options, message):
    assert message in bench(options, status=2).stderr
