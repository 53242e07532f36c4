"""Running miners on one task, each in its own process, and comparing their answers."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from math import inf

import psutil

from fastmine.bench.answers import Answer
from fastmine.bench.inputs import CodedBaskets
from fastmine.bench.miners import Contender, Task
from fastmine.bench.trial import Run, Trial
from fastmine.bench.worker import GuardedProcess, Stopped

_CUT_OFF_SLACK = 0.05  # Seconds. A short first run is mostly noise.


@dataclass(frozen=True)
class RunLimits:
    max_seconds: float = 60.0  # For each step of each miner.
    max_mb: float = field(default_factory=lambda: psutil.virtual_memory().available / 2e6)
    repeats: int = 5
    budget: float = 1.0  # A miner is not run again once its repeats have taken this many seconds.
    cut_off: float = inf  # A peer is stopped at this multiple of the fastest peer's time.
    n_threads: int | None = None
    start_method: str = "spawn"


@dataclass(eq=False)
class Outcome:
    """What became of a miner: its best run and its answer, or why it stopped."""

    miner: Contender
    load_seconds: float = 0.0
    run: Run | None = None
    late_output_seconds: float = 0.0
    answer: Answer | None = None
    stopped: Stopped | None = None
    # Memory is that of the first run. Later ones reuse what the allocator kept.
    peak_bytes: int = 0
    added_bytes: int = 0
    seconds_of_repeats: float = 0.0

    @property
    def seconds(self) -> float:
        return self.run.seconds if self.run else inf

    def start(
        self, process: GuardedProcess, baskets: CodedBaskets, limits: RunLimits, cut_off: float
    ) -> None:
        call = partial(process.call, seconds=limits.max_seconds)
        try:
            process.call("warm_up")
            self.load_seconds = call("load", baskets)
            self.run = run = call("run", True, cut_off=cut_off)
            self.peak_bytes, self.added_bytes = run.peak_bytes, run.added_bytes
            self.answer, self.late_output_seconds = call("check")
        except Stopped as reason:
            self.stopped = reason

    def repeat(self, process: GuardedProcess, limits: RunLimits) -> None:
        try:
            if self.seconds_of_repeats < limits.budget:
                run = process.call("run", seconds=limits.max_seconds)
                self.seconds_of_repeats += run.seconds
                self.run = run if run.seconds < self.seconds else self.run
        except Stopped:  # Its first run stands.
            self.seconds_of_repeats = inf

    def agrees_with(self, other: "Outcome") -> bool:
        ours, theirs = self.answer, other.answer
        if ours and theirs and (self.miner.omits_universal or other.miner.omits_universal):
            return ours.checksum_below_total == theirs.checksum_below_total
        return ours == theirs


def compare(
    baskets: CodedBaskets, task: Task, miners: Iterable[Contender], limits: RunLimits
) -> list[Outcome]:
    """Run and check each miner once, and then let those in contention take turns."""
    outcomes = [Outcome(miner) for miner in miners]
    running: dict[Outcome, GuardedProcess] = {}
    with ExitStack() as stack:
        for outcome in outcomes:
            trial = Trial(outcome.miner, task, limits.n_threads)
            running[outcome] = GuardedProcess(trial, limits.max_mb, limits.start_method)
            stack.callback(running[outcome].close)
            outcome.start(running[outcome], baskets, limits, _cut_off(outcome, outcomes, limits))
            for beaten in [one for one in running if not _contends(one, outcomes, limits)]:
                running.pop(beaten).close()
        for _ in range(limits.repeats - 1):
            for outcome, process in running.items():
                outcome.repeat(process, limits)
    return outcomes


def dissenters(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Those whose answer is not that of the first to have one."""
    answered = [outcome for outcome in outcomes if outcome.answer]
    return [outcome for outcome in answered if not outcome.agrees_with(answered[0])]


def _peer_record(outcomes: list[Outcome]) -> float:
    return min((one.seconds for one in outcomes if one.miner.is_peer and one.answer), default=inf)


def _cut_off(outcome: Outcome, outcomes: list[Outcome], limits: RunLimits) -> float:
    if not outcome.miner.is_peer:
        return inf
    return limits.cut_off * _peer_record(outcomes) + _CUT_OFF_SLACK


def _contends(outcome: Outcome, outcomes: list[Outcome], limits: RunLimits) -> bool:
    """Whether to run it again: fastmine, a peer that may be the fastest, or one that is quick."""
    if outcome.stopped or not outcome.run:
        return False
    # Touching new memory can make a first run ten times as slow as the later ones.
    hope = outcome.seconds - outcome.run.system_seconds
    is_quick = hope <= min(limits.budget, _cut_off(outcome, outcomes, limits))
    return not outcome.miner.is_peer or hope <= _peer_record(outcomes) or is_quick
