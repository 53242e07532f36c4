"""Running miners on one task, each in its own process, and comparing their answers."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import inf

import psutil

from fastmine.bench.answers import Answer
from fastmine.bench.inputs import CodedBaskets
from fastmine.bench.miners import Contender, Task
from fastmine.bench.timing import Timing, take_turns
from fastmine.bench.trial import Run, Trial
from fastmine.bench.worker import GuardedProcess, Stopped

_CUT_OFF_SLACK = 0.05  # Seconds. A short first run is mostly noise.


@dataclass(frozen=True)
class RunLimits:
    max_seconds: float = 60.0  # For each step of each miner.
    max_bytes: float = field(default_factory=lambda: psutil.virtual_memory().available / 2)
    repeats: int = 5
    budget: float = 1.0  # A miner is not run again once its repeats have taken this many seconds.
    cut_off: float = inf  # A peer is stopped at this multiple of the fastest peer's time.
    n_threads: int | None = None
    start_method: str = "spawn"


@dataclass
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

    @property
    def seconds(self) -> float:
        return self.run.seconds if self.run else inf

    def agrees_with(self, other: "Outcome") -> bool:
        if (
            self.answer
            and other.answer
            and (self.miner.omits_universal or other.miner.omits_universal)
        ):
            return self.answer.checksum_below_total == other.answer.checksum_below_total
        return self.answer == other.answer


def compare(
    baskets: CodedBaskets, task: Task, miners: Iterable[Contender], settings: RunLimits
) -> list[Outcome]:
    """Run and check each miner once, and then let those in contention take turns."""
    outcomes = [Outcome(miner) for miner in miners]
    with ExitStack() as stack:
        running: list[_Entrant] = []
        for outcome in outcomes:
            entrant = _Entrant(outcome, task, settings)
            stack.callback(entrant.worker.close)
            entrant.start(baskets, _cut_off(outcome, outcomes, settings))
            running.append(entrant)
            if settings.cut_off < inf and _is_cold_leader(outcome, outcomes):
                entrant.repeat()  # Its true time cuts the others off sooner.
            for beaten in [
                one for one in running if not _contends(one.outcome, outcomes, settings)
            ]:
                beaten.worker.close()
                running.remove(beaten)
        trials = {str(place): entrant.repeat for place, entrant in enumerate(running)}
        take_turns(trials, rounds=settings.repeats - 1, budget=settings.budget)
    return outcomes


def dissenters(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Those whose answer is not that of the first to have one."""
    answered = [outcome for outcome in outcomes if outcome.answer]
    return [outcome for outcome in answered if not outcome.agrees_with(answered[0])]


def _peer_record(outcomes: list[Outcome]) -> float:
    return min((one.seconds for one in outcomes if one.miner.is_peer and one.answer), default=inf)


def _is_cold_leader(outcome: Outcome, outcomes: list[Outcome]) -> bool:
    is_cold = outcome.run is not None and outcome.run.system_seconds > outcome.seconds / 2
    return is_cold and outcome.miner.is_peer and outcome.seconds == _peer_record(outcomes)


def _cut_off(outcome: Outcome, outcomes: list[Outcome], settings: RunLimits) -> float:
    if not outcome.miner.is_peer:
        return inf
    return settings.cut_off * _peer_record(outcomes) + _CUT_OFF_SLACK


def _contends(outcome: Outcome, outcomes: list[Outcome], settings: RunLimits) -> bool:
    """Whether to run it again: fastmine, a peer that may be the fastest, or one that is quick."""
    if outcome.stopped or not outcome.run:
        return False
    # Touching new memory can make a first run ten times as slow as the later ones.
    hope = outcome.seconds - outcome.run.system_seconds
    is_quick = hope <= min(settings.budget, _cut_off(outcome, outcomes, settings))
    return not outcome.miner.is_peer or hope <= _peer_record(outcomes) or is_quick


class _Entrant:
    """A miner's process, and its outcome so far."""

    def __init__(self, outcome: Outcome, task: Task, settings: RunLimits) -> None:
        trial = Trial(outcome.miner, task, settings.n_threads)
        self.worker = GuardedProcess(
            trial, max_bytes=settings.max_bytes, start_method=settings.start_method
        )
        self.outcome = outcome
        self._max_seconds = settings.max_seconds

    def start(self, baskets: CodedBaskets, cut_off: float) -> None:
        outcome, call = self.outcome, self.worker.call
        try:
            call("warm_up")
            outcome.load_seconds = call("load", baskets, seconds=self._max_seconds)
            outcome.run = run = call("run", seconds=self._max_seconds, cut_off=cut_off)
            outcome.peak_bytes, outcome.added_bytes = run.peak_bytes, run.added_bytes
            outcome.answer, outcome.late_output_seconds = call("check", seconds=self._max_seconds)
        except Stopped as reason:
            outcome.stopped = reason

    def repeat(self) -> Timing:
        try:
            run = self.worker.call("rerun", seconds=self._max_seconds)
        except Stopped:
            return Timing(inf)  # Its first run stands.
        if run.seconds < self.outcome.seconds:
            self.outcome.run = run
        return Timing(run.seconds)
