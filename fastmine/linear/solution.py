"""When a solver stops, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from fastmine._threads import Pool
from fastmine.linear.design.matrices import Floats
from fastmine.linear.information import Information
from fastmine.linear.moments import Moments
from fastmine.linear.objective import Penalty

SEPARABLE = (
    "The classes are separable, so without a penalty the coefficients grow without bound. "
    "Give C a finite value."
)


def out_of_iterations(max_iter: int) -> str:
    return f"The solver stopped short of the optimum after {max_iter:,} iterations. Raise max_iter."


class Stopping(NamedTuple):
    """None takes the solver's own default."""

    tol: float | None = None
    max_iter: int | None = None

    def or_else(self, tol: float, max_iter: int) -> tuple[float, int]:
        return tol if self.tol is None else self.tol, self.max_iter or max_iter


class Task(NamedTuple):
    """What is asked of a solver."""

    penalties: list[Penalty]  # Of one kind, the strongest first.
    fit_intercept: bool
    stopping: Stopping
    guesses: Sequence[Floats] = ()  # Coefficients near each optimum, if another fit has found any.

    def centred_at(self, centre: Floats, outputs: slice = slice(None)) -> "Task":
        """With the guesses for a design that has this centre, and for some of their outputs."""
        guesses = [Solution(guess[outputs].copy()).uncentred(-centre) for guess in self.guesses]
        return self._replace(guesses=[guess.coef for guess in guesses])


@dataclass
class Solution:
    coef: Floats
    losses: list[float] = field(default_factory=list)  # The objective after each iteration.
    converged: bool = True
    warning: str | None = None
    rank: int | None = None
    moments: Moments | None = None
    information: Callable[[], Information] | None = None  # Put off, as few fits ask.
    closed_form: "Callable[[Pool], Solution] | None" = None  # For those two, after iterations.

    def uncentred(self, centre: Floats) -> Self:
        """Turn the intercepts for a centred design into those for the data as given."""
        self.coef[:, -1] -= (self.coef[:, :-1] * centre).sum(axis=1)
        return self


def joined(solutions: list[Solution]) -> Solution:
    """The solutions for each target as one, whose objective is the sum of theirs."""
    if len(solutions) == 1:
        return solutions[0]
    length = max(len(each.losses) for each in solutions)
    losses = sum(np.pad(each.losses, (0, length - len(each.losses)), "edge") for each in solutions)
    warning = next((each.warning for each in solutions if each.warning), None)
    coef, converged = np.vstack([s.coef for s in solutions]), all(s.converged for s in solutions)
    return Solution(coef, np.asarray(losses).tolist(), converged, warning)


def joined_paths(paths: list[list[Solution]]) -> list[Solution]:
    """The same for each penalty, from a path for each target."""
    return [joined(list(solutions)) for solutions in zip(*paths, strict=True)]
