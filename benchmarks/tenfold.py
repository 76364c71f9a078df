"""Time and peak memory of a local audit and of training, at ten times the items.

python benchmarks/tenfold.py GSM8K.jsonl BOOLQ.json [--questions 20] [--rows 20]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from speed import SMALL_MODEL, timed


def audit(options, times, folder):
    source = [f"--data={options.boolq}", f"--limit={times * options.questions}"]
    return ["audit", options.model, "--probe=challenge", "--brief", "--max-tokens=16", *source]


def train(options, times, folder):
    rows = Path(options.gsm8k).read_text().splitlines(keepends=True)[: times * options.rows]
    (folder / "rows.jsonl").write_text("".join(rows))
    return ["train", options.model, f"--data={folder / 'rows.jsonl'}", "--epochs=1"]


def measured(work, options, times):
    with tempfile.TemporaryDirectory() as folder:
        command = work(options, times, Path(folder))
        return timed([sys.executable, "-m", "selfmend", *command, f"--out={folder}/run"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gsm8k")
    parser.add_argument("boolq")
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--questions", type=int, default=20)
    parser.add_argument("--rows", type=int, default=20)
    arguments = parser.parse_args()
    print("| Work | Seconds | At ten times the items | Peak MiB | At ten times the items |")
    print("|---|---|---|---|---|")
    for job in (audit, train):
        few, many = (measured(job, arguments, times) for times in (1, 10))
        cells = (f"{few[key]:.0f} | {many[key]:.0f} ({many[key] / few[key]:.2f}x)" for key in few)
        print(f"| {job.__name__} | {' | '.join(cells)} |", flush=True)
