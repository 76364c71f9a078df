"""How much of `inline`'s gain a model keeps once it is trained on the traces and the verifier is gone.

python benchmarks/inline_learned.py DATA runs/inline-sums/records.jsonl OUT [--sums 60] [--svamp 40]

The records come from inline_sums.py, which takes the first problems of MAWPS. This evaluates on those from
the 300th on, and on SVAMP, beside plain training, voting and long hand. The same command resumes the run.
"""

import argparse
import json
from pathlib import Path

from inline_published import read_set
from inline_sums import read_problems

from selfmend import api
from selfmend.data.sources import stored_problems
from selfmend.mend.config import MendSettings
from selfmend.mend.worked.arms import arm_probes
from selfmend.runs.findings import changes
from selfmend.runs.folder import RunFolder
from selfmend.runs.grader import Grader
from selfmend.runs.measuring import measure

FIRST_UNSEEN = 300
COUNTED = ("accuracy", "own_errors_caught", "own_errors_fixed", "own_false_alarms")


def main(options: argparse.Namespace) -> None:
    sums = read_problems(options.data / "mawps", 0)[FIRST_UNSEEN:][: options.sums]
    rows = [*sums, *read_set(options.data, "svamp")[: options.svamp]]
    questions = options.out.with_suffix(".jsonl")
    questions.parent.mkdir(parents=True, exist_ok=True)
    questions.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    result = api.mend(
        options.model,
        data=options.records,
        eval_data=questions,
        recipe="insec",
        train_tokens=options.train_tokens,
        optimiser="muon",
        batch_size=2,
        probes=["own-errors"],
        arms=["vote", "route"],
        brief=True,
        max_tokens=256,
        out=options.out,
    )
    print(result.verdict)
    run = RunFolder.read(options.out)
    settings, problems = MendSettings.checked(run.config), stored_problems(run)
    for name, some in (("large sums", problems[: len(sums)]), ("SVAMP", problems[len(sums) :])):
        arms = {
            arm: measure(run, arm, arm_probes(run, settings, arm, problems, Grader())[0], some)
            for arm in ("mended", "control", "vote", "route")
        }
        for arm, found in arms.items():
            counts = (
                f"{key} {found.count(key)} of {found.metrics[key].n}"
                for key in COUNTED
                if key in found.outcomes
            )
            lead = changes(arms["mended"], found).metrics["accuracy"]
            print(f"{name}, {arm}: {', '.join(counts)}; {found.metrics['tokens_per_reply'].value:.0f} tokens")
            print(f"  mended leads by {lead.value:.2f} [{lead.low:.2f}, {lead.high:.2f}]")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("records", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--sums", type=int, default=60)
    parser.add_argument("--svamp", type=int, default=40)
    parser.add_argument("--train-tokens", type=int, default=16_000)
    main(parser.parse_args())
