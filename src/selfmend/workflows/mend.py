"""The main job: train on correction records and on plain examples, and audit both beside the base model."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from selfmend.audit.marking import Marker
from selfmend.errors import SelfmendError, named
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.local.model import LocalModel
from selfmend.models.protocol import Model
from selfmend.records.examples import ExampleWriter, Item, TrainingSets
from selfmend.records.left_out import LeftOut
from selfmend.records.recipes import RECIPES, find_recipe
from selfmend.runs.folder import RunFolder
from selfmend.tasks.chats import Chat
from selfmend.tasks.problem import Problem
from selfmend.tasks.record_format import chat_fields
from selfmend.training import team
from selfmend.workflows.additions import add_judge, add_regression, stored_judge
from selfmend.workflows.mend_evaluation import evaluate_arm, judge_replies
from selfmend.workflows.mend_report import ADAPTERS
from selfmend.workflows.mend_sources import clean_chats, training_and_evaluation, unrelated_problems
from selfmend.workflows.opening import Access, open_model
from selfmend.workflows.reading import ARMS
from selfmend.workflows.result import Result, publish
from selfmend.workflows.settings import MendSettings, fingerprint
from selfmend.workflows.sources import Note
from selfmend.workflows.training import train_adapter

AnyItem = TypeVar("AnyItem", bound=Item)


@dataclass(frozen=True)
class Additions:
    """These do not affect training, so they are no settings of the run."""

    regression: str | None
    judge: str | None
    judge_access: Access


async def run_mend(
    settings: MendSettings, additions: Additions, out: str | Path | None, hardware: Hardware
) -> Result:
    if team.launched_size() > 1:
        raise SelfmendError(
            "`mend` runs in one process. To train in several, use `records` and then `train`."
        )
    notes: list[str] = []
    note = notes.append
    training, problems = training_and_evaluation(settings, note)
    settings = _with_recipe_of(training, settings)
    adapted = find_recipe(settings.recipe).adapted
    training = [adapted(item) if isinstance(item, Problem) else item for item in training]
    problems = [adapted(problem) for problem in problems]
    clean = clean_chats(settings, settings.mix, problems, note) if settings.mix else []
    unrelated = (
        unrelated_problems(settings, additions.regression, [*training, *clean], note)
        if additions.regression
        else []
    )
    checkpoint = Checkpoint.find(settings.model)
    renderer = checkpoint.load_renderer(thinking=False)
    writer = ExampleWriter(renderer, checkpoint.context_length, settings.seed, settings.system_prompt)
    if settings.skip_bad_rows:
        training = _accepted(writer, training, "the training data", note)
        problems = _accepted(writer, problems, "the evaluation data", note)
        clean = _accepted(writer, clean, "--mix", note)
        unrelated = _accepted(writer, unrelated, "--regression", note)
    sets = _training_sets(settings, writer, training, clean, note)
    problems = _that_fit(writer, problems, "evaluation problems", note)
    unrelated = _that_fit(writer, unrelated, "rows of --regression", note)
    config = settings.config(
        model_identity=hardware.identity(checkpoint.fingerprint),
        problems_hash=fingerprint(problems),
        training_hash=_contents_hash(training),
        **({"mix_hash": _contents_hash(clean)} if clean else {}),
        **({"checks_by": "teacher"} if any(map(_has_teachers_checks, training)) else {}),
    )
    async with AsyncExitStack() as stack:
        if judge := _open_judge(additions, [*problems, *unrelated]):
            stack.push_async_callback(judge.close)
        folder = settings.folder(out, config)
        run = stack.enter_context(RunFolder.start(folder, config, problems, settings.flags()))
        for arm, recipe, examples in (
            ("mended", settings.recipe, sets.mended),
            ("control", "plain", sets.control),
        ):
            if not (adapter := run.path / ADAPTERS[arm]).exists():
                await train_adapter(adapter, recipe, examples, settings, checkpoint, hardware, run.note)
        if unrelated:
            add_regression(run, unrelated)
        if judge:
            add_judge(run, additions.judge or "", judge.identity)
        for text in notes:
            run.note(text)
        for arm in ARMS:
            weights = Checkpoint.find(str(run.path / ADAPTERS[arm])) if arm in ADAPTERS else checkpoint
            model = LocalModel(weights, hardware)
            try:
                await evaluate_arm(run, arm, model, renderer, settings, problems)
            finally:
                await model.close()
        if judge:
            await judge_replies(run, judge, settings, problems)
        elif earlier := stored_judge(run):
            return publish(run, Marker(), f"Repeat its command with --judge {earlier['model']} to finish it.")
        return publish(run, Marker())


def _with_recipe_of(training: Sequence[Item], settings: MendSettings) -> MendSettings:
    """A file of records has a recipe already."""
    recipes = {item.record.recipe if isinstance(item, Chat) and item.record else "" for item in training}
    if len(recipes) == 1 and min(recipes).partition("+")[0] in RECIPES:
        return settings.model_copy(update={"recipe": recipes.pop()})
    return settings


def _has_teachers_checks(item: Item) -> bool:
    record = item.record if isinstance(item, Chat) else None
    return bool(record and record.teacher and record.recipe.startswith("checked"))


def _accepted(writer: ExampleWriter, items: Sequence[AnyItem], source: str, note: Note) -> list[AnyItem]:
    """Those that the chat template does not refuse."""
    left_out = LeftOut(skip_bad_rows=True)
    kept = [item for item, _ in left_out.rendered(items, writer.try_template)]
    for text in left_out.notes(source):
        note(text)
    return kept


def _contents_hash(items: Sequence[Item]) -> str:
    return fingerprint([chat_fields(item) if isinstance(item, Chat) else item for item in items])


def _open_judge(additions: Additions, problems: Sequence[Problem]) -> Model | None:
    if not additions.judge:
        return None
    if not any(problem.kind == "open" for problem in problems):
        raise SelfmendError(
            "Every problem has a gold answer, so there is nothing to judge. Leave out --judge."
        )
    return open_model(additions.judge, additions.judge_access, thinking=None)


def _training_sets(
    settings: MendSettings, writer: ExampleWriter, training: Sequence[Item], clean: Sequence[Item], note: Note
) -> TrainingSets:
    share = settings.mix_share if clean else 0
    tokens = settings.train_tokens and round(settings.train_tokens * (1 - share))
    recipe = find_recipe(settings.recipe)
    sets = writer.training_sets(training, recipe, settings.rate, tokens=tokens, epochs=settings.epochs)
    if sets.too_long:
        note(_too_long("training examples", sets.too_long, len(training), writer))
    if clean:
        sets = writer.mixed(sets, clean, share)
        if sets.too_long:
            note(_too_long("rows of --mix", sets.too_long, len(clean), writer))
    return sets


def _that_fit(writer: ExampleWriter, problems: Sequence[Problem], what: str, note: Note) -> list[Problem]:
    too_long = [problem.id for problem in problems if not writer.fits(problem)]
    if too_long:
        message = _too_long(what, too_long, len(problems), writer)
        if len(too_long) == len(problems):
            raise SelfmendError(f"{message} Shorten them, or use a model with a longer context.")
        note(message)
    return [problem for problem in problems if problem.id not in too_long]


def _too_long(what: str, ids: Sequence[str], total: int, writer: ExampleWriter) -> str:
    return (
        f"{len(ids)} of {total} {what} are too long for the context of {writer.context_length} tokens "
        f"and were left out: {'row' if len(ids) == 1 else 'rows'} {named(ids)}."
    )
