"""The flags of `selfmend repair`."""

from typing import Annotated

from selfmend.cli import options as shared
from selfmend.cli.options import REPLIES, in_panel
from selfmend.cli.policy_options import (
    POLICIES,
    UPTURN,
    GateThreshold,
    Head,
    Marker,
    Repairs,
    Retries,
    Verifier,
    Votes,
)
from selfmend.cli.running import run_command

Encoder = Annotated[
    str | None, in_panel(UPTURN, "The local model that reads replies. Default: the head's, or MODEL.")
]


def repair(
    model: shared.AnyModel,
    task: shared.Task = None,
    data: shared.Data = None,
    out: shared.Out = None,
    require: shared.Require = None,
    policies: Annotated[
        list[str] | None,
        in_panel(
            POLICIES,
            "none, vote, wait, reflect, repeat, backtrack, retry, upturn, or your own file.py:function. "
            "Repeatable. Default: all that need no training.",
            "--policy",
        ),
    ] = None,
    votes: Votes = 5,
    retries: Retries = 4,
    marker: Marker = "Wait,",
    verifier: Verifier = None,
    head: Head = None,
    encoder: Encoder = None,
    repairs: Repairs = 1,
    gate_threshold: GateThreshold = 0.4,
    ablations: Annotated[
        bool, in_panel(UPTURN, "Add upturn, and its variants with other cuts or no new turn.", "--ablations")
    ] = False,
    instruction: Annotated[
        str | None, in_panel(UPTURN, "The new turn to train with. Default: 'Resolve this concisely.'")
    ] = None,
    train_data: Annotated[
        str | None,
        in_panel(UPTURN, "Problems to train on. Default: the task's, or half of --data.", metavar="FILE"),
    ] = None,
    train_split: Annotated[str | None, in_panel(UPTURN, "A hub split or a sheet of --train-data.")] = None,
    train_problems: Annotated[int, in_panel(UPTURN, "The most problems to train on. Default: 400.")] = 400,
    cuts: Annotated[int, in_panel(UPTURN, "The most cuts rolled out in a failed reply. Default: 8.")] = 8,
    continuations: Annotated[int, in_panel(UPTURN, "Roll-outs from each cut. Default: 8.")] = 8,
    run_code: shared.RunCode = False,
    limit: shared.Limit = None,
    seed: shared.Seed = 0,
    split: shared.Split = None,
    question_column: shared.QuestionColumn = None,
    answer_column: shared.AnswerColumn = None,
    kind: shared.Kind = None,
    temperature: Annotated[
        float, in_panel(REPLIES, "Default: 0, a greedy first reply, with new draws at 0.7.")
    ] = 0.0,
    max_tokens: shared.MaxTokens = None,
    system_prompt: shared.SystemPrompt = None,
    thinking: shared.Thinking = None,
    base_url: shared.BaseUrl = None,
    template: shared.Template = None,
    concurrency: shared.Concurrency = 8,
    timeout: shared.Timeout = 600,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
    input_price: shared.InputPrice = None,
    output_price: shared.OutputPrice = None,
    max_cost: shared.MaxCost = None,
) -> None:
    """Compare ways to mend a reply at run time, against voting at equal tokens."""
    run_command("repair", locals())
