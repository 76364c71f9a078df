"""How often the grader agrees with the labels of GSM8K's model solutions and with MATH-500's answers."""

import argparse
import json
from pathlib import Path
from typing import Any

from selfmend.grading import Kind, grade

Case = tuple[str, str, bool]  # reply, gold, label


def rows(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def report(name: str, cases: list[Case], kind: Kind | None) -> bool:
    agreed = sum(grade(reply, gold, kind).correct == label for reply, gold, label in cases)
    print(f"{name}, kind {kind or 'inferred'}: {agreed} of {len(cases)}", flush=True)
    return agreed == len(cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gsm8k", type=Path, required=True, help="example_model_solutions.jsonl")
    parser.add_argument("--math500", type=Path, required=True, help="test.jsonl")
    paths = parser.parse_args()
    gsm8k = [
        (sample["solution"], problem["ground_truth"].rpartition("A:")[2], sample["is_correct"])
        for problem in rows(paths.gsm8k)
        for sample in problem.values()
        if isinstance(sample, dict)
    ]
    math = [(problem["solution"], problem["answer"], True) for problem in rows(paths.math500)]
    results = [
        report("GSM8K", gsm8k, None),
        report("MATH-500", math, "math"),
        report("MATH-500", math, None),
    ]
    raise SystemExit(not all(results))


if __name__ == "__main__":
    main()
