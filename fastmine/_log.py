"""The log of what was read, found and written."""

import logging
from functools import cache
from time import perf_counter

_logger = cache(logging.getLogger)


class Step:
    """Some work that starts now, for the logger `fastmine.<topic>`."""

    def __init__(self, topic: str) -> None:
        self._log, self._started = _logger(f"fastmine.{topic}"), perf_counter()

    def done(self, message: str, *values: object) -> None:
        """Log `message % values` at INFO, with the time taken."""
        if self._log.isEnabledFor(logging.INFO):
            self._log.info(f"{message} in %.3f s", *values, perf_counter() - self._started)
