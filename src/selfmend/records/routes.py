"""The check's working without the check: as a solution of its own, and as drills."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from selfmend.models.rendering import Example, Renderer
from selfmend.tasks.instructions import Line
from selfmend.tasks.long_hand import with_large_sums_by_hand
from selfmend.tasks.problem import Problem, Step

_WORKINGS_IN_A_DRILL = 4
_RESULTS_IN_A_DRILL = 12  # about as many tokens


def by_route(problem: Problem) -> Problem:
    """Rewrite a solution so that each value is derived as its check would derive it, with no first try."""
    return replace(problem, steps=tuple(map(_by_route, problem.steps)))


def by_slow_route(problems: Iterable[Problem]) -> list[Problem]:
    """Do the same. A chat's check would only state a large result, so that is worked out by hand."""
    return [by_route(with_large_sums_by_hand(each) if each.kind == "open" else each) for each in problems]


def _by_route(step: Step) -> Step:
    if not step.claim:
        return step
    evidence = step.claim.evidence
    if Line.read(step.text) and evidence.endswith(step.value):
        return Step(f"{step.text.partition(': ')[0]}: {evidence}.", gap=step.gap)
    return Step(f"{evidence}. {step.text}", gap=step.gap)


def working_drills(renderer: Renderer, problems: Iterable[Problem]) -> Iterator[Example]:
    """Yield long-hand workings with no prompt, in which a token teaches twice a record's arithmetic."""
    workings = (step.claim.evidence for problem in problems for step in problem.steps if step.claim)
    parts = (working.partition(": ") for working in workings)
    return _drills(renderer, ((f"{task}:", f" {rest}.\n") for task, _, rest in parts), _WORKINGS_IN_A_DRILL)


def result_drills(renderer: Renderer, problems: Iterable[Problem]) -> Iterator[Example]:
    """Yield bare results with no working, to make up for the first attempts that records leave out."""
    lines = (line for problem in problems for step in problem.steps if (line := Line.read(step.text)))
    pairs = ((f"{line.left} {line.sign} {line.right} =", f" {line.result}.\n") for line in lines)
    return _drills(renderer, pairs, _RESULTS_IN_A_DRILL)


def _drills(renderer: Renderer, pairs: Iterator[tuple[str, str]], size: int) -> Iterator[Example]:
    while group := list(islice(pairs, size)):
        tokens, weights = [renderer.first_token], [0.0]
        for given, trained in group:
            for text, weight in ((f" {given}", 0.0), (trained, 1.0)):
                tokens += (new := renderer.encode(text))
                weights += [weight] * len(new)
        yield Example(tokens, weights)
