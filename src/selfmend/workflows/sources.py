"""The problems of a run, from a task or from files."""

import re
from collections.abc import Callable, Sequence

from selfmend.errors import SelfmendError, named
from selfmend.runs.folder import RunFolder
from selfmend.runs.journal import Journal
from selfmend.tasks.catalogue import find_task
from selfmend.tasks.problem import Problem
from selfmend.tasks.questions import read_problems
from selfmend.workflows.settings import MendSettings, Settings, fingerprint

Note = Callable[[str], None]

_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT = 200


def evaluation_problems(settings: Settings, note: Note) -> list[Problem]:
    if settings.data:
        return first(_read(settings, settings.data, settings.split, note), settings.limit)
    if settings.question_column or settings.answer_column or settings.kind:
        raise SelfmendError(
            "--question-column, --answer-column and --kind describe a file. Give it to --data."
        )
    if settings.split not in (None, "evaluation", "development"):
        raise SelfmendError(f"A task has no --split {settings.split}. Use evaluation or development.")
    task = find_task(settings.task or "")
    problems = task.problems(
        "development" if settings.split == "development" else "evaluation", settings.seed
    )
    return first(problems, settings.limit)


def training_and_evaluation(settings: MendSettings, note: Note) -> tuple[list[Problem], list[Problem]]:
    if settings.eval_split and not settings.eval_data:
        raise SelfmendError("--eval-split names a split or sheet of --eval. Give that too.")
    if settings.task:
        if settings.eval_data:
            raise SelfmendError("--eval goes with --data. A task has evaluation problems of its own.")
        return find_task(settings.task).problems("training", settings.seed), evaluation_problems(
            settings, note
        )
    problems = _read(settings, settings.data or "", settings.split, note)
    held_out = (
        _read(settings, settings.eval_data, settings.eval_split, note)
        if settings.eval_data
        else _hold_out(problems)
    )
    questions = set(map(_wording, held_out))
    training = [problem for problem in problems if _wording(problem) not in questions]
    if not settings.eval_data:
        note(f"{len(held_out)} of the {len(problems)} rows were held out from training, for evaluation.")
    elif overlap := [problem.id for problem in problems if _wording(problem) in questions]:
        note(
            f"{len(overlap)} training rows were left out because --eval asks the same: rows {named(overlap)}."
        )
    if not training:
        raise SelfmendError(
            f"No row of {settings.data} is left for training once the evaluation questions are taken out. "
            "Add rows, or give other questions to --eval."
        )
    if not any(problem.is_plantable for problem in training):
        raise SelfmendError(
            f"No training row of {settings.data} has a calculation in which to plant an error. "
            'Its answers must be worked solutions, such as "She has 3 * 4 = 12 pens.\\n#### 12".'
        )
    if bare := [problem.id for problem in training if not problem.steps]:
        note(f"{len(bare)} training rows have no worked solution and were left out: rows {named(bare)}.")
    return [problem for problem in training if problem.steps], first(held_out, settings.limit)


def stored_problems(run: RunFolder) -> list[Problem]:
    if not run.problems_file.exists():
        raise SelfmendError(f"{run.problems_file} is missing. Restore it from a copy.")
    return Journal(run.problems_file, Problem).entries


def first(problems: Sequence[Problem], limit: int | None) -> list[Problem]:
    """The first `limit` of the familiar problems, and of the unfamiliar ones."""
    families = ([problem for problem in problems if problem.unfamiliar is new] for new in (False, True))
    return [problem for family in families for problem in family[:limit]]


def _read(settings: Settings, source: str, split: str | None, note: Note) -> list[Problem]:
    return read_problems(
        source,
        question_column=settings.question_column,
        answer_column=settings.answer_column,
        kind=settings.kind,
        split=split,
        on_note=note,
    )


def _hold_out(problems: Sequence[Problem]) -> list[Problem]:
    """Chosen by the question's text, so that neither the seed nor the rows' order changes the choice."""
    questions = sorted(set(map(_wording, problems)), key=fingerprint)
    chosen = set(questions[: min(_MOST_HELD_OUT, max(1, round(_HELD_OUT_SHARE * len(questions))))])
    return sorted((p for p in problems if _wording(p) in chosen), key=lambda p: fingerprint(_wording(p)))


def _wording(problem: Problem) -> str:
    return re.sub(r"\s+", " ", problem.question).strip().casefold()
