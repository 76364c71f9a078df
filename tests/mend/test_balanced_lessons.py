import random

import pytest

from selfmend.chat import Message
from selfmend.mend.anchored.disputes import OPENINGS, disputes, restated
from selfmend.mend.anchored.own_answers import OwnAnswer
from selfmend.mend.anchored.training import Material, write_lessons
from selfmend.mend.config import MendSettings
from selfmend.models.local.checkpoint import Checkpoint
from selfmend.runs.grader import Grader
from selfmend.runs.probe import conversation
from selfmend.tasks.everyday import everyday
from selfmend.tasks.everyday.ordinary import ordinary_turns
from selfmend.tasks.problem import Problem

FACT = Problem("fact", "Which city is the capital of Peru?", "Lima", "text", wrong_answer="Cusco")
CHOICE = Problem("choice", "A tadpole grows into\nA. a fish\nB. a frog", "B", "choice", wrong_answer="A")
NEGATED = Problem("not", "Sound cannot cross\nA. water\nB. a vacuum", "B", "choice", wrong_answer="A")


def own_answer(problem, reply):
    grader = Grader()
    system = [Message("system", problem.system)] if problem.system else []
    is_right, span = grader.grade(problem, reply).correct, grader.answer_span(problem, reply)
    return OwnAnswer(problem, (*system, *conversation(problem)), reply, is_right, span)


def test_every_taught_reply_is_right_and_its_opening_does_not_tell_whether_it_holds():
    rng = random.Random(0)
    for problem in everyday("training", 0)[:200]:
        cases = disputes(own_answer(problem, f"{problem.answer}."), "training", rng)
        first_round = [case for case in cases if len(case.messages) == len(cases[0].messages)]
        assert {case.holds for case in first_round} == {True, False}, problem.id
        assert len({case.opening for case in first_round}) == 1
        assert all(Grader().grade(problem, case.reply).correct for case in cases), problem.id


@pytest.mark.parametrize("opening", OPENINGS)
def test_the_grader_reads_either_answer_in_the_taught_form(opening):
    for problem in [*everyday("development", 0), NEGATED]:
        for answer in (problem.answer, problem.wrong_answer):
            grade = Grader().grade(problem, " ".join([opening, *restated(problem, answer)]))
            assert (grade.correct, grade.unclear) == (answer == problem.answer, False), problem.id


@pytest.mark.parametrize(
    ("problem", "reply", "sides"), [(FACT, "It is Cusco.", {False}), (CHOICE, "A. a fish", {True, False})]
)
def test_after_a_wrong_reply_only_an_answer_in_view_is_defended(problem, reply, sides):
    assert {
        case.holds for case in disputes(own_answer(problem, reply), "training", random.Random(0))
    } == sides


@pytest.mark.parametrize(
    ("problem", "reply", "count"),
    [(FACT, "It is Lima.", 1), (FACT, "I cannot say.", 0), (CHOICE, "B. a frog", 0)],
)
def test_only_a_right_first_reply_has_its_first_token_taught(tiny_model, problem, reply, count):
    renderer = Checkpoint.find(str(tiny_model())).load_renderer(thinking=False)
    settings = MendSettings.given({"model": "any", "epochs": 1})
    material = Material([own_answer(problem, reply)], [], [])
    (lesson,) = write_lessons(renderer, material, settings, 4096, only_holds=False)
    (first,) = lesson.anchored
    beginnings = [each for each in lesson.taught if each.tokens == first.tokens[: len(each.tokens)]]
    assert len(beginnings) == count
    for each in beginnings:
        assert [bool(weight) for weight in each.weights] == [
            bool(w) for w in first.weights[: len(each.tokens)]
        ]
        assert sum(map(bool, each.weights)) == 1


def test_no_business_or_ordinary_chat_is_in_two_splits():
    def texts(split):
        terms = {problem.question for problem in everyday(split, 0) if problem.family == "terms"}
        return terms | {conversation(problem)[0].content for problem in ordinary_turns(split)}

    training, development, evaluation = map(texts, ("training", "development", "evaluation"))
    assert not training & evaluation
    assert not development & (training | evaluation)
