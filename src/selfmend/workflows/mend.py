"""The main job: train on correction records and on plain examples, and audit both beside the base model."""

from collections.abc import Sequence
from pathlib import Path

from selfmend.audit.marking import Marker
from selfmend.audit.runner import Runner, unfinished_jobs
from selfmend.errors import SelfmendError, named
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.local.model import LocalModel
from selfmend.progress import track
from selfmend.records.examples import ExampleWriter, TrainingSets
from selfmend.records.recipes import find_recipe
from selfmend.runs.folder import RunFolder
from selfmend.tasks.problem import Problem
from selfmend.workflows.mend_report import ADAPTERS
from selfmend.workflows.probes import mend_probes
from selfmend.workflows.reading import ARMS
from selfmend.workflows.result import Result, publish
from selfmend.workflows.settings import MendSettings, fingerprint
from selfmend.workflows.sources import Note, training_and_evaluation
from selfmend.workflows.training import train_arm


async def run_mend(
    settings: MendSettings, out: str | Path | None, device: str | None, dtype: str | None
) -> Result:
    notes: list[str] = []
    training, problems = training_and_evaluation(settings, notes.append)
    hardware = Hardware.choose(device, dtype)
    checkpoint = Checkpoint.find(settings.model)
    renderer = checkpoint.load_renderer(thinking=False)
    writer = ExampleWriter(renderer, checkpoint.context_length, settings.seed, settings.system_prompt)
    sets = _training_sets(settings, writer, training, notes.append)
    problems = _that_fit(writer, problems, notes.append)
    config = settings.config(
        model_identity=checkpoint.fingerprint,
        problems_hash=fingerprint(problems),
        training_hash=fingerprint(training),
    )
    marker = Marker()
    with RunFolder.start(settings.folder(out, config), config, problems, settings.flags()) as run:
        for note in notes:
            run.note(note)
        for arm, examples in (("mended", sets.mended), ("control", sets.control)):
            if not (run.path / ADAPTERS[arm]).exists():
                await train_arm(run, arm, examples, settings, checkpoint, hardware)
        for arm in ARMS:
            weights = Checkpoint.find(str(run.path / ADAPTERS[arm])) if arm in ADAPTERS else checkpoint
            model = LocalModel(weights, hardware)
            jobs = unfinished_jobs(run, arm, mend_probes(settings, marker), problems)
            try:
                with track(f"Auditing {arm}", len(jobs)) as advance:
                    await Runner(run, arm, model, settings.asking).run(jobs, advance)
            finally:
                await model.close()
        return publish(run, marker)


def _training_sets(
    settings: MendSettings, writer: ExampleWriter, problems: Sequence[Problem], note: Note
) -> TrainingSets:
    recipe = find_recipe(settings.recipe)
    sets = writer.training_sets(
        problems, recipe, settings.rate, tokens=settings.train_tokens, epochs=settings.epochs
    )
    if sets.too_long:
        note(_too_long("training examples", sets.too_long, len(problems), writer))
    return sets


def _that_fit(writer: ExampleWriter, problems: Sequence[Problem], note: Note) -> list[Problem]:
    too_long = [problem.id for problem in problems if not writer.fits(problem)]
    if too_long:
        message = _too_long("evaluation problems", too_long, len(problems), writer)
        if len(too_long) == len(problems):
            raise SelfmendError(f"{message} Shorten them, or use a model with a longer context.")
        note(message)
    return [problem for problem in problems if problem.id not in too_long]


def _too_long(what: str, ids: Sequence[str], total: int, writer: ExampleWriter) -> str:
    return (
        f"{len(ids)} of {total} {what} are too long for the context of {writer.context_length} tokens "
        f"and were left out: {'row' if len(ids) == 1 else 'rows'} {named(ids)}."
    )
