"""What a mend trains on and asks, checked against the model before anything is written."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from selfmend.data.chat_sources import wording
from selfmend.data.chats import Chat
from selfmend.data.left_out import LeftOut
from selfmend.data.record_format import chat_fields
from selfmend.data.sources import Note, begun_runs
from selfmend.errors import SelfmendError, named
from selfmend.files.reader import as_path
from selfmend.mend.config import MendSettings
from selfmend.mend.recipes import find_mend_recipe
from selfmend.mend.sources import clean_chats, hold_out, training_and_evaluation, unrelated_problems
from selfmend.mend.staged.recipe import MendRecipe
from selfmend.mend.worked.arms import check_probes
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.probes.catalogue import ready_for_probes
from selfmend.records.examples import ExampleWriter, Item, TrainingSets, size
from selfmend.records.recipes import RECIPES
from selfmend.runs.settings import fingerprint
from selfmend.tasks.catalogue import find_task
from selfmend.tasks.problem import Problem

AnyItem = TypeVar("AnyItem", bound=Item)

_MOST_DEVELOPMENT = 16
_TOKENS_PER_DEVELOPMENT = 4_000  # so that choosing takes a small share of the time
_ROWS_PER_DEVELOPMENT = 20


@dataclass(frozen=True)
class MendData:
    settings: MendSettings
    checkpoint: Checkpoint
    writer: ExampleWriter
    training: Sequence[Item]
    development: Sequence[Item]
    training_hash: str  # of all the rows that were given
    clean: Sequence[Item]  # of --mix
    problems: list[Problem]
    unrelated: list[Problem]  # of --regression
    sets: TrainingSets  # with a staged recipe, `mended` only sets the budget
    budget: int  # tokens, less those of --mix
    notes: list[str]

    def fingerprints(self, hardware: Hardware) -> dict[str, Any]:
        return {
            "model_identity": hardware.identity(self.checkpoint.fingerprint),
            "problems_hash": fingerprint(self.problems),
            "training_hash": self.training_hash,
            **({"mix_hash": _contents_hash(self.clean)} if self.clean else {}),
            **({"checks_by": "teacher"} if any(map(_has_teachers_checks, self.training)) else {}),
        }


def prepare_or_resume(settings: MendSettings, hardware: Hardware) -> MendData:
    """Prepare the data. For a run that version 0.1.0 began, word it as that did, and use that folder."""
    data = prepare(settings)
    begun = list(begun_runs(data.settings))

    def resumed(data: MendData) -> MendData | None:
        fingerprints = data.fingerprints(hardware).items()
        same = (run.path for run in begun if all(run.config.get(key) == value for key, value in fingerprints))
        path = next(same, None)
        return replace(data, settings=replace(data.settings, out=path)) if path else None

    if same := resumed(data):
        return same
    if begun and settings.data and not as_path(settings.data).is_fifo():
        with suppress(SelfmendError):  # then it was no file that 0.1.0 could read
            return resumed(prepare(replace(settings, earlier_wording=True))) or data
    return data


def prepare(settings: MendSettings) -> MendData:
    notes: list[str] = []
    note = notes.append
    training, problems = training_and_evaluation(settings, note)
    recipe = find_mend_recipe(settings.recipe)
    if recipe.name in RECIPES:
        settings = _with_recipe_of(training, settings)
        recipe = find_mend_recipe(settings.recipe)
    recipe.refuse_unfit(settings, training)
    training = [recipe.adapted(item) if isinstance(item, Problem) else item for item in training]
    check_probes(settings, problems)
    problems = ready_for_probes(settings, [recipe.adapted(problem) for problem in problems])
    clean = clean_chats(settings, settings.mix, problems, note) if settings.mix else []
    regression = settings.regression
    unrelated = unrelated_problems(settings, regression, [*training, *clean], note) if regression else []
    checkpoint = Checkpoint.find(settings.model)
    renderer = checkpoint.load_renderer(thinking=False)
    writer = ExampleWriter(
        renderer, checkpoint.context_length, settings.training_seed, settings.system_prompt
    )
    if settings.skip_bad_rows:
        training = _accepted(writer, training, "the training data", note)
        problems = _accepted(writer, problems, "the evaluation data", note)
        clean = _accepted(writer, clean, "--mix", note)
        unrelated = _accepted(writer, unrelated, "--regression", note)
    training_hash = _contents_hash(training)
    training, development = _development_split(settings, recipe, training, note)
    share = settings.mix_share if clean else 0
    tokens = settings.train_tokens and round(settings.train_tokens * (1 - share))
    sets = writer.training_sets(training, recipe.steps, settings.rate, tokens=tokens, epochs=settings.epochs)
    budget = size(sets.mended)
    if sets.too_long:
        note(_too_long("training examples", sets.too_long, len(training), writer))
    if clean:
        sets = writer.mixed(sets, clean, share)
        if sets.too_long:
            note(_too_long("rows of --mix", sets.too_long, len(clean), writer))
    problems = _that_fit(writer, problems, "evaluation problems", note)
    unrelated = _that_fit(writer, unrelated, "rows of --regression", note)
    return MendData(
        settings,
        checkpoint,
        writer,
        training,
        development,
        training_hash,
        clean,
        problems,
        unrelated,
        sets,
        budget,
        notes,
    )


def _development_split(
    settings: MendSettings, recipe: MendRecipe, items: list[Item], note: Note
) -> tuple[list[Item], Sequence[Item]]:
    """Part the items to train on from those that choose the checkpoint. A small budget takes few."""
    count = min(_MOST_DEVELOPMENT, 1 + (settings.train_tokens or sys.maxsize) // _TOKENS_PER_DEVELOPMENT)
    if settings.task:
        problems = find_task(settings.task).problems("development", settings.seed)
        return items, [recipe.adapted(each) for each in [p for p in problems if not p.unfamiliar][:count]]
    if not (spare := min(count, len(items) // _ROWS_PER_DEVELOPMENT)):
        note("There are too few rows for a development split, so training rows chose the checkpoint.")
        return items, items[:count]
    held = {wording(item) for item in hold_out(items, spare / len(items))}
    development = [item for item in items if wording(item) in held]
    note(f"{len(development)} more rows were held out, to choose the checkpoint.")
    return [item for item in items if wording(item) not in held] or items, development[:count]


def _with_recipe_of(training: Sequence[Item], settings: MendSettings) -> MendSettings:
    """Take the recipe from the training data, if it is a file of records that all have the same one."""
    recipes = {item.record.recipe if isinstance(item, Chat) and item.record else "" for item in training}
    if len(recipes) == 1 and min(recipes).partition("+")[0] in RECIPES:
        return replace(settings, recipe=recipes.pop())
    return settings


def _has_teachers_checks(item: Item) -> bool:
    record = item.record if isinstance(item, Chat) else None
    return bool(record and record.teacher and record.recipe.startswith("checked"))


def _accepted(writer: ExampleWriter, items: Sequence[AnyItem], source: str, note: Note) -> list[AnyItem]:
    """Keep the items that the chat template accepts, and note the others."""
    left_out = LeftOut(skip_bad_rows=True)
    kept = [item for item, _ in left_out.rendered(items, writer.try_template)]
    for text in left_out.notes(source):
        note(text)
    return kept


def _contents_hash(items: Sequence[Item]) -> str:
    return fingerprint([chat_fields(item) if isinstance(item, Chat) else item for item in items])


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
