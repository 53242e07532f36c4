"""The constants that the search's kernels and their callers share."""

from typing import Any

import numpy as np

ALL, CLOSED, MAXIMAL = range(3)

# Why a kernel returned.
DONE, PAUSED, NEEDS_ROOM, PAGE_FULL, RUNNING = range(5)

LANES = 16  # 32-bit items are moved this many at a time, so their buffers have as much slack.
NO_SLOT = np.int32(2**31 - 1)  # Sorts after every slot, and ends a row.
# From position `2 * LANES - n`, a vector that turns all lanes but the first `n` into NO_SLOT.
BEYOND = np.repeat(np.array([0, NO_SLOT], np.int32), 2 * LANES)
NO_ROOM = -1  # In place of a size: see `Needs`.

signed: Any = np.int64  # In Numba, `int` leaves the width and the sign of an integer as they are.
