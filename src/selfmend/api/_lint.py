"""`selfmend lint`."""

from functools import partial
from pathlib import Path

from selfmend.errors import SelfmendError
from selfmend.tasks.chat_files import read_chats
from selfmend.workflows.lint import lint_file
from selfmend.workflows.result import Result


def lint(
    file: str | Path,
    *,
    eval_data: str | Path | None = None,
    eval_split: str | None = None,
    model: str | Path | None = None,
    max_length: int = 1024,
    out: str | Path | None = None,
    split: str | None = None,
    question_column: str | None = None,
    answer_column: str | None = None,
) -> Result:
    """Say what a training file will teach about correction. The metric `traps` counts the findings."""
    if max_length < 1:
        raise SelfmendError("--max-length must be at least 1.")
    if eval_split and not eval_data:
        raise SelfmendError("--eval-split names a split or sheet of --eval. Give that too.")
    read = partial(read_chats, question_column=question_column, answer_column=answer_column)
    chats = read(file, split=split)
    evaluation = read(eval_data, split=eval_split) if eval_data else None
    return lint_file(
        str(file), chats, evaluation, str(model) if model else None, max_length, Path(out) if out else None
    )
