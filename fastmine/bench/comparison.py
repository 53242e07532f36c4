"""The report of `fastmine bench`: every miner at every threshold."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from fastmine.bench import machine
from fastmine.bench.inputs import CodedBaskets
from fastmine.bench.miners import Contender, Task
from fastmine.bench.runner import Outcome, RunLimits, compare, dissenters
from fastmine.bench.table import Table
from fastmine.bench.worker import OverLimit

FORMAT_VERSION = 1

_HEADINGS = {
    "miner": "miner",
    "rows": "rows",
    "read_seconds": "read ms",
    "mine_seconds": "mine ms",
    "output_seconds": "output ms",
    "relative_time": "relative",
    "peak_mb": "peak MB",
    "status": "answer",
}


class Comparison:
    """Grows by one task at a time. Give the easiest first: a miner past a limit is not retried."""

    def __init__(
        self,
        baskets: CodedBaskets,
        read_seconds: float,
        miners: Sequence[Contender],
        settings: RunLimits,
    ) -> None:
        self._baskets, self._read_seconds = baskets, read_seconds
        self._miners, self._settings = miners, settings
        self._over_limit: set[Contender] = set()
        self.hardware = machine.hardware()
        self.versions = machine.versions(miner.library for miner in miners)
        self.results: list[dict[str, Any]] = []

    @property
    def answers_agree(self) -> bool:
        return all(result["status"] != "DIFFERS" for result in self.results)

    def add(self, task: Task) -> Table:
        """Run the miners on `task`, and give their table."""
        running = [miner for miner in self._miners if miner not in self._over_limit]
        outcomes = compare(self._baskets, task, running, self._settings)
        self._over_limit |= {one.miner for one in outcomes if isinstance(one.stopped, OverLimit)}
        found = {outcome.miner: self._measured(outcome, outcomes) for outcome in outcomes}
        support = task.min_count / len(self._baskets)
        results = [
            {
                **asdict(task),
                "min_support": support,
                "miner": miner.name,
                **found.get(miner, {"status": "skipped"}),
            }
            for miner in self._miners
        ]
        self.results += results
        title = f"Minimum count {task.min_count:,} (support {support:.3g})"
        return Table(title, list(map(_shown, results)), ratios=())

    def _measured(self, outcome: Outcome, everyone: list[Outcome]) -> dict[str, Any]:
        if not (outcome.run and outcome.answer):
            return {"status": str(outcome.stopped)}
        is_alone = sum(other.answer is not None for other in everyone) == 1
        verdict = "DIFFERS" if outcome in dissenters(everyone) else "agrees"
        return {
            "status": "unchecked" if is_alone else verdict,
            "rows": outcome.answer.rows,
            "checksum": f"{outcome.answer.checksum:016x}",
            "read_seconds": self._read_seconds + outcome.load_seconds,
            "mine_seconds": outcome.run.mine_seconds,
            "output_seconds": outcome.run.output_seconds + outcome.late_output_seconds,
            "seconds": outcome.seconds,
            "relative_time": outcome.seconds / min(other.seconds for other in everyone),
            "peak_mb": outcome.peak_bytes / 1e6,
        }

    def to_dict(self) -> dict[str, Any]:
        baskets, settings = self._baskets, self._settings
        return {
            "format_version": FORMAT_VERSION,
            "hardware": self.hardware,
            "versions": self.versions,
            "data": {
                "baskets": len(baskets),
                "items": baskets.n_items,
                "entries": len(baskets.items),
            },
            "limits": {
                "seconds": settings.max_seconds,
                "mb": settings.max_bytes / 1e6,
                "threads": settings.n_threads,
            },
            "answers_agree": self.answers_agree,
            "results": self.results,
        }


def _shown(result: dict[str, Any]) -> dict[str, Any]:
    in_ms = {key: 1000 * value for key, value in result.items() if key.endswith("_seconds")}
    return {heading: in_ms.get(key, result.get(key)) for key, heading in _HEADINGS.items()}
