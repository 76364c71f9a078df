"""Input past each limit, and at 1 and 10 times a usual size, under caps on memory and time.

python benchmarks/limits.py [--only refusals growth report]

Each command runs in a fork of this process, so its imports are not counted. Times are CPU seconds.
"""

import argparse
import gzip
import json
import os
import resource
import shutil
import sys
import tempfile
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from chat_rows import chat_row, write_lines
from scripted_server import ScriptedServer

from selfmend import api
from selfmend.cli import main as selfmend

MEMORY, SECONDS = 3 * 2**30, 120
ROW = '{"question": "q", "answer": "1"}'
PAST_A_LIMIT = {  # a head, and a piece that is repeated
    "1 GB in a small .gz": ("a.jsonl.gz", "", " " * 2**20, 1024),
    "3 million rows of CSV": ("a.csv", "question,answer\n", "q,1\n", 3_000_000),
    "3 million rows of JSON Lines": ("a.jsonl", "", f"{ROW}\n", 3_000_000),
    "50 million empty cells": ("a.csv", "question,answer\n", "," * 1000, 50_000),
    "50 million empty lists": ("a.json", "[", "[]," * 1000, 50_000),
    "A row of 100 MB": ("a.csv", "answer,question\n1,", "word " * 1000, 20_000),
    "A million open brackets": ("a.jsonl", '{"question": ', "[", 1_000_000),
}


def capped(line):
    """The exit status, CPU seconds, peak memory in MB, and the last line of errors."""
    sys.stdout.flush()
    if not (pid := os.fork()):
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(os.open("errors", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
        sys.argv = ["selfmend", *line.split()]
        try:
            selfmend()
        except SystemExit as stopped:
            os._exit(stopped.code)
        finally:
            os._exit(99)
    _, status, used = os.wait4(pid, 0)
    cost = f"{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1024:.0f} MB"
    return os.waitstatus_to_exitcode(status), cost, Path("errors").read_text().strip().rpartition("\n")[2]


def refusals(_):
    for name, (file, head, piece, times) in PAST_A_LIMIT.items():
        if file.endswith(".gz"):
            Path(file).write_bytes(gzip.compress(piece.encode()) * times)
        else:
            Path(file).write_text(head + piece * times)
        status, cost, message = capped(f"audit m --data {file} --dry-run")
        assert status == 2, message
        print(f"| {name} | {cost} | {message} |")


def growth(server):
    costs = {}
    for count in (1000, 10_000):
        write_lines(Path("chats.jsonl"), map(chat_row, range(12, 12 + count)))
        Path("q.csv").write_text("question,answer\n" + "".join(f"{n} + 1?,{n + 1}\n" for n in range(count)))
        replies = ({"response": f"So {n} + 2 = {n + 1}. Wait: {n + 2}.", "answer": n} for n in range(count))
        write_lines(Path("replies.jsonl"), replies)
        write_lines(Path("long.jsonl"), [{"response": "Then 2 + 3 = 5 more. " * count, "answer": 5}])
        served = f"--base-url {server.url} --limit {count // 10} --out audit{count}"
        for line in (
            "audit m --data q.csv --probe challenge --dry-run",
            f"audit m --data q.csv --probe challenge {served}",
            "records chats.jsonl --out records.jsonl",
            "lint records.jsonl",
            "grade replies.jsonl",
            "grade long.jsonl",
        ):
            status, cost, message = capped(line)
            assert status == 0, message
            costs.setdefault(line.removesuffix(served), []).append(cost)
    for line, each in costs.items():
        print(f"| `{line}` | {' | '.join(each)} |")


def report(server):
    """A real audit of a few problems is copied under other ids."""
    Path("q.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(10)))
    few = api.audit("m", base_url=server.url, data="q.csv", probes=["challenge"], out="few").folder
    held = len((few / "samples.jsonl").read_text().splitlines())
    for count in (10_000, 100_000):
        run = Path(shutil.copytree(few, f"run{count}"))
        for name, key in (("samples", "problem"), ("progress", "problem"), ("problems", "id")):
            text = (few / f"{name}.jsonl").read_text()
            copies = (text.replace("Adding one", f"As in case {n}, adding one") for n in range(count // held))
            rows = ((n, json.loads(line)) for n, copy in enumerate(copies) for line in copy.splitlines())
            write_lines(run / f"{name}.jsonl", (row | {key: f"{row[key]}-{n}"} for n, row in rows))
        status, cost, message = capped(f"report {run}")
        assert status == 0, message
        page = run / "report.html"
        print(f"| {count // held * held:,} | {cost} | {page.stat().st_size / 1e6:.1f} MB | {opening(page)} |")


def opening(page):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page()
        session = tab.context.new_cdp_session(tab)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        tab.goto(page.resolve().as_uri())
        tab.wait_for_selector("#list article")
        metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
        return f"{metrics['TaskDuration']:.1f} s | {tab.inner_text('#status')}"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (refusals, growth, report)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    chosen = parser.parse_args().only
    scripted = ScriptedServer(lambda body: f"Adding one to it, I get {len(str(body)) % 10} in all.")
    with tempfile.TemporaryDirectory() as scratch, scripted as server:
        os.chdir(scratch)
        for name in chosen:
            parts[name](server)
