"""The log of what was read, found and written."""

import logging
from time import perf_counter


class Step:
    """Some work that starts now, for the logger `fastmine.<topic>`."""

    def __init__(self, topic: str) -> None:
        self._log, self._started = logging.getLogger(f"fastmine.{topic}"), perf_counter()

    def done(self, message: str, *values: object) -> None:
        """Log `message % values` at INFO, with the time taken."""
        self._log.info(f"{message} in %.3f s", *values, perf_counter() - self._started)
