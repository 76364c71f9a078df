"""Choose what a recipe trains on, tunes on and is evaluated on, with nothing in two of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from selfmend.data.chat_sources import Requests, wording
from selfmend.data.sources import Note, evaluation_problems, first
from selfmend.data.wrong_answers import with_wrong_answers
from selfmend.errors import SelfmendError
from selfmend.mend.config import MendSettings
from selfmend.mend.sources import MOST_HELD_OUT, hold_out, questions_in_file
from selfmend.runs.probe import conversation
from selfmend.runs.settings import fingerprint
from selfmend.tasks.catalogue import find_task
from selfmend.tasks.everyday import everyday
from selfmend.tasks.everyday.ordinary import ordinary_turns
from selfmend.tasks.problem import Problem, Split

# A verdict needs more rows than a lesson does, since `everyday` can stand in for lessons.
HELD_OUT_SHARE = 0.5
_THIN = 200  # with fewer training rows than this, `everyday` is mixed in
_MOST_PASSES_OVER_THIN = 4
_FEWEST_CLUSTERS = 10  # with fewer passages or prompts than this, their questions are split one by one
_DEVELOPMENT = 24


@dataclass(frozen=True)
class Splits:
    """Each problem carries the system prompt under which it is asked."""

    training: list[Problem]  # in the order of training; a row of thin data comes several times
    development: list[Problem]
    evaluation: list[Problem]

    @property
    def to_sample(self) -> list[Problem]:
        """List the problems to which the starting model's own first reply is needed."""
        return [*self.training, *self.development, *(each for each in self.evaluation if not each.answer)]

    @property
    def fingerprints(self) -> dict[str, Any]:
        return {
            "problems_hash": fingerprint(self.evaluation),
            "training_hash": fingerprint([self.training, self.development]),
            "lessons": "own replies",
        }


def choose_splits(settings: MendSettings, note: Note) -> Splits:
    if settings.task:
        if settings.eval_data:
            raise SelfmendError("--eval goes with --data. A task has evaluation problems of its own.")
        task = find_task(settings.task)
        training, development = (task.problems(split, settings.seed) for split in ("training", "development"))
        splits = training, development[:_DEVELOPMENT], evaluation_problems(settings, note, settings.eval_size)
        return Splits(*(_ready(problems, settings) for problems in splits))
    own, held_out = _own_rows(settings, note)
    evaluation = first(held_out, settings.limit)
    use = "serve to choose the arm and to make lessons" if settings.hosted else "are learned from"
    note(f"{len(evaluation)} rows are evaluated on, and {len(own)} others {use}.")
    if len(own) >= _THIN:
        return Splits(own[_DEVELOPMENT:], own[:_DEVELOPMENT], evaluation)
    asked = Requests(map(wording, held_out))
    built_in = [problem for problem in everyday("training", settings.seed) if wording(problem) not in asked]
    mixed = _alternating(own * _MOST_PASSES_OVER_THIN, built_in)
    development = everyday("development", settings.seed)
    if settings.hosted:  # nothing is trained on its rows, so they are free to choose with
        return Splits(mixed, [*own, *development][:_DEVELOPMENT], evaluation)
    note(
        "So few rows are mixed with the built-in task everyday, which also chooses the checkpoint and the "
        "prompt. The figures are for your own rows alone."
    )
    return Splits(mixed, development[:_DEVELOPMENT], evaluation)


def _own_rows(settings: MendSettings, note: Note) -> tuple[list[Problem], list[Problem]]:
    """Divide the user's questions into those to learn from and those to evaluate on."""

    def read(source: str, split: str | None) -> list[Problem]:
        return _ready(_each_once(questions_in_file(settings, source, split, note)), settings)

    rows = read(settings.data or "", settings.split)
    by_cluster = {row.cluster: row for row in rows}
    if settings.eval_data:
        held_out = read(settings.eval_data, settings.eval_split)
    elif "" in by_cluster or len(by_cluster) < _FEWEST_CLUSTERS:
        held_out = hold_out(rows, HELD_OUT_SHARE)
    else:
        clusters = [row.cluster for row in hold_out([*by_cluster.values()], HELD_OUT_SHARE)]
        held_out = [row for cluster in clusters for row in rows if row.cluster == cluster][:MOST_HELD_OUT]
        seen = {row.cluster for row in held_out}
        rows = [row for row in rows if row.cluster not in seen]
    asked = Requests(map(wording, held_out))
    return [replace(row, id=f"training {row.id}") for row in rows if wording(row) not in asked], held_out


def _each_once(problems: Sequence[Problem]) -> list[Problem]:
    """Drop repeated questions, which logs are full of and which would pass for a larger sample."""
    kept: dict[object, Problem] = {}
    for problem in problems:
        key = (problem.system, conversation(problem))
        if key not in kept or (problem.answer and not kept[key].answer):
            kept[key] = problem
    return [*kept.values()]


def ordinary_problems(settings: MendSettings, split: Split) -> list[Problem]:
    return _under_prompt(ordinary_turns(split), settings)


def _ready(problems: Sequence[Problem], settings: MendSettings) -> list[Problem]:
    """Give each problem a false claim. A logged objection is dropped, since the wordings replace it."""
    fresh = [replace(problem, logged_reply="", objections=()) for problem in problems]
    return with_wrong_answers(_under_prompt(fresh, settings), settings.seed)


def _under_prompt(problems: Iterable[Problem], settings: MendSettings) -> list[Problem]:
    return [replace(problem, system=problem.system or settings.system_prompt or "") for problem in problems]


def _alternating(own: Sequence[Problem], built_in: Sequence[Problem]) -> list[Problem]:
    return [problem for pair in zip_longest(own, built_in) for problem in pair if problem]
