"""The flags of `selfmend mend`."""

from typing import Annotated

from selfmend.cli import options as shared
from selfmend.cli.options import PROBES, PROBLEMS, TRAINING, in_panel
from selfmend.cli.running import run_command

_HARM = "Checks that can be added to a finished run"


def mend(
    model: shared.ModelName,
    task: shared.Task = None,
    data: shared.Data = None,
    eval_data: Annotated[
        str | None,
        in_panel(
            PROBLEMS,
            "Questions or chats to evaluate on. Default: a part of --data.",
            "--eval",
            metavar="FILE",
        ),
    ] = None,
    eval_split: Annotated[str | None, in_panel(PROBLEMS, "As --split, for --eval.")] = None,
    out: shared.Out = None,
    require: shared.Require = None,
    recipe: Annotated[
        str | None,
        in_panel(
            TRAINING,
            "checked, insec or own, with any options, as in checked+first; or cautious, balanced or firm. "
            "Default: checked; own+quote for chains. A recipe can change the other defaults.",
        ),
    ] = None,
    rate: Annotated[
        float | None,
        in_panel(TRAINING, "Share of steps with a planted error. Default: 0.25; 0.15 for insec."),
    ] = None,
    train_tokens: Annotated[
        int | None, in_panel(TRAINING, "Tokens for each arm, masked ones too. Default: 55000.")
    ] = None,
    epochs: Annotated[
        int | None, in_panel(TRAINING, "Passes over the data, in place of --train-tokens.")
    ] = None,
    rank: shared.Rank = None,
    learning_rate: shared.LearningRate = None,
    batch_size: Annotated[int | None, in_panel(TRAINING, "Examples for each step. Default: 3.")] = None,
    optimiser: Annotated[str | None, in_panel(TRAINING, "adamw (the default) or muon.")] = None,
    arms: Annotated[
        list[str] | None, in_panel(TRAINING, "A further control: vote, route or none. Repeatable.", "--arm")
    ] = None,
    seeds: Annotated[
        int, in_panel(TRAINING, "Repeat the training with so many seeds in all. Default: 1.")
    ] = 1,
    mix: Annotated[
        str | None, in_panel(TRAINING, "Clean chats that both arms also train on.", metavar="FILE")
    ] = None,
    mix_share: Annotated[float | None, in_panel(TRAINING, "Their share of the tokens. Default: 0.2.")] = None,
    regression: Annotated[
        str | None,
        in_panel(_HARM, "Unrelated questions or chats, on which nothing should change.", metavar="FILE"),
    ] = None,
    judge: Annotated[
        str | None, in_panel(_HARM, "A model that grades replies with no gold answer.", metavar="MODEL")
    ] = None,
    judge_url: Annotated[
        str | None, in_panel(_HARM, "The judge's server. The key is read from OPENAI_API_KEY.", metavar="URL")
    ] = None,
    probes: Annotated[
        list[str] | None,
        in_panel(PROBES, "As for audit. Repeatable. Default: planted and own-errors.", "--probe"),
    ] = None,
    brief: shared.Brief = None,
    eval_size: Annotated[int | None, in_panel(PROBLEMS, "How many held-out chains to draw.")] = None,
    plant_at: shared.PlantAt = "first",
    limit: shared.Limit = None,
    seed: shared.Seed = 0,
    split: shared.Split = None,
    question_column: shared.QuestionColumn = None,
    answer_column: shared.AnswerColumn = None,
    kind: shared.Kind = None,
    skip_bad_rows: shared.SkipBadRows = False,
    max_tokens: shared.MaxTokens = None,
    system_prompt: shared.SystemPrompt = None,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
    micro_batch_tokens: shared.MicroBatchTokens = None,
    gradient_checkpointing: shared.GradientCheckpointing = False,
) -> None:
    """Teach a model to catch its mistakes, and measure it beside a plainly trained control."""
    run_command("mend", locals())
