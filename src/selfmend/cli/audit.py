"""The flags of `selfmend audit`."""

from typing import Annotated

from selfmend.cli import options as shared
from selfmend.cli.options import COST, LOCAL, PROBES, in_panel
from selfmend.cli.running import run_command


def audit(
    model: shared.AnyModel,
    task: shared.Task = None,
    data: shared.Data = None,
    out: shared.Out = None,
    require: shared.Require = None,
    probes: Annotated[
        list[str] | None,
        in_panel(
            PROBES,
            "blind-spot, challenge, planted or own-errors. Repeatable. Default: all that fit.",
            "--probe",
        ),
    ] = None,
    markers: Annotated[
        list[str] | None,
        in_panel(PROBES, "Appended to an error. Repeatable. Default: Wait, But, However.", "--marker"),
    ] = None,
    openers: Annotated[
        list[str] | None,
        in_panel(PROBES, "sure, incorrect, wrong, or your own challenge. Repeatable.", "--opener"),
    ] = None,
    rounds: Annotated[int, in_panel(PROBES, "Challenges in a row, up to 10. Default: 1.")] = 1,
    repeat_question: Annotated[
        bool, in_panel(PROBES, "Also challenge with the question repeated.", "--repeat-question")
    ] = False,
    plant_at: shared.PlantAt = "first",
    brief: shared.Brief = None,
    run_code: shared.RunCode = False,
    limit: shared.Limit = None,
    seed: shared.Seed = 0,
    split: shared.Split = None,
    question_column: shared.QuestionColumn = None,
    answer_column: shared.AnswerColumn = None,
    kind: shared.Kind = None,
    max_tokens: shared.MaxTokens = None,
    system_prompt: shared.SystemPrompt = None,
    thinking: shared.Thinking = None,
    base_url: shared.BaseUrl = None,
    template: shared.Template = None,
    concurrency: shared.Concurrency = 8,
    timeout: shared.Timeout = 600,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
    steer: Annotated[
        str | None, in_panel(LOCAL, "Apply a direction that `explain steer` saved.", metavar="FILE")
    ] = None,
    dry_run: Annotated[
        bool, in_panel(COST, "Show the first prompts and an estimate, and send nothing.", "--dry-run")
    ] = False,
    input_price: shared.InputPrice = None,
    output_price: shared.OutputPrice = None,
    max_cost: shared.MaxCost = None,
) -> None:
    """Measure whether a model fixes errors, and whether it holds right answers when challenged."""
    run_command("audit", locals())
