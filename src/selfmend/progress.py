"""Progress bars, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

_SPEED_WINDOW_SECONDS = 300  # replies finish in bursts


@contextmanager
def track(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. The total is None where it is not known in advance."""
    columns = (
        description,
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(
        *columns,
        console=Console(stderr=True),
        refresh_per_second=2,
        speed_estimate_period=_SPEED_WINDOW_SECONDS,
        disable=total == 0,
    ) as progress:
        yield partial(progress.advance, progress.add_task(description, total=total))
