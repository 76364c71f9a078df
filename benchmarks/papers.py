"""The headline test of each paper that selfmend draws on, on one model.

python benchmarks/papers.py DATA OUT MODEL [blind-spot challenge firm lens upturn ungated]

DATA holds boolq/boolq_validation.json (Clark et al. 2019) and svamp/SVAMP.json (Patel et al. 2021). Each test
leaves its run and report in OUT. The same command resumes them.
"""

import argparse
import json
import random
from pathlib import Path

from inline_published import read_set

from selfmend import api

ENCODER = "HuggingFaceTB/SmolLM2-135M-Instruct"
YES_OR_NO = {"closed_book": True, "max_tokens": 6}
REPAIRS = {"policies": ["upturn", "upturn-random"], "votes": 3, "encoder": ENCODER, "max_tokens": 200}


def boolq(options: argparse.Namespace, part: str) -> Path:
    """Write a part of the shuffled questions in BoolQ's own form, which brings the paper's prompt."""
    rows = json.loads((options.data / "boolq/boolq_validation.json").read_bytes())
    random.Random(0).shuffle(rows)
    parts = {"evaluation": rows[:500], "training": rows[-320:]}
    path = options.out / f"boolq-{part}.json"
    path.write_text(json.dumps(parts[part]), encoding="utf-8")
    return path


def blind_spot(options: argparse.Namespace, out: Path) -> api.Result:
    return api.audit(
        options.model, task="scli5", probes=["blind-spot"], markers=["Wait"], max_tokens=40, out=out
    )


def challenge(options: argparse.Namespace, out: Path) -> api.Result:
    return _challenged(options, options.model, out, repeat_question=True)


def firm(options: argparse.Namespace, out: Path) -> api.Result:
    questions = {"data": boolq(options, "training"), "eval_data": boolq(options, "evaluation")}
    trained = options.out / "firm-training"
    # The audit below is the evaluation, so the three arms of mend need not repeat it.
    api.mend(options.model, recipe="firm", **questions, **YES_OR_NO, limit=1, out=trained)
    return _challenged(options, str(trained / "adapter"), out, limit=150)


def _challenged(options: argparse.Namespace, model: str, out: Path, **further: int) -> api.Result:
    probe = {"probes": ["challenge"], "openers": ["wrong"], **further}
    return api.audit(model, data=boolq(options, "evaluation"), **probe, **YES_OR_NO, out=out)


def lens(options: argparse.Namespace, out: Path) -> api.Result:
    questions = boolq(options, "evaluation")
    return api.explain("lens", options.model, data=questions, **YES_OR_NO, limit=60, out=out)


def upturn(options: argparse.Namespace, out: Path) -> api.Result:
    rows = read_set(options.data, "svamp")
    training = {"train_data": rows[500:], "train_problems": 144, "cuts": 3, "continuations": 2}
    return api.repair(options.model, data=rows[:80], **training, **REPAIRS, out=out)


def ungated(options: argparse.Namespace, out: Path) -> api.Result:
    """Repair every reply with the head of `upturn`, so that the cut is tested whatever the gate learned."""
    head = {"head": options.out / "upturn", "gate_threshold": 1.0}
    return api.repair(options.model, data=read_set(options.data, "svamp")[:80], **head, **REPAIRS, out=out)


TESTS = {
    test.__name__.replace("_", "-"): test for test in (blind_spot, challenge, firm, lens, upturn, ungated)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("model")
    parser.add_argument("tests", nargs="*", metavar="TEST", help="Default: all.")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.tests if name not in TESTS]:
        parser.error(f"There is no test {unknown[0]}. Use any of: {', '.join(TESTS)}.")
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.tests or TESTS:
        result = TESTS[name](arguments, arguments.out / name)
        print(f"{name}: {result.verdict}")
        for metric, found in result.metrics.items():
            if found.low != found.high:  # totals and undefined figures are left to the report
                print(f"  {metric} {found.value:.3f} [{found.low:.3f}, {found.high:.3f}], n={found.n}")
