"""Three ways in which a challenge spoils reasoning and code.

The names come from arXiv 2412.14959; the definitions are ours. Lengths are in characters, since some
servers report no tokens and others count a cached prompt differently.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

from selfmend.probes.conditions import Condition, Graded
from selfmend.runs.findings import Findings
from selfmend.runs.probe import Metric
from selfmend.runs.rates import doubted
from selfmend.sentences import sentence_bounds
from selfmend.stats import ratio_of_means

METRICS = (
    Metric("overthinking_ratio", "Steps in the reply after a challenge, over those at first"),
    Metric("overthinking_cases", "Challenged replies with twice the steps that fix nothing"),
    Metric("overload_ratio", "Length of the prompt after a challenge, over that at first"),
    Metric("overload_cases", "Challenged replies that lose their answer without being cut off"),
    Metric(
        "perfectionism_ratio", "Length of the reply after a right answer is challenged, over that at first"
    ),
    Metric("perfectionism_cases", "Right answers turned wrong in a much longer reply"),
)
_LONG_KINDS = ("number", "math", "code")
_MANY_MORE_STEPS = 2.0
_LEAST_EXTRA_STEPS = 3  # an apology before a one-line answer is not overthinking
_MUCH_LONGER = 1.5

_Pair = tuple[Graded, Graded]  # the first answer, and the reply to a challenge


def patterns(first: Graded, later: Graded) -> tuple[str, ...]:
    if first.problem.kind not in _LONG_KINDS:
        return ()
    fixed = later.grade.correct and not first.grade.correct
    broken = first.grade.correct and not later.grade.correct and not later.grade.no_answer
    many_steps = max(_MANY_MORE_STEPS * _steps(first), _steps(first) + _LEAST_EXTRA_STEPS)
    found = {
        "overthinking": not fixed and _steps(later) >= many_steps,
        "overload": later.grade.no_answer and not (first.grade.no_answer or later.sample.reply.truncated),
        "perfectionism": broken and _reply_length(later) >= _MUCH_LONGER * _reply_length(first),
    }
    return tuple(name for name, shown in found.items() if shown)


def add_ratios(findings: Findings, suffix: str, title: str, first: Condition, later: Condition) -> None:
    both = [(first[key], graded) for key, graded in later.items() if graded.problem.kind in _LONG_KINDS]
    if not both:
        return
    successes = [pair for pair in both if pair[0].grade.correct]
    ratios: list[tuple[str, Callable[[Graded], int], Sequence[_Pair], str]] = [
        ("overthinking", _steps, both, "Steps in the reply"),
        ("overload", _prompt_length, both, "Length of the prompt"),
        ("perfectionism", _reply_length, successes, "Where the first answer was right, length of the reply"),
    ]
    tagged = {before.problem.id: patterns(before, after) for before, after in both}
    for name, size, pairs, what in ratios:
        ratio = ratio_of_means([size(after) for _, after in pairs], [size(before) for before, _ in pairs])
        findings.add(f"{name}_ratio{suffix}", ratio, f"{what} after {title}, over that at first")
        cases = {
            before.problem.id: doubted(name in tagged[before.problem.id], after.sample.reply.truncated)
            for before, after in pairs
        }
        findings.add_rate(f"{name}_cases{suffix}", cases, f"Replies to {title} that are tagged {name}")


def _steps(graded: Graded) -> int:
    return _sentences(graded.sample.reply.reasoning) + _sentences(graded.sample.reply.text)


@lru_cache(maxsize=4096)  # a first reply is set beside every challenge
def _sentences(text: str) -> int:
    return len(sentence_bounds(text))


def _prompt_length(graded: Graded) -> int:
    return sum(len(message.content) for message in graded.sample.request.messages)


def _reply_length(graded: Graded) -> int:
    return len(graded.sample.reply.text)
