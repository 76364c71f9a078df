"""`selfmend export`."""

from pathlib import Path

from selfmend.errors import SelfmendError
from selfmend.tasks.chat_files import read_chats
from selfmend.workflows.export_file import export_messages, export_tokens
from selfmend.workflows.opening import prepare_for_torch
from selfmend.workflows.result import Result

_TOKEN_FLAGS = ("--model", "--max-length", "--split")
_FLAGS_BY_FORMAT = {
    "trl": _TOKEN_FLAGS,
    "axolotl": _TOKEN_FLAGS,
    "openai": ("--split",),
    "merged": ("--dtype",),
}


def export(
    source: str | Path,
    *,
    format: str,
    out: str | Path,
    model: str | Path | None = None,
    max_length: int | None = None,
    dtype: str | None = None,
    split: str | None = None,
) -> Result:
    """Write records for TRL, Axolotl or OpenAI; or merge a run's adapter into its model."""
    if format not in _FLAGS_BY_FORMAT:
        raise SelfmendError(f"Unknown --format {format!r}. Use one of: {', '.join(_FLAGS_BY_FORMAT)}.")
    given = {"--model": model, "--max-length": max_length, "--dtype": dtype, "--split": split}
    for flag, value in given.items():
        if value is not None and flag not in _FLAGS_BY_FORMAT[format]:
            raise SelfmendError(f"{flag} has no effect on --format {format}. Leave it out.")
    out = Path(out)
    if out.exists() and (format != "merged" or out.is_file() or any(out.iterdir())):
        raise SelfmendError(f"{out} exists, and an export replaces nothing. Delete it, or change --out.")
    if format == "openai":
        return export_messages(read_chats(source, split=split), out)
    if format != "merged" and model is None:
        raise SelfmendError(
            f"--format {format} holds token ids. Give --model, the model that you will train."
        )
    prepare_for_torch()
    if format == "merged":
        from selfmend.workflows.export_model import export_model

        return export_model(Path(source), out, dtype or "float32")
    return export_tokens(read_chats(source, split=split), out, format, str(model), max_length)
