"""Ask an exported model a sample of its run's own evaluation, in the program that it was exported for."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from selfmend.errors import SelfmendError
from selfmend.export.config import ExportSettings
from selfmend.export.servers import MODEL_NAME, Room, llama_server, ollama_server
from selfmend.export.survival import EXPORTED, Evaluation, check_report
from selfmend.mend.anchored.arms import MENDED
from selfmend.models.opening import Access, open_model
from selfmend.models.protocol import Model
from selfmend.report.content import Report
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.result import Result, publish
from selfmend.runs.runner import evaluate
from selfmend.stats import Estimate
from selfmend.tasks.problem import Problem
from selfmend.waiting import wait_for

_REQUESTS_AT_ONCE = 8
_LONGER_REPLIES = 3  # of the longest that is allowed: room for a conversation that runs longer than it did
_SERVERS = {"gguf": ("llama-server", "ollama"), "ollama": ("ollama", "llama-server")}


def with_check(settings: ExportSettings, run: RunFolder | None, written: Report) -> Result:
    """Add the check to the report of an export. That is whole by now, so a failed check is only reported."""
    try:
        folder, metrics, found = _check(settings, run)
    except SelfmendError as error:
        verdict = [*written.verdict, f"The exported model was not checked. {error}"]
        return Result(
            None, {"survived": Estimate(None, None, None, 0)}, True, replace(written, verdict=verdict)
        )
    verdict, notes = [*found.verdict, *written.verdict], [*written.notes, *found.notes]
    report = replace(found, verdict=verdict, notes=notes, next_command=written.next_command)
    return publish(folder, metrics, report)


def _check(settings: ExportSettings, run: RunFolder | None) -> tuple[RunFolder, dict[str, Estimate], Report]:
    if run is None or not settings.check:
        why = "That needs a finished `mend`" if settings.check else "--check is 0"
        raise SelfmendError(f"{why}. `selfmend audit` measures any model.")
    grader, out = Grader.from_settings(settings), settings.destination
    if not grader.referee and grader.for_run(run).store.adopted:
        raise SelfmendError("Its run was graded by a --grader or a --judge. Export again with the same one.")
    evaluation = Evaluation.of(run, grader)
    problems = evaluation.sample(settings.check)
    with _served(settings, _room(evaluation)) as (server, name, access):
        config = {"command": settings.command, "source": str(run.path), "exported": str(out)}
        with RunFolder.start(_new_folder(out), config | {"served_by": server}, problems, {}) as check:
            grader = grader.for_run(check)
            wait_for(_ask(check, open_model(name, access, thinking=False), evaluation, problems, grader))
    metrics, report, _ = check_report(check, evaluation, grader)
    return check, metrics, report


async def _ask(
    check: RunFolder, model: Model, evaluation: Evaluation, problems: list[Problem], grader: Grader
) -> None:
    probes = evaluation.probes(grader)
    try:
        if any(probe.needs_prefill for probe in probes) and (reason := await model.why_no_prefill()):
            raise SelfmendError(reason)
        await evaluate(
            check, EXPORTED, model, probes, problems, evaluation.sampling, title="Checking the export"
        )
    finally:
        await model.close()


@contextmanager
def _served(settings: ExportSettings, room: Room) -> Iterator[tuple[str, str, Access]]:
    """Yield the name of the program that runs the export, the model's name there, and how to reach it."""
    out = settings.destination
    if settings.format == "merged":
        yield "transformers", str(out), Access(dtype=settings.dtype)
        return
    name = next((name for name in _SERVERS[settings.format] if shutil.which(name)), None)
    if name is None:
        raise SelfmendError("That needs llama-server or Ollama on the PATH.")
    serve, file = (ollama_server, "Modelfile") if name == "ollama" else (llama_server, settings.weights)
    with serve(shutil.which(name) or name, out / file, room) as url:
        yield name.replace("ollama", "Ollama"), MODEL_NAME, Access(url, concurrency=room.requests)


def _room(evaluation: Evaluation) -> Room:
    samples = evaluation.graded.folder.samples.entries
    longest = max((each.reply.prompt_tokens for each in samples if each.arm == MENDED), default=0)
    return Room(_REQUESTS_AT_ONCE, longest + _LONGER_REPLIES * evaluation.sampling.max_tokens)


def _new_folder(out: Path) -> Path:
    """Keep the replies beside the export, which may be published, and apart from those of an earlier one."""
    out = out.resolve()
    folders = (out.with_name(f"{out.name}-check{f'-{n}' if n > 1 else ''}") for n in count(1))
    return next(folder for folder in folders if not folder.exists())
