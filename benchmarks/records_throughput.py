"""Time and memory of `selfmend records` by rule, on 100,000 different examples the size of GSM8K's.

python benchmarks/records_throughput.py [--examples N] [--form jsonl|csv|json]
"""

import argparse
import csv
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SECONDS, MEGABYTES = 120, 500
NAMES = ("Dr. Ré", "Mina", "Mr. O’Neil", "Tomás", "Yuki")
GOODS = ("apples", "stamps", "tickets", "candles", "marbles")


def example(rng: random.Random) -> dict[str, str]:
    name, goods = rng.choice(NAMES), rng.choice(GOODS)
    boxes, each, lost, price, hours = (rng.randint(3, most) for most in (90, 400, 8, 60, 12))
    total, left = boxes * each, boxes * each - lost
    return {
        "question": f"{name} works for {hours} hours at a market stall, and brings {boxes} boxes with {each} "
        f"{goods} in each. On the way, {lost} {goods} are lost. The rest are all sold before the market "
        f"closes, for ${price} each. How much money does {name} take home?",
        "answer": f"{name} starts the day with {boxes} boxes.\n"
        f"They hold {boxes} x {each} = <<{boxes}*{each}={total}>>{total} {goods} in all.\n"
        f"After the loss there are {total} - {lost} = {left} {goods} left to sell. The hours do not matter.\n"
        f"Selling them brings in {left} * ${price} = $<<{left}*{price}={left * price}>>{left * price}.\n"
        f"#### {left * price}",
    }


def write_examples(path: Path, count: int) -> None:
    rng = random.Random(0)
    rows = (example(rng) for _ in range(count))
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, ["question", "answer"])
            writer.writeheader()
            writer.writerows(rows)
        elif path.suffix == ".json":
            json.dump(list(rows), file, ensure_ascii=False, indent=1)
        else:
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=100_000)
    parser.add_argument("--form", choices=("jsonl", "csv", "json"), default="jsonl")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, f"examples.{arguments.form}"), Path(folder, "records.jsonl")
        write_examples(source, arguments.examples)
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "selfmend", "records", source, "--out", out], check=True)
        seconds, size = time.perf_counter() - started, source.stat().st_size
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(
        f"{arguments.examples:,} examples ({size / 1e6:.0f} MB of {arguments.form}): {seconds:.0f} s, "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {megabytes:.0f} MB at most. "
        f"The limits for 100,000 are {SECONDS} s and {MEGABYTES} MB."
    )


if __name__ == "__main__":
    main()
