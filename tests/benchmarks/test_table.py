from benchmarks.table import Table
from benchmarks.timing import Timing, race, take_turns


def test_a_table_is_markdown_with_a_geometric_mean():
    rows = [{"case": "a", "n": 12345, "ratio": 2.0}, {"case": "b", "ratio": 800.0}, {"case": "c"}]
    assert str(Table("Title", rows)).splitlines() == [
        "Title",
        "",
        "| case           |      n | ratio |",
        "| -------------- | -----: | ----: |",
        "| a              | 12,345 | 2.00x |",
        "| b              |        |  800x |",
        "| c              |        |       |",
        "| geometric mean |        | 40.0x |",
    ]


def test_trials_alternate_until_their_budget_is_spent():
    turns, times = [], {"quick": iter([0.3, 0.1, 0.2]), "slow": iter([5.0])}

    def trial(name):
        return lambda: turns.append(name) or Timing(next(times[name]))

    best = take_turns({name: trial(name) for name in times}, rounds=3, budget=1)
    assert turns == ["quick", "slow", "quick", "quick"]
    assert best == {"quick": Timing(0.1), "slow": Timing(5.0)}


def test_a_race_keeps_each_answer():
    assert race({"a": lambda: [1, 2]}, sum, rounds=1)["a"].answer == 3
