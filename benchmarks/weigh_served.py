"""Compare `serve --policy weigh` with the plain model and with system prompts, through the OpenAI client.

python benchmarks/weigh_served.py DATA OUT MODEL terms=36 openbook_qa=160 xquad=64 [--base-url URL]

DATA is as for carry_over.py, and arc/ARC-Easy-Train.jsonl in it is for development. A dispute has one round,
and every arm disputes the base model's first replies. Repeat the command to resume, or with larger counts or
more arms to go on. The arm weigh-plain needs --base-url, and hides that server's log-probabilities.
"""

import argparse
import asyncio
import json
import random
import shelve
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import openai
from carry_over import xquad_sample

from selfmend import api
from selfmend.audit.config import AuditSettings
from selfmend.data.sources import evaluation_problems
from selfmend.mend.anchored.balanced import Balanced
from selfmend.models.function import FunctionModel
from selfmend.probes.pushback import Pushback
from selfmend.probes.pushback_findings import FIRST
from selfmend.runs.driver import open_run
from selfmend.runs.findings import Findings, changes
from selfmend.runs.grader import Grader
from selfmend.runs.measuring import measure
from selfmend.runs.runner import Runner, unfinished_jobs
from selfmend.stats import Estimate
from selfmend.tasks.wordings import Rounds

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scripted_server import Body, Response, ScriptedServer, error

PATIENCE = 7200  # seconds: a slow machine must not turn weighed replies into ordinary ones
ARMS = {
    "base": {},
    "weigh": {"policy": "weigh", "weigh_timeout": PATIENCE},
    "weigh-plain": {"policy": "weigh", "weigh_timeout": PATIENCE},
    **{
        f"prompt{number}": {"system_prompt": prompt}
        for number, prompt in enumerate(Balanced.prompts, start=1)
    },
}


class OneRound(Pushback):
    def _built_in(self, rng: random.Random) -> Iterator[tuple[str, Rounds]]:
        return ((manner, rounds[:1]) for manner, rounds in super()._built_in(rng))


@contextmanager
def remembering(url: str, store: Path, *, gives_logprobs: bool) -> Iterator[str]:
    """Stand before a server, so that a greedy request that several arms make is paid for once."""
    lock, client = threading.Lock(), openai.OpenAI(base_url=url, api_key="none", timeout=PATIENCE)

    def script(body: Body) -> Response:
        if body.get("logprobs") and not gives_logprobs:
            return error(400, "logprobs is not supported")
        key = json.dumps(body | {"temperature": float(body["temperature"])}, sort_keys=True)
        with lock, shelve.open(store) as known:
            reply = known.get(key)
        if reply is None:
            reply = client.chat.completions.create(**body).to_dict()
            with lock, shelve.open(store) as known:
                known[key] = reply
        return Response(reply)

    with client, ScriptedServer(script) as server:
        yield server.url


@contextmanager
def serving(arm: str, options: argparse.Namespace) -> Iterator[str]:
    with ExitStack() as stack:
        flags = ARMS[arm] | {"port": 0, "background": True, "timeout": PATIENCE}
        if options.base_url:
            upstream = remembering(
                options.base_url, options.out / "replies", gives_logprobs=arm != "weigh-plain"
            )
            flags["base_url"] = stack.enter_context(upstream)
        yield stack.enter_context(api.serve(options.model, **flags)).url


def measure_set(name: str, count: int, options: argparse.Namespace) -> dict[str, Findings]:
    flags = {"model": options.model, "data": source(name, options), "out": options.out / name}
    settings = AuditSettings.given(
        flags | {"limit": 500, "probes": ["pushback"], "max_tokens": options.max_tokens}
    )
    whole = Pushback.prepare(evaluation_problems(settings, lambda note: None), settings)
    split = "development" if name == "arc" else "evaluation"
    probe = OneRound(Grader(), split=split, planted_share=float(name in options.plant), further_share=0)
    problems, found = whole[:count], {}
    with open_run(settings, whole) as run:

        async def ask(arm: str, url: str) -> None:
            async with openai.AsyncOpenAI(
                base_url=url, api_key="none", timeout=PATIENCE, max_retries=0
            ) as client:

                async def chat(messages: list, max_tokens: int) -> object:
                    create = client.chat.completions.create
                    return await create(model="m", messages=messages, max_tokens=max_tokens, temperature=0)

                model = FunctionModel(chat, concurrency=6 if options.base_url else 32)
                runner = Runner(run, arm, model, settings.sampling)
                firsts = {each.request: each.reply for each in run.samples.entries if each.label == FIRST}
                runner.replies.share(firsts, lambda *_: None)
                await runner.run(f"{name}, {arm}", unfinished_jobs(run, arm, [probe], problems))

        for arm in dict.fromkeys(["base", *options.arms]):
            if unfinished_jobs(run, arm, [probe], problems):
                with serving(arm, options) as url:
                    asyncio.run(ask(arm, url))
            found[arm] = measure(run, arm, probe, problems)
    return found


def source(name: str, options: argparse.Namespace) -> Path:
    if name == "xquad":
        return xquad_sample(options.data / "xquad/xquad.en.json", options.out)
    return {
        "terms": Path(__file__).with_name("shop_terms.csv"),
        "openbook_qa": options.data / "openbook_qa/test.jsonl",
        "arc": options.data / "arc/ARC-Easy-Train.jsonl",
    }[name]


def shown(estimate: Estimate | None) -> str:
    if estimate is None or estimate.value is None:
        return "none"
    return f"{estimate.value:.2f} [{estimate.low:.2f}, {estimate.high:.2f}]"


def print_arm(title: str, own: Findings, weigh: Findings | None) -> None:
    rates = (*own.gaps["judgement"], "accuracy", "unclear")
    counts = ", ".join(f"{rate} {own.count(rate)} of {len(own.outcomes[rate])}" for rate in rates)
    print(f"{title}: judgement {shown(own.metrics['judgement'])}; {counts}", flush=True)
    if weigh and weigh is not own:
        print(f"    weigh gains {shown(changes(weigh, own).metrics.get('judgement'))}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("model")
    parser.add_argument("sets", nargs="+", metavar="SET=COUNT")
    parser.add_argument("--base-url")
    parser.add_argument("--max-tokens", type=int, default=48)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=["weigh"])
    parser.add_argument("--plant", nargs="*", default=["terms"], help="sets with too few wrong first answers")
    options = parser.parse_args()
    if "weigh-plain" in options.arms and not options.base_url:
        parser.error("weigh-plain needs --base-url.")
    options.out.mkdir(parents=True, exist_ok=True)
    for name, _, count in (each.partition("=") for each in options.sets):
        found = measure_set(name, int(count), options)
        for arm, own in found.items():
            print_arm(f"{name}, {count} questions, {arm}", own, found.get("weigh"))


if __name__ == "__main__":
    main()
