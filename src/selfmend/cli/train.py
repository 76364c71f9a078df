"""The flags of `selfmend train`."""

import os
from typing import Annotated

from selfmend.cli import options as shared
from selfmend.cli.options import LOCAL, PROBLEMS, TRAINING, in_panel
from selfmend.cli.running import run_command


def train(
    model: shared.ModelName,
    data: Annotated[
        str, in_panel(PROBLEMS, "Records or plain examples: a file or a hub id.", metavar="FILE")
    ],
    out: shared.Out = None,
    require: shared.Require = None,
    epochs: Annotated[int | None, in_panel(TRAINING, "Passes over the data. Default: 1.")] = None,
    train_tokens: Annotated[
        int | None, in_panel(TRAINING, "Tokens to train on, masked ones too, in place of --epochs.")
    ] = None,
    rank: shared.Rank = None,
    learning_rate: shared.LearningRate = None,
    batch_size: Annotated[
        int | None, in_panel(TRAINING, "Examples for each step, over all processes. Default: 8.")
    ] = None,
    seed: shared.Seed = 0,
    split: shared.Split = None,
    question_column: shared.QuestionColumn = None,
    answer_column: shared.AnswerColumn = None,
    skip_bad_rows: shared.SkipBadRows = False,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
    micro_batch_tokens: shared.MicroBatchTokens = None,
    gradient_checkpointing: shared.GradientCheckpointing = False,
    fsdp: Annotated[
        bool, in_panel(LOCAL, "Under torchrun, divide the weights between the processes.", "--fsdp")
    ] = False,
) -> None:
    """Train a LoRA adapter on records, or on plain examples as they are."""
    if os.environ.get("RANK", "0") != "0":  # under a launcher, only the first process has a result
        require = None
    run_command("train", locals())
