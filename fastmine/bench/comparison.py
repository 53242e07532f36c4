"""The results of `fastmine bench`: every miner at every threshold."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from fastmine.bench import machine
from fastmine.bench.inputs import CodedBaskets
from fastmine.bench.miners import Contender, Task
from fastmine.bench.runner import Outcome, RunLimits, compare, dissenters
from fastmine.bench.worker import OverLimit

FORMAT_VERSION = 1


@dataclass
class Comparison:
    """Grows by one task at a time. Give the easiest first: a miner past a limit is not retried."""

    baskets: CodedBaskets
    read_seconds: float
    miners: Sequence[Contender]
    limits: RunLimits
    results: list[dict[str, Any]] = field(default_factory=list)
    over_limit: set[Contender] = field(default_factory=set)

    @property
    def answers_agree(self) -> bool:
        return all(result["status"] != "DIFFERS" for result in self.results)

    def add(self, task: Task) -> list[dict[str, Any]]:
        """Run the miners on `task`, and give a result for each."""
        running = [miner for miner in self.miners if miner not in self.over_limit]
        outcomes = compare(self.baskets, task, running, self.limits)
        self.over_limit |= {one.miner for one in outcomes if isinstance(one.stopped, OverLimit)}
        found = {outcome.miner: self._measured(outcome, outcomes) for outcome in outcomes}
        support = task.min_count / len(self.baskets)
        results = [
            {
                **asdict(task),
                "min_support": support,
                "miner": miner.name,
                **found.get(miner, {"status": "skipped"}),
            }
            for miner in self.miners
        ]
        self.results += results
        return results

    def _measured(self, outcome: Outcome, everyone: list[Outcome]) -> dict[str, Any]:
        if not (outcome.run and outcome.answer):
            return {"status": str(outcome.stopped)}
        is_alone = sum(other.answer is not None for other in everyone) == 1
        verdict = "DIFFERS" if outcome in dissenters(everyone) else "agrees"
        return {
            "status": "unchecked" if is_alone else verdict,
            "rows": outcome.answer.rows,
            "checksum": f"{outcome.answer.checksum:016x}",
            "read_seconds": self.read_seconds + outcome.load_seconds,
            "mine_seconds": outcome.run.mine_seconds,
            "output_seconds": outcome.run.output_seconds + outcome.late_output_seconds,
            "seconds": outcome.seconds,
            "relative_time": outcome.seconds / min(other.seconds for other in everyone),
            "peak_mb": outcome.peak_bytes / 1e6,
        }

    def to_dict(self) -> dict[str, Any]:
        baskets, limits = self.baskets, self.limits
        return {
            "format_version": FORMAT_VERSION,
            **machine.facts(miner.library for miner in self.miners),
            "data": {
                "baskets": len(baskets),
                "items": baskets.n_items,
                "entries": len(baskets.items),
            },
            "limits": {
                "seconds": limits.max_seconds,
                "mb": limits.max_mb,
                "threads": limits.n_threads,
            },
            "answers_agree": self.answers_agree,
            "results": self.results,
        }
