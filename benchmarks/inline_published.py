"""What `inline` gains on SVAMP and GSM8K as published, with the errors counted by kind.

python benchmarks/inline_published.py DATA OUT MODEL svamp=100 gsm8k=100

DATA holds svamp/SVAMP.json (Patel et al. 2021) and gsm8k/test.jsonl (Cobbe et al. 2021). A wrong reply is
cut off if it reached the token limit, miscalculated if it has a false calculation, and otherwise misread.
The same command resumes the run.
"""

import argparse
import asyncio
import json
import random
from collections import Counter
from pathlib import Path

from selfmend.chat import Message, Reply, Request
from selfmend.grading import grade
from selfmend.models.opening import Access, open_model
from selfmend.repair.calculator import false_calculations
from selfmend.repair.catalogue import Options, find_policy
from selfmend.runs.folder import RunFolder
from selfmend.runs.runner import Runner, SamplingConfig
from selfmend.stats import paired_difference
from selfmend.tasks.problem import Problem

KINDS = ("right", "misread", "miscalculated", "cut off")


def read_set(data: Path, name: str) -> list[dict[str, str]]:
    if name == "svamp":
        rows = json.loads((data / "svamp/SVAMP.json").read_bytes())
        pairs = [(f"{row['Body'].rstrip('.')}. {row['Question']}", str(int(row["Answer"]))) for row in rows]
    else:
        rows = map(json.loads, (data / "gsm8k/test.jsonl").read_bytes().splitlines())
        pairs = [(row["question"], row["answer"].rpartition("#### ")[2]) for row in rows]
    random.Random(0).shuffle(pairs)
    return [{"question": question, "answer": answer} for question, answer in pairs]


def kind_of(reply: Reply, answer: str) -> str:
    if grade(reply.text, answer, "number").correct:
        return "right"
    if reply.truncated:
        return "cut off"
    return "miscalculated" if any(false_calculations(reply.text)) else "misread"


async def measure(options: argparse.Namespace, model, name: str, count: int) -> None:
    rows = read_set(options.data, name)[:count]
    problems = [Problem(f"{name}-{number}", **row) for number, row in enumerate(rows)]
    inline, kinds = find_policy("inline", Options(verifier="arithmetic")), []

    async def work(problem, generate):
        request = Request((Message("user", problem.question),), max_tokens=options.max_tokens)
        replies = await generate(request), (await inline.apply(request, generate, "number")).reply
        kinds.append([kind_of(reply, problem.answer) for reply in replies])

    config = {"command": "benchmark", "model_identity": model.identity, "max_tokens": options.max_tokens}
    with RunFolder.start(options.out / name, config, problems, {}) as run:
        runner = Runner(run, "", model, SamplingConfig(options.max_tokens, 0))
        await runner.run_stage(name, "inline", problems, work)
    before, after = zip(*kinds, strict=True)
    for arm, found in (("alone", Counter(before)), ("inline", Counter(after))):
        print(f"{len(kinds)} of {name}, {arm}:", ", ".join(f"{found[kind]} {kind}" for kind in KINDS))
    gain = paired_difference(*([kind == "right" for kind in arm] for arm in (after, before)))
    broken = sum(first == "right" != last for first, last in kinds)
    print(f"Gain {gain.value:.2f} [{gain.low:.2f}, {gain.high:.2f}]; {broken} broken", flush=True)


async def main(options: argparse.Namespace) -> None:
    model = open_model(options.model, Access(options.base_url), thinking=None)
    try:
        for name, _, count in (each.partition("=") for each in options.sets):
            await measure(options, model, name, int(count))
    finally:
        await model.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("model")
    parser.add_argument("sets", nargs="+", metavar="SET=COUNT")
    parser.add_argument("--base-url")
    parser.add_argument("--max-tokens", type=int, default=320)
    asyncio.run(main(parser.parse_args()))
