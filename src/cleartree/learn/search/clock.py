"""The one time limit of a search. While it is not reached, the clock decides nothing."""

import time
from collections.abc import Callable

from cleartree._support.runtime import announce

DEFAULT_SECONDS = 60.0


class OutOfTime(Exception):
    """A step would not end within the limit, so it is not begun."""


class Clock:
    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds or DEFAULT_SECONDS
        self.late = False  # Whether time ran out in any step.
        self.reserve = 0.0  # The seconds that a search needs to wind up once it is told to stop.
        self._started = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def reached(self) -> str:
        return f"The search reached its time limit of {self.seconds:g} s"

    def seconds_until(self, share: float) -> float:
        return share * self.seconds - self.elapsed - self.reserve

    def check(self, share: float = 1.0) -> None:
        if self.seconds_until(share) < self.reserve:
            self.late = True
            raise OutOfTime

    def ticker(self, step: str) -> Callable[[], None]:
        announce(step)
        shown = int(self.elapsed)

        def tick() -> None:
            nonlocal shown
            if (now := int(self.elapsed)) > shown:
                shown = now
                announce(f"{step} ({now} s of at most {self.seconds:g})")

        return tick
