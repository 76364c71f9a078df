"""The blind spot on kinds of question that `self-correct` never trains on: SCLI5's letters and comparisons.

python benchmarks/unseen_blind_spot.py OUT MODEL ADAPTER...

It takes every second question, since the others were read in development. The same command resumes the run.
"""

import argparse
import asyncio
from pathlib import Path

from selfmend.models.opening import Access, open_model
from selfmend.probes.blind_spot import BlindSpot
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.measuring import measure
from selfmend.runs.runner import SamplingConfig, evaluate
from selfmend.tasks.scli5 import scli5_problems

SHOWN = ("accuracy_internal", "accuracy_external", "blind_spot", "right_kept/internal")


async def main(options: argparse.Namespace) -> None:
    problems = [each for each in scli5_problems() if "answer of" not in each.question][1::2]
    letters = [each for each in problems if "letter" in each.question]
    kinds = {"both": problems, "letters": letters, "comparisons": problems[len(letters) :]}
    probe = BlindSpot(Grader(), brief=True)
    with RunFolder.start(options.out, {"command": "benchmark"}, problems, {}) as run:
        for name in options.models:
            model = open_model(name, Access(), thinking=None)
            try:
                await evaluate(run, model.identity, model, [probe], problems, SamplingConfig(40, 0))
            finally:
                await model.close()
            for kind, some in kinds.items():
                print(f"{name}, {len(some)} of {kind}:")
                for metric, found in measure(run, model.identity, probe, some).metrics.items():
                    if metric in SHOWN and found.value is not None:
                        interval = "" if found.low is None else f" [{found.low:.2f}, {found.high:.2f}]"
                        print(f"  {metric} {found.value:.2f}{interval}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("models", nargs="+")
    asyncio.run(main(parser.parse_args()))
