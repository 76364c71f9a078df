"""The flags of `selfmend records`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from selfmend.cli import options as shared
from selfmend.cli.options import PROBLEMS, in_panel
from selfmend.cli.running import run_command

_ERRORS = "Errors"


def records(
    file: Annotated[
        str,
        Argument(metavar="FILE", help="Clean examples: JSON Lines, JSON, CSV, XLSX, Parquet or a hub id."),
    ],
    out: Annotated[Path | None, Option(help="The .jsonl file to write.")] = None,
    preview: Annotated[
        bool, Option("--preview", help="Show a few records by span and loss weight. Needs no --out.")
    ] = False,
    require: shared.Require = None,
    recipe: Annotated[
        str, in_panel(_ERRORS, "checked (the default) or insec, with any options, as in checked+first.")
    ] = "checked",
    rate: Annotated[
        float | None, in_panel(_ERRORS, "Share of steps with a planted error. Default: 0.25; 0.15 for insec.")
    ] = None,
    rules: Annotated[
        list[str] | None,
        in_panel(
            _ERRORS,
            "calculation, comparison, unit, given, number, negation or format. Repeatable. Default: all.",
            "--rule",
        ),
    ] = None,
    teacher: Annotated[
        str | None,
        in_panel(_ERRORS, "A local or served model that writes errors where no rule can.", metavar="MODEL"),
    ] = None,
    seed: shared.Seed = 0,
    skip_bad_rows: shared.SkipBadRows = False,
    split: shared.Split = None,
    question_column: shared.QuestionColumn = None,
    answer_column: Annotated[
        str | None, in_panel(PROBLEMS, "The column of replies, where it is ambiguous.")
    ] = None,
    max_tokens: Annotated[
        int, in_panel(shared.REPLIES, "The teacher's longest reply. Default: 1024.")
    ] = 1024,
    thinking: shared.Thinking = None,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
    base_url: shared.BaseUrl = None,
    concurrency: shared.Concurrency = 8,
    timeout: shared.Timeout = 600,
    input_price: shared.InputPrice = None,
    output_price: shared.OutputPrice = None,
    max_cost: shared.MaxCost = None,
) -> None:
    """Turn clean examples into records that teach correction."""
    run_command("records", locals())
