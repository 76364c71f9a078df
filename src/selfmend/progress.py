"""Progress, on standard error: a bar in a terminal, and a line now and then in a log or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

_SPEED_WINDOW_SECONDS = 300  # replies finish in bursts
_FIRST_LINE_SECONDS, _SECONDS_BETWEEN_LINES = 5, 30


def tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@contextmanager
def track(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the count. The total is None where it is not known in advance."""
    console = Console(stderr=True, force_jupyter=False)  # a notebook's bar would need ipywidgets
    if not console.is_interactive:
        yield _Lines(description, total).advance
        return
    columns = (
        description,
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(
        *columns,
        console=console,
        refresh_per_second=2,
        speed_estimate_period=_SPEED_WINDOW_SECONDS,
        disable=total == 0,
    ) as progress:
        yield partial(progress.advance, progress.add_task(description, total=total))


class _Lines:
    def __init__(self, description: str, total: int | None) -> None:
        self._description = description
        self._total = total
        self._done = 0
        self._due = 0.0
        self._first: tuple[float, int] | None = None

    def advance(self, count: int) -> None:
        self._done += count
        now = monotonic()
        # The pace is taken from here, so that loading a model and what a resume skips do not count.
        since, before = self._first = self._first or (now, self._done)
        if now < max(self._due, since + _FIRST_LINE_SECONDS) or self._done == before:
            return
        self._due = now + _SECONDS_BETWEEN_LINES
        line = f"{self._description}: {self._done:,}"
        if self._total:
            left = max(0, self._total - self._done) * (now - since) / (self._done - before)
            line += f" of {self._total:,}, about {timedelta(seconds=round(left))} left"
        tell(line)
