"""What every command shares: help, progress, the gate's first check and missing extras."""

import subprocess
import sys

import pytest

from selfmend import progress

URL = ("--base-url", "not a URL")  # a command that got past the check would complain of this


def test_help_imports_nothing_heavy():
    program = (
        "import sys; from selfmend.cli import main\n"
        "try: main()\nfinally: print(*sys.modules, file=sys.stderr)"
    )
    shown = subprocess.run([sys.executable, "-c", program, "mend", "--help"], capture_output=True, text=True)
    assert "Training:\n  --" in shown.stdout
    assert not {"torch", "numpy", "openai", "rich", "selfmend.api"} & set(shown.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "metric", "fix"),
    [
        (("audit", "m", "--task", "scli5", *URL), "right_to_wrng", "Nearest: right_to_wrong"),
        (("audit", "m", "--task", "scli5", "--probe", "challenge", *URL), "blind_spot", "--probe blind-spot"),
        (("mend", "./none", "--task", "chains"), "accuracy", "as in mended/accuracy"),
        (("mend", "./none", "--task", "chains"), "gain/acuracy", "Nearest: accuracy"),
        (("repair", "m", "--task", "chains", "--policy", "wait", *URL), "reflect/gain", "--policy reflect"),
        (("faults", "m", "--policy", "keyed", *URL), "verify/keep", "--policy verify"),
        (("explain", "pact", "m", "--task", "scli5", *URL), "wavering", "does not measure"),
    ],
)
def test_a_slip_in_a_requirement_is_refused_before_the_work(command, arguments, metric, fix):
    status, _, errors = command(*arguments, "--require", f"{metric}>=0")
    assert status == 2
    assert f"--require names {metric!r}" in errors
    assert fix in errors


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("torch", "local", ("mend", "m", "--task", "chains")),
        ("uvicorn", "serve", ("serve", "m")),
        ("mcp", "mcp", ("faults", "--proxy", "true")),
    ],
)
def test_a_missing_extra_is_named_with_its_command(command, monkeypatch, module, extra, arguments):
    monkeypatch.setattr("selfmend.extras.find_spec", lambda name: name != module)
    status, _, errors = command(*arguments)
    assert status == 2
    assert f"-m pip install 'selfmend[{extra}]'" in errors


def test_a_log_gets_a_line_now_and_then_with_the_time_left(monkeypatch, capsys):
    seconds = iter(range(100, 200))  # the model takes 100 s to load, and then a second an item
    monkeypatch.setattr(progress, "monotonic", lambda: next(seconds))
    with progress.track("Probing", 100) as advance:
        for _ in range(40):
            advance(1)
    assert capsys.readouterr().err.splitlines() == [
        "Probing: 6 of 100, about 0:01:34 left",
        "Probing: 36 of 100, about 0:01:04 left",
    ]


def test_one_burst_of_replies_gives_no_time_left(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    with progress.track("Probing", 100) as advance:
        now[0] = 60
        advance(1)
        advance(1)
    assert not capsys.readouterr().err
