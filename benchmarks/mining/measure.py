"""What every mining table does: run miners on a case, check their answers, and make a row."""

import multiprocessing
import sys
from collections.abc import Sequence
from typing import Any

from fastmine._text import figure
from fastmine.bench.inputs import CodedBaskets
from fastmine.bench.miners import PEERS, Contender, Task
from fastmine.bench.runner import Outcome, RunLimits, compare, dissenters
from fastmine.bench.worker import OverLimit, OverTime

COMPILED_PEERS = [peer for peer in PEERS if peer.library in ("pyfim", "rusket")]
PYTHON_PEERS = [peer for peer in PEERS if peer not in COMPILED_PEERS]

_CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()
SETTINGS = RunLimits(
    max_seconds=15,
    repeats=7,
    budget=0.6,
    cut_off=1.5,
    start_method="forkserver" if _CAN_FORK else "spawn",
)

if _CAN_FORK:  # Importing once, in the process that the workers fork from, saves most of the time.
    multiprocessing.set_forkserver_preload(["benchmarks.mining.preload"])


class WrongAnswer(Exception):
    pass


def able(miners: Sequence[Contender], task: Task) -> list[Contender]:
    return [miner for miner in miners if miner.is_installed and miner.can_find(task.goal)]


def measure(
    baskets: CodedBaskets, task: Task, miners: Sequence[Contender], settings: RunLimits = SETTINGS
) -> list[Outcome]:
    """The outcomes of the able miners. fastmine must finish, and all who finish must agree."""
    outcomes = compare(baskets, task, able(miners, task), settings)
    for outcome in outcomes:
        if outcome.stopped and not outcome.miner.is_peer:
            raise WrongAnswer(f"{outcome.miner.name} stopped on {task}: {outcome.stopped}")
        if outcome.stopped and not isinstance(outcome.stopped, OverLimit):
            print(f"{outcome.miner.name} failed: {outcome.stopped}", file=sys.stderr)
    if wrong := dissenters(outcomes):
        found = (f"{outcome.miner.name}: {outcome.answer}" for outcome in (outcomes[0], *wrong))
        raise WrongAnswer(f"The answers to {task} differ.\n" + "\n".join(found))
    return outcomes


def fastest_peer(outcomes: Sequence[Outcome]) -> Outcome | None:
    peers = [outcome for outcome in outcomes if outcome.miner.is_peer and outcome.answer]
    return min(peers, key=lambda peer: peer.seconds, default=None)


def ratio_row(name: str, task: Task, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """The first outcome against the fastest peer."""
    ours, peer = outcomes[0], fastest_peer(outcomes)
    row = {"case": name, "min count": task.min_count, "rows": ours.answer.rows, "ms": ms(ours)}
    if peer is None:
        if outcomes[1:] and all(isinstance(other.stopped, OverTime) for other in outcomes[1:]):
            bound = SETTINGS.max_seconds / ours.seconds  # As text, so that no mean includes it.
            return row | {"peer": str(outcomes[1].stopped), "ratio": f"over {figure(bound)}x"}
        return row | {"peer": "none finished"}
    return row | {
        "peer": peer.miner.name,
        "peer ms": ms(peer),
        "ratio": peer.seconds / ours.seconds,
    }


def ms(timed: Any) -> float:
    return 1000 * timed.seconds
