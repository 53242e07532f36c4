"""One miner on one task, as it runs inside a worker process."""

import gc
import os
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from fastmine.bench.answers import Answer, answer_of
from fastmine.bench.inputs import CodedBaskets
from fastmine.bench.machine import peak_bytes, reset_peak
from fastmine.bench.miners import Contender, Task

_PRACTICE = CodedBaskets(np.array([0, 2, 4, 5]), np.array([0, 1, 0, 1, 2], np.int32), 3)


@dataclass(frozen=True)
class Run:
    """A run to the point where every row exists. Only a lazy miner needs its output for that."""

    mine_seconds: float
    output_seconds: float
    system_seconds: float
    peak_bytes: int
    added_bytes: int  # How far the peak is above what the process held with only its input.

    @property
    def seconds(self) -> float:
        return self.mine_seconds + self.output_seconds


class Trial:
    def __init__(self, miner: Contender, task: Task, n_threads: int | None) -> None:
        self._miner, self._task, self._n_threads = miner, task, n_threads
        self._result: Any = None

    def warm_up(self) -> None:
        """Get imports and the loading of kernels out of the way."""
        if self._n_threads:
            os.environ["RAYON_NUM_THREADS"] = str(self._n_threads)  # rusket's only thread option
        task = Task(2, self._task.kind, self._task.min_confidence, self._task.every_split)
        result = self._miner.mine(self._miner.load(_PRACTICE, task), task)
        list(self._miner.output(result, task, len(_PRACTICE)))

    def load(self, baskets: CodedBaskets) -> float:
        """The seconds that it took to put the baskets in the miner's form."""
        gc.disable()
        start = perf_counter()
        self._data, self._n_baskets = self._miner.load(baskets, self._task), len(baskets)
        seconds = perf_counter() - start
        gc.freeze()  # No miner pays for collections that walk its input.
        gc.enable()
        return seconds

    def run(self, keeps_result: bool = False) -> Run:
        gc.collect()
        before, system_before = reset_peak(), os.times().system
        start = perf_counter()
        self._result = self._miner.mine(self._data, self._task)
        mined = finished = perf_counter()
        if self._miner.is_lazy:
            self._result = self._output()
            finished = perf_counter()
        system, peak = os.times().system - system_before, peak_bytes()
        self._result = self._result if keeps_result else None
        return Run(mined - start, finished - mined, system, peak, peak - before)

    def check(self) -> tuple[Answer, float]:
        """The last run's answer, and the seconds of output that the run did not count."""
        start = perf_counter()
        batches = self._result if self._miner.is_lazy else self._output()
        seconds = 0.0 if self._miner.is_lazy else perf_counter() - start
        self._result = None
        return answer_of(batches, self._n_baskets), seconds

    def _output(self) -> Any:
        return self._miner.output(self._result, self._task, self._n_baskets)
