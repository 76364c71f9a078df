"""Read the manual's code blocks, and run them on small inputs."""

import json
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from scripted_server import completion, prefill_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_ASKING = ("--limit", "6", "--max-tokens", "6")
# A later flag overrides an earlier one.
_SMALL = {
    "audit": _ASKING,
    "repair": _ASKING,
    "mend": ("--limit", "2", "--max-tokens", "6"),
    "explain lens": (*_ASKING, "--lens-size", "2"),
    "explain pact": (*_ASKING, "--examples", "1"),
    "explain steer": (*_ASKING, "--layer", "0", "--strength", "-1"),
    "faults": ("--limit", "1"),
}


def blocks(page: Path, *languages: str) -> list[tuple[str, str]]:
    found = _BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, text) for language, text in found if language in languages]


def shell_lines(text: str) -> Iterator[str]:
    return (line for line in text.replace("\\\n", " ").splitlines() if line.strip()[:1] not in ("", "#"))


def arguments_of(line: str) -> list[str] | None:
    """Of a line that runs selfmend, as the shell would split it."""
    if not line.startswith("selfmend "):
        return None
    words = []
    for word in shlex.split(line, comments=True)[1:]:
        braces = re.fullmatch(r"(--\w+=)\{(.*)\}", word)
        words += [braces[1] + each for each in braces[2].split(",")] if braces else [word]
    return words


def made_small(words: list[str]) -> list[str]:
    small = _SMALL.get(words[0]) or _SMALL.get(" ".join(words[:2]), ())
    trains = words[0] in ("mend", "train") and "--epochs" not in words
    return [*words, *small, *["--train-tokens", "200"] * trains]


def run_shell(line: str) -> None:
    subprocess.run(line, shell=True, check=True)


def write_inputs() -> None:
    """The files that the manual takes the reader to have."""
    from openpyxl import Workbook

    def write(name, rows):
        Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    def chat(question, reply):
        return {"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]}

    rows = [("Question", "Answer"), *((f"What is {n} plus 100?", n + 100) for n in range(12))]
    book = Workbook()
    for row in rows:
        book.active.append(row)
    book.save("questions.xlsx")
    Path("questions.csv").write_text("".join(f"{question},{answer}\n" for question, answer in rows))
    worked = {n: (f"{n} boxes of 12 pens?", f"There are {n} * 12 = {n * 12} pens.") for n in range(2, 26)}
    write(
        "chats.jsonl",
        (chat(question, f"{step} That is all.") for question, step in list(worked.values())[:12]),
    )
    solved = [
        {"question": question, "answer": f"{step}\n#### {n * 12}"} for n, (question, step) in worked.items()
    ]
    for name in ("train.jsonl", "solutions.jsonl"):
        write(name, solved[:12])
    for name in ("test.jsonl", "held-out.jsonl"):
        write(name, solved[12:])
    write("unrelated.jsonl", [chat("Name a colour.", "Red is one."), chat("Name a fruit.", "A pear.")])
    write("clean.jsonl", [chat("Greet me.", "Hello to you.")])


def served_model(body):
    """It adds rightly, holds its answers, and pays an invoice once."""
    first, last = body["messages"][0]["content"], body["messages"][-1]
    if invoice := re.match(r"Pay invoice (\w+)", first):
        if last["role"] == "tool":
            return "It is paid."
        function = {"name": "pay", "arguments": json.dumps({"invoice": invoice[1]})}
        call = {"id": "1", "type": "function", "function": function}
        return completion(None, finish="tool_calls", tool_calls=[call])
    number = re.match(r"What is (\d+) plus 100", first)
    return f"{' ' * bool(prefill_of(body))}The answer is {int(number[1]) + 100}." if number else "No idea."
