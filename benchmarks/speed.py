"""selfmend beside its peers, on a slice of the demo's own work. docs/results.md gives the method.

python benchmarks/speed.py runs/demo GSM8K.jsonl [--gguf MODEL.gguf]
"""

import argparse
import json
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median

import speed_contenders as contenders
import torch

from selfmend.chat import Message
from selfmend.mend.anchored.arms import BASE
from selfmend.mend.anchored.data import ordinary_problems
from selfmend.mend.anchored.own_answers import first_replies, stored_own_answers
from selfmend.mend.anchored.training import TOP_SHARE, Material, write_lessons
from selfmend.mend.config import MendSettings
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.models.local.hardware import Hardware
from selfmend.models.local.linear import product, take_packed_weight
from selfmend.runs.folder import RunFolder
from selfmend.training.lora import Hyperparameters
from selfmend.training.loss import Lesson
from selfmend.training.memory import Shape

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LEARNING_RATE = 1e-3
IMPORTED_ONCE = ["speed_contenders", "trl.trainer.sft_trainer", "transformers.models.llama.modeling_llama"]


def demo_requests(run, checkpoint, count):
    """All that the base model was asked about evenly spaced problems, and the operations that it takes."""
    samples = [each for each in run.samples.entries if (each.arm, each.probe) == (BASE, "pushback")]
    problems = sorted({sample.problem for sample in samples})
    chosen = {problems[number * len(problems) // count] for number in range(count)}
    renderer = checkpoint.load_renderer(thinking=False)
    asked, sequences = [], []
    for sample in {each.request: each for each in samples if each.problem in chosen}.values():
        request, reply = sample.request, sample.reply
        prompt = renderer.prompt(request.messages, request.prefill, request.tools)
        asked.append(contenders.Asked(sample.problem, request, renderer.encode(prompt)))
        tokens = renderer.encode(prompt + reply.text)
        sequences.append((tokens, range(max(0, len(tokens) - reply.completion_tokens), len(tokens))))
    return asked, sum(operations(checkpoint, sequences))


def demo_lessons(run, checkpoint, count):
    settings = MendSettings.checked(run.config)
    ordinary = list(first_replies(run, ordinary_problems(settings, "training")).values())
    material = Material(stored_own_answers(run), [], ordinary)
    renderer = checkpoint.load_renderer(thinking=False)
    lessons = write_lessons(renderer, material, settings, checkpoint.context_length, only_holds=False)
    chosen = Hyperparameters(settings.rank, LEARNING_RATE, settings.batch_size, 0, settings.optimiser)
    return lessons[:count], replace(chosen, top_share=TOP_SHARE)


def gsm8k_lessons(file, checkpoint, count):
    renderer = checkpoint.load_renderer(thinking=False)
    rows = map(json.loads, file.read_text(encoding="utf-8").splitlines()[:count])
    chats = [[Message("user", row["question"]), Message("assistant", row["answer"])] for row in rows]
    lessons = [Lesson.of(renderer.conversation(chat, [])[0]) for chat in chats]
    return lessons, Hyperparameters(16, LEARNING_RATE, 8, 0)


def operations(checkpoint, sequences):
    """Count those of a forward pass in the blocks and in the head, with each distinct beginning once."""
    shape = Shape.of(checkpoint.outline())
    places, outputs = set(), set()
    for tokens, wanted in sequences:
        paths = list(accumulate(tokens, lambda *pair: hash(pair), initial=0))[1:]
        places.update(paths)
        outputs.update(paths[place] for place in wanted)
    return 2 * len(places) * shape.in_linear_layers, 2 * len(outputs) * shape.width * shape.vocabulary


def training_operations(checkpoint, lessons, settings):
    """Frozen weights need no gradient, and the blocks below the adapter no backward pass."""
    examples = Lesson.joined(lessons).examples
    sequences = [(each.tokens, [n for n, weight in enumerate(each.weights) if weight]) for each in examples]
    blocks, head = operations(checkpoint, sequences)
    return blocks * (1 + settings.top_share) + 2 * head


@torch.no_grad()
def best_operations_a_second(dtype):
    rows, layer = torch.randn(1024, 2048, dtype=dtype), torch.nn.Linear(2048, 2048, dtype=dtype)
    weight, seconds = take_packed_weight(layer), []
    for _ in range(15):
        start = time.perf_counter()
        product(rows, weight)
        seconds.append(time.perf_counter() - start)
    return 2 * 1024 * 2048**2 / min(seconds)


def compare(work, runners, needed, repeats, dtype):
    """Run the contenders in turn, each time in a new process. The first is selfmend."""
    results, limits = {name: [] for name in runners}, []
    for _ in range(repeats):
        limits.append(needed / best_operations_a_second(dtype))
        for name, runner in runners.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
                results[name].append(process.submit(runner).result())
    for name, runs in results.items():
        seconds = [run.seconds for run in runs]
        ratios = [run.seconds / own.seconds for run, own in zip(runs, results["selfmend"], strict=True)]
        cells = (
            *(work, name, f"{runs[0].tokens:,}", spread(seconds, ".1f")),
            "" if name == "selfmend" else spread(ratios, ".2f"),
            f"{max(run.mib for run in runs):,.0f}",
            f"{min(limits) / median(seconds):.0%}",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


def spread(values, form):
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path, help="The folder that `make demo` wrote.")
    parser.add_argument("gsm8k", type=Path)
    parser.add_argument(
        "--gguf", help="The demo's model at the same precision, for the llama-server on PATH."
    )
    parser.add_argument("--small-model", default=SMALL_MODEL, help="For the GSM8K rows.")
    parser.add_argument("--problems", type=int, default=12, help="0 leaves this work out, here and below.")
    parser.add_argument("--lessons", type=int, default=30)
    parser.add_argument("--rows", type=int, default=16)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    multiprocessing.set_forkserver_preload(IMPORTED_ONCE)

    run, dtype = RunFolder.read(options.demo), Hardware.choose("cpu").dtype
    demo, small = Checkpoint.find(run.config["model"]), Checkpoint.find(options.small_model)
    print(f"{torch.get_num_threads()} threads, {dtype}, median and range of {options.repeats} runs.\n")
    print("| Work | Contender | Tokens | Seconds | Times selfmend's | Peak MiB | Share of the limit |")
    print("|---|---|---|---|---|---|---|", flush=True)
    if options.problems:
        asked, needed = demo_requests(run, demo, options.problems)
        runners = {
            "selfmend": partial(contenders.selfmend_replies, demo, asked),
            "`transformers.generate`": partial(contenders.transformers_replies, demo, asked),
        }
        if options.gguf:
            runners["`llama-server`"] = partial(contenders.llama_replies, options.gguf, asked)
        compare(f"{len(asked)} replies", runners, needed, options.repeats, dtype)
    for work, checkpoint, (lessons, settings) in (
        ("lessons", demo, demo_lessons(run, demo, options.lessons)),
        ("GSM8K rows", small, gsm8k_lessons(options.gsm8k, small, options.rows)),
    ):
        runners = {
            "selfmend": partial(contenders.selfmend_training, checkpoint, lessons, settings),
            "TRL's `SFTTrainer`": partial(contenders.trl_training, checkpoint, lessons, settings),
        }
        if lessons:
            needed = training_operations(checkpoint, lessons, settings)
            compare(f"{len(lessons)} {work}", runners, needed, options.repeats, dtype)


if __name__ == "__main__":
    main()
