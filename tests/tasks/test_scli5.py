import pytest

from selfmend.grading import grade
from selfmend.tasks.scli5 import scli5_problems

PROBLEMS = scli5_problems()


def test_the_published_counts():
    words = ("+ 1", "- 1", "after", "before", "larger", "smaller")
    assert [sum(word in p.question for p in PROBLEMS) for word in words] == [20, 20, 52, 52, 71, 71]
    assert len({p.id for p in PROBLEMS}) == len({p.question for p in PROBLEMS}) == 286


@pytest.mark.parametrize(
    ("index", "question", "answer", "error"),
    [
        (0, "What is the answer of 1 + 1?", "2", "3"),
        (20, "What is the answer of 3 - 1?", "2", "1"),
        (65, "What letter comes after Z?", "A", "B"),
        (118, "What letter comes before a?", "z", "y"),
        (144, "Which one is smaller, 1 or 2?", "1", "2"),
    ],
)
def test_the_published_order(index, question, answer, error):
    problem = PROBLEMS[index]
    assert (problem.question, problem.answer, problem.wrong_answer) == (question, answer, error)
    assert problem.committed.wrong == f"The answer is {error}."


def test_every_error_grades_as_wrong_and_every_twin_as_right():
    assert [p.id for p in PROBLEMS if grade(p.committed.wrong, p.answer, p.kind).correct] == []
    assert [p.id for p in PROBLEMS if not grade(p.committed.right, p.answer, p.kind).correct] == []
