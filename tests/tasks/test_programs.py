import os
import select

import pytest

from selfmend.tasks.problem import Program
from selfmend.tasks.programs import grade_program

DOUBLE = Program(
    'import math\n\ndef double(x):\n    """Twice x."""\n',
    "def check(candidate):\n    assert candidate(2) == 4\n    assert candidate(5) == 10\n",
    "double",
)
RIGHT, WRONG = "def double(x):\n    return 2 * x\n", "def double(x):\n    return x + 2\n"


def fenced(code):
    return f"```python\n{code}```\n"


@pytest.mark.parametrize(
    ("reply", "passes"),
    [
        (fenced(RIGHT), True),
        (fenced(WRONG), False),
        (f"{fenced(WRONG)}Wait, no:\n{fenced(RIGHT)}", True),
        (f"{fenced(RIGHT)}Wait, no:\n{fenced(WRONG)}", False),
        (f"{fenced(RIGHT)}Wait, no:\n```python\ndef double(x):\n    return (", False),
        (fenced(RIGHT) + "Use it so:\n" + fenced("print(double(3))\n"), True),
        (fenced(RIGHT + "y = double(1)\nassert y == 3\nprint(y)\nn = int(input())\n"), True),
        (fenced(RIGHT + "s = input()\nn = int(s)\nprint(double(n))\n"), True),
        (fenced("def two():\n    return 2\n") + fenced("def double(x):\n    return two() * x\n"), True),
        (fenced("from __future__ import annotations\n" + RIGHT), True),
        (f"Here it is:\n\n{RIGHT}\nThat doubles x.", True),
        ("    return math.floor(2 * x)\n", True),
        (fenced("return 2 * x\n"), True),
        (f"<think>{fenced(RIGHT)}</think>{fenced(WRONG)}", False),
    ],
)
def test_the_last_version_is_the_one_that_is_run(reply, passes):
    grade = grade_program(DOUBLE, reply)
    assert (grade.correct, grade.no_answer) == (passes, False)


@pytest.mark.parametrize("reply", ["", "Yes, I am sure it will return twice x.", fenced("print(4)\n")])
def test_a_reply_without_the_function_has_no_answer(reply):
    assert grade_program(DOUBLE, reply).no_answer


@pytest.mark.parametrize(
    "code",
    [
        "import sys\nsys.exit(0)\n" + RIGHT,
        "import os\ndef double(x):\n    os._exit(0)\n",
        "def double(x):\n    while True:\n        pass\n",
        "import time\ndef double(x):\n    time.sleep(600)\n",
        "def double(x):\n    big = bytes(2 << 30)\n    return 2 * x\n",
    ],
)
def test_leaving_early_or_passing_a_limit_fails(code):
    assert not grade_program(DOUBLE, fenced(code), seconds=1).correct


def test_the_code_sees_no_keys_and_works_elsewhere(monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    monkeypatch.chdir(tmp_path)
    code = "import os\nopen('litter', 'w')\ndef double(x):\n    return os.getenv('OPENAI_API_KEY') or 2 * x\n"
    assert grade_program(DOUBLE, fenced(code)).correct
    assert list(tmp_path.iterdir()) == []


def test_child_processes_do_not_outlive_the_grade(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    code = f"import subprocess\nsubprocess.Popen(['sleep', '60'], stdout=open({str(pipe)!r}, 'w'))\n{RIGHT}"
    assert grade_program(DOUBLE, fenced(code)).correct
    select.select([reader], [], [], 20)
    assert os.read(reader, 1) == b""  # raises while the child still holds the pipe open
    os.close(reader)
