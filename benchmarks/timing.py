"""Best-of-several timing, with the contenders taking turns so that noise hits all alike."""

import gc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any


@dataclass(frozen=True)
class Timing:
    seconds: float
    answer: Any = None


def time_once(run: Callable[[], Any], answer: Callable[[Any], Any] | None = None) -> Timing:
    """Time `run()`. `answer` boils its result down, off the clock, so that it can be freed."""
    gc.collect()
    start = perf_counter()
    result = run()
    seconds = perf_counter() - start
    return Timing(seconds, answer(result) if answer else None)


def take_turns(
    trials: Mapping[str, Callable[[], Timing]], *, rounds: int = 7, budget: float = 1.0
) -> dict[str, Timing]:
    """Each trial's best run. One drops out once it has used `budget` seconds."""
    runs: dict[str, list[Timing]] = {name: [] for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            if not runs[name] or sum(run.seconds for run in runs[name]) < budget:
                runs[name].append(trial())
    return {name: min(runs[name], key=lambda run: run.seconds) for name in trials if runs[name]}


def race(
    contenders: Mapping[str, Callable[[], Any]],
    answer: Callable[[Any], Any] | None = None,
    *,
    rounds: int = 7,
    budget: float = 1.0,
) -> dict[str, Timing]:
    """`take_turns` for plain calls in this process.

    A call slower than `budget` runs only once, so warm up anything that compiles beforehand.
    """
    trials = {name: partial(time_once, run, answer) for name, run in contenders.items()}
    return take_turns(trials, rounds=rounds, budget=budget)
