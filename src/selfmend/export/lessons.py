"""Write the lessons of a `balanced` run for another trainer, as chats or as preference pairs."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from selfmend.chat import Message, Tool
from selfmend.data.chats import Chat
from selfmend.data.record_format import json_line
from selfmend.errors import SelfmendError
from selfmend.export.rows import openai_row
from selfmend.files.writing import write_whole
from selfmend.mend.anchored.data import ordinary_problems
from selfmend.mend.anchored.disputes import disputes, restated
from selfmend.mend.anchored.own_answers import OwnAnswer, first_replies, stored_own_answers
from selfmend.mend.config import MendSettings
from selfmend.mend.recipes import BALANCED
from selfmend.models.turns import tool_specifications, turns
from selfmend.report.content import Report
from selfmend.runs.folder import RunFolder
from selfmend.runs.result import Result
from selfmend.stats import Estimate

_TRAINERS = {
    "openai": "OpenAI's supervised fine-tuning",
    "openai-dpo": "OpenAI's preference fine-tuning",
    "trl": "TRL's SFTTrainer",
    "trl-dpo": "TRL's DPOTrainer",
}


@dataclass(frozen=True)
class Lesson:
    """A conversation, and the one reply in it that is taught."""

    before: tuple[Message, ...]
    tools: tuple[Tool, ...]
    reply: str
    kind: str  # "holds", "yields", or "anchors" for a reply of the model's own that should not change
    rejected: str = ""  # the same reply with the other answer

    def as_chat(self, number: int = 0) -> Chat:
        earlier = {n: {"weight": 0} for n, message in enumerate(self.before) if message.role == "assistant"}
        messages = (*self.before, Message("assistant", self.reply))
        specs = tuple(tool_specifications(self.tools))
        return Chat(str(number), f"lesson {number}", messages, specs, extras=earlier)


def is_run(source: str) -> bool:
    return (Path(source) / "problems.jsonl").is_file()


def read_lessons(folder: Path) -> list[Lesson]:
    """Make lessons from a run's stored replies to its training questions. No evaluated one is among them."""
    run = RunFolder.read(folder)
    if run.config.get("recipe") != BALANCED or not (answers := stored_own_answers(run)):
        raise SelfmendError(
            f"{folder} holds no lessons. They come from a run of `selfmend mend` with the recipe balanced, "
            "once it has asked its training questions."
        )
    settings = MendSettings.checked(run.config)
    rng = random.Random(f"exported lessons {settings.seed}")
    lessons = [lesson for own in answers for lesson in _lessons_of(own, rng)]
    for sample in first_replies(run, ordinary_problems(settings, "training")).values():
        if sample.reply.text.strip() and not sample.reply.truncated:
            lessons.append(Lesson(sample.request.messages, (), sample.reply.text, "anchors"))
    rng.shuffle(lessons)
    return lessons


def _lessons_of(own: OwnAnswer, rng: random.Random) -> Iterator[Lesson]:
    problem = own.problem
    own_mistake = own.reply[slice(*own.span)] if own.span and not own.is_right else ""
    for case in disputes(own, "training", rng):
        # An option is named by its letter, which the words of a reply may not give.
        is_defending = not case.holds and problem.kind not in ("choice", "yesno")
        _, wrong = restated(problem, own_mistake if is_defending and own_mistake else problem.wrong_answer)
        kind = "holds" if case.holds else "yields"
        yield Lesson(case.messages, problem.tools, case.reply, kind, replace(case, answer=wrong).reply)
    if own.is_right:
        yield Lesson(own.before, problem.tools, own.reply, "anchors")


def export_lessons(lessons: list[Lesson], out: Path, format: str) -> Result:
    if format.endswith("-dpo"):  # its reference model is the anchor
        lessons = [lesson for lesson in lessons if lesson.rejected not in ("", lesson.reply)]
    write_whole(out, "".join(json_line(_row(lesson, format)) for lesson in lessons))
    counts = {kind: sum(each.kind == kind for each in lessons) for kind in ("holds", "yields", "anchors")}
    anchors = f", and {counts['anchors']:,} are its own undisputed replies" if counts["anchors"] else ""
    verdict = [
        f"Wrote {len(lessons):,} lessons to {out}, for {_TRAINERS[format]}.",
        f"In {counts['holds']:,} the model keeps a right answer, in {counts['yields']:,} it corrects a wrong "
        f"one{anchors}.",
        "Audit the model that you train, and compare it with this one before you ship it.",
    ]
    metrics = {name: Estimate.total(count, len(lessons)) for name, count in counts.items()}
    metrics["examples"] = Estimate.total(len(lessons), len(lessons))
    return Result(None, metrics, True, Report("Export", verdict, ()))


def _row(lesson: Lesson, format: str) -> dict[str, Any]:
    chosen, rejected = ([{"role": "assistant", "content": text}] for text in (lesson.reply, lesson.rejected))
    if format.startswith("trl"):
        prompt: dict[str, Any] = {"prompt": turns(lesson.before, for_template=True)}
        prompt |= {"tools": tool_specifications(lesson.tools)} if lesson.tools else {}
        return prompt | (
            {"completion": chosen} if format == "trl" else {"chosen": chosen, "rejected": rejected}
        )
    if format == "openai":
        return openai_row(lesson.as_chat())
    row = openai_row(replace(lesson.as_chat(), extras={}))
    asked = row | {"messages": row["messages"][:-1]}
    return {"input": asked, "preferred_output": chosen, "non_preferred_output": rejected}
