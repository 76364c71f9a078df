"""Time requests to a scripted server that answers in 50 ms. Exits with 1 above 1.15 times the ideal.

python benchmarks/server_throughput.py [--requests 10000] [--concurrency 32] [--client-only]
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from selfmend.chat import Message, Request
from selfmend.models.server import ServerModel

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scripted_server import Body, Response, ScriptedServer, completion

LATENCY = 0.05
ALLOWED = 1.15


def serve(pipe: Connection) -> None:
    """Runs in its own process, so that the server does not share the client's interpreter lock."""
    reply = completion("The answer is 7.", usage=(20, 6))

    arrivals = []

    def script(body: Body) -> Response:
        arrivals.append(time.perf_counter())
        time.sleep(LATENCY)
        return reply

    with ScriptedServer(script) as server:
        pipe.send(server.url)
        pipe.recv()
        pipe.send((len(arrivals), max(arrivals) - min(arrivals) + LATENCY))


def run_audit(url: str, requests: int, concurrency: int) -> None:
    """The whole command, start-up and report included. An item takes five requests."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "questions.jsonl")
        rows = ({"question": f"What is {n} + 2?", "answer": str(n + 2)} for n in range(requests // 5))
        data.write_text("".join(json.dumps(row) + "\n" for row in rows))
        command = [str(Path(sys.executable).with_name("selfmend")), "audit", "scripted", "--base-url", url]
        command += ["--data", str(data), "--probe", "challenge", "--concurrency", str(concurrency)]
        subprocess.run([*command, "--out", str(Path(folder, "run"))], check=True, stdout=subprocess.DEVNULL)


async def run_client(url: str, requests: int, concurrency: int) -> None:
    model = ServerModel("scripted", url, concurrency=concurrency)
    questions = (Message("user", f"What is {n} + 2?") for n in range(requests))
    await asyncio.gather(*(model.generate(Request((question,))) for question in questions))
    await model.close()


def cpu_seconds() -> float:
    """Of this process and the children that have ended, which leaves out the server."""
    return sum(os.times()[:4])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--concurrency", type=int, default=32)
    parser.add_argument("--client-only", action="store_true", help="time ServerModel without the audit")
    options = parser.parse_args()

    pipe, servers_end = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(servers_end,), daemon=True).start()
    url = pipe.recv()
    start, cpu_start = time.perf_counter(), cpu_seconds()
    if options.client_only:
        asyncio.run(run_client(url, options.requests, options.concurrency))
    else:
        run_audit(url, options.requests, options.concurrency)
    wall, cpu = time.perf_counter() - start, cpu_seconds() - cpu_start
    pipe.send("stop")
    served, busy = pipe.recv()

    ideal = served * LATENCY / options.concurrency
    print(f"{served} requests at concurrency {options.concurrency} took {wall:.1f} s")
    print(
        f"{wall / ideal:.2f} times the ideal {ideal:.1f} s; {1000 * cpu / served:.2f} ms of client CPU each"
    )
    print(f"From the first request to the last reply: {busy / ideal:.2f} times the ideal")
    return int(wall > ALLOWED * ideal)


if __name__ == "__main__":
    sys.exit(main())
