"""The public functions, one for each command. docs/reference.md describes their arguments.

Each raises SelfmendError for bad input.
"""

import asyncio
from collections.abc import Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from selfmend.audit.cost import Prices, Purse
from selfmend.audit.marking import Marker
from selfmend.errors import SelfmendError
from selfmend.records.recipes import find_recipe
from selfmend.runs.folder import RunFolder
from selfmend.stats import Estimate
from selfmend.trace import strip
from selfmend.workflows.audit import forecast_audit, run_audit
from selfmend.workflows.compare import compare_runs
from selfmend.workflows.forecast_report import forecast_result
from selfmend.workflows.grade_rows import grade_rows
from selfmend.workflows.opening import Access, prepare_for_torch
from selfmend.workflows.result import Result, publish
from selfmend.workflows.settings import AuditSettings, MendSettings

__all__ = ["Estimate", "Result", "SelfmendError", "audit", "compare", "grade", "mend", "report", "strip"]

_DEFAULT_TRAIN_TOKENS = 55_000
_Value = TypeVar("_Value")


def mend(
    model: str | Path,
    *,
    task: str | None = None,
    data: str | Path | None = None,
    eval_data: str | Path | None = None,
    eval_split: str | None = None,
    out: str | Path | None = None,
    recipe: str = "checked",
    rate: float | None = None,
    train_tokens: int | None = None,
    epochs: int | None = None,
    rank: int | None = None,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    limit: int | None = None,
    seed: int = 0,
    max_tokens: int | None = None,
    system_prompt: str | None = None,
    split: str | None = None,
    question_column: str | None = None,
    answer_column: str | None = None,
    kind: str | None = None,
    device: str | None = None,
    dtype: str | None = None,
) -> Result:
    """Teach a local model to catch its mistakes, and measure it beside a plainly trained control."""
    default_rate = find_recipe(recipe).default_rate
    rate = default_rate if rate is None else rate
    if train_tokens is not None and epochs is not None:
        raise SelfmendError("Give either --train-tokens or --epochs.")
    if train_tokens is None and epochs is None:
        train_tokens = _DEFAULT_TRAIN_TOKENS
    settings = MendSettings.given(locals())
    prepare_for_torch()
    from selfmend.workflows.mend import run_mend

    return _wait_for(run_mend(settings, out, device, dtype))


def audit(
    model: str | Path,
    *,
    task: str | None = None,
    data: str | Path | None = None,
    out: str | Path | None = None,
    probes: Sequence[str] | None = None,
    markers: Sequence[str] | None = None,
    openers: Sequence[str] | None = None,
    rounds: int = 1,
    repeat_question: bool = False,
    run_code: bool = False,
    limit: int | None = None,
    seed: int = 0,
    max_tokens: int | None = None,
    system_prompt: str | None = None,
    thinking: bool | None = None,
    split: str | None = None,
    question_column: str | None = None,
    answer_column: str | None = None,
    kind: str | None = None,
    base_url: str | None = None,
    template: str | None = None,
    concurrency: int = 8,
    timeout: float = 600,
    device: str | None = None,
    dtype: str | None = None,
    input_price: float | None = None,
    output_price: float | None = None,
    max_cost: float | None = None,
    dry_run: bool = False,
) -> Result:
    """Measure whether a local or served model fixes errors, and whether it holds right answers."""
    settings = AuditSettings.given(locals())
    prices = Prices.given(input_price, output_price)
    if dry_run:
        return forecast_result(_wait_for(forecast_audit(settings)), prices)
    purse = None if max_cost is None else Purse.given(prices, max_cost)
    access = Access(base_url, template, concurrency, timeout, device, dtype)
    return _wait_for(run_audit(settings, access, out, purse))


def report(run: str | Path, *, run_code: bool = False) -> Result:
    """Grade a run again and rebuild its summary and page, without the model."""
    return publish(RunFolder.read(Path(run)), Marker(run_code))


def compare(
    first: str | Path, second: str | Path, *, out: str | Path | None = None, run_code: bool = False
) -> Result:
    """Paired differences between two runs, and the problems that changed."""
    return compare_runs(Path(first), Path(second), Path(out) if out else None, Marker(run_code))


def grade(file: str | Path, *, kind: str | None = None) -> list[dict[str, Any]]:
    """The file's rows, each with `correct`, `no_answer` and `extracted`."""
    return grade_rows(file, kind)


def _wait_for(work: Coroutine[Any, Any, _Value]) -> _Value:
    """In a thread of its own where a loop is already running, as in a notebook."""
    running: list[asyncio.Task[Any]] = []

    async def cancellable() -> _Value:
        running.append(asyncio.ensure_future(work))
        result: _Value = await running[0]
        return result

    try:
        asyncio.get_running_loop()
        loop_is_running = True
    except RuntimeError:
        loop_is_running = False
    if not loop_is_running:
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(asyncio.run, cancellable()).result()
        except KeyboardInterrupt:
            for task in running:
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise
