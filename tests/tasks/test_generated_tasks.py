import random
import re
from itertools import combinations

import pytest

from selfmend.grading import grade
from selfmend.tasks.catalogue import TASKS
from selfmend.tasks.planting import plant, wrong_value
from selfmend.tasks.units import FAMILIAR_FACTS, UNFAMILIAR_FACTS, plural

GENERATED = ["conversions", "chains", "chains-small"]


@pytest.mark.parametrize("name", GENERATED)
def test_no_problem_is_in_two_splits_whatever_the_seeds(name):
    seeds = {"training": [0], "development": [0, 1], "evaluation": [0, 1, 2]}
    splits = [[p for seed in seeds[split] for p in TASKS[name].problems(split, seed)] for split in seeds]
    for first, second in combinations(splits, 2):
        assert {p.id for p in first}.isdisjoint(p.id for p in second)
        assert {p.question for p in first}.isdisjoint(p.question for p in second)
    assert not any(problem.unfamiliar for problem in splits[0])


@pytest.mark.parametrize("name", GENERATED)
def test_the_judge_passes_every_right_step_and_no_planted_one(name):
    task, rng = TASKS[name], random.Random(0)
    problems = task.problems("evaluation", 0)
    assert problems == task.problems("evaluation", 0) != task.problems("evaluation", 1)
    assert sum(not problem.unfamiliar for problem in problems) >= 100
    for problem in problems:
        assert grade(problem.solution, problem.answer).correct
        for step in problem.steps[:-1]:
            assert task.judge(problem, step.text) is True
            if step.claim:
                assert task.judge(problem, plant(step, rng).text) is False
                assert re.search(rf"\b{step.value}\b", step.claim.evidence)


def test_training_shows_every_familiar_fact_and_no_other():
    text = " ".join(problem.solution for problem in TASKS["conversions"].problems("training", 0))
    assert len(set(FAMILIAR_FACTS)) >= 40
    for fact in FAMILIAR_FACTS + UNFAMILIAR_FACTS:
        assert (f" {plural(fact.part)} in 1 {fact.unit}." in text) == (fact in FAMILIAR_FACTS)


@pytest.mark.parametrize(
    ("sentence", "verdict"),
    [
        ("There are 3600 seconds in 1 hour.", True),
        ("There are 24 hours in 1 day.", False),
        ("So 5 x 60 = 300 seconds.", False),
        ("That makes 3 * 60 = 170.", False),
        ("Let me think.", None),
    ],
)
def test_a_conversion_step_must_be_true_and_belong_to_the_problem(sentence, verdict):
    task = TASKS["conversions"]
    problem = next(p for p in task.problems("training", 0) if p.id.endswith("hours in seconds"))
    assert task.judge(problem, sentence) is verdict


def test_chains_keep_their_ranges_and_their_answers_follow_from_the_question():
    for problem in TASKS["chains"].problems("evaluation", 0):
        start, *moves = problem.question.removesuffix(". What is the result?").split(". ")
        value = int(start.removeprefix("Start with "))
        assert 11 <= value <= 99
        assert len(moves) in ((6,) if problem.unfamiliar else (3, 4, 5))
        assert any(move.endswith(" it") for move in moves) == problem.unfamiliar
        for move in moves:
            verb, operand = move.split()[0], int(move.split()[-1].replace("it", "0"))
            assert operand in {"Multiply": range(2, 10), "Double": [0], "Square": [0]}.get(
                verb, range(11, 100)
            )
            factor = {"Multiply": operand, "Double": 2, "Square": value}.get(verb, 1)
            value = value * factor + {"Add": operand, "Subtract": -operand}.get(verb, 0)
            assert problem.unfamiliar or 10 <= value <= 999
        assert str(value) == problem.answer


def test_a_misread_chain_step_is_wrong_though_its_arithmetic_holds():
    task = TASKS["chains"]
    assert task.judge(task.problems("evaluation", 0)[0], "Step 1: 2 + 2 = 4.") is False


@pytest.mark.parametrize(
    ("value", "style"),
    [
        ("0", r"\d+"),
        ("60", r"[1-9]\d*"),
        ("1,200", r"\d{1,3}(,\d{3})*"),
        ("2.50", r"\d+\.\d\d"),
        ("-8", r"-\d+"),
    ],
)
def test_wrong_values_differ_and_keep_the_style(value, style):
    wrong = {wrong_value(value, random.Random(seed)) for seed in range(200)}
    assert value not in wrong
    assert len(wrong) > 5
    assert all(re.fullmatch(style, text) for text in wrong)


def test_errors_vary_in_size_and_sign():
    errors = [int(wrong_value("480", random.Random(seed))) - 480 for seed in range(200)]
    assert {len(str(abs(error))) for error in errors} == {1, 2, 3, 4}
    assert 60 < sum(error > 0 for error in errors) < 140
