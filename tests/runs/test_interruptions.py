"""Real signals and a real limit on file size, at fixed points. scripts/kill_and_resume.py draws them."""

import json
import resource
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
from chat_rows import chat_row, write_lines
from safetensors.numpy import save_file
from scripted_server import ScriptedServer

from selfmend import api
from selfmend.errors import SelfmendError
from selfmend.files.writing import needing_room, whole_file


def answer(body):
    return f"It is {len(json.dumps(body['messages'])) % 3}."


@pytest.fixture
def audit(tmp_path):
    data = tmp_path / "q.csv"
    data.write_text("question,answer\n" + "".join(f"What is {n} mod 3?,{n % 3}\n" for n in range(6)))
    flags = ["--data", str(data), "--probe", "challenge", "--concurrency", "1"]
    return lambda server, out: ["audit", "m", "--base-url", server.url, *flags, "--out", str(tmp_path / out)]


def results(folder):
    return sorted((folder / "samples.jsonl").read_text().splitlines()), (folder / "summary.json").read_text()


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)], ids=["kill", "int"]
)
def test_an_audit_resumes_and_pays_again_only_for_the_request_in_flight(
    command, audit, tmp_path, sent, status
):
    arrived, stopped = threading.Event(), threading.Event()

    def holds_the_ninth(body):
        if len(server.bodies) == 9:
            arrived.set()
            stopped.wait()
        return answer(body)

    with ScriptedServer(holds_the_ninth) as server:
        process = subprocess.Popen(
            [sys.executable, "-m", "selfmend", *audit(server, "broken")],
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        )
        try:
            assert arrived.wait(600)
            second, _, refusal = command(*audit(server, "broken"))
        finally:
            process.send_signal(sent)
            errors = process.communicate()[1]
            stopped.set()
        assert (second, "Another command is writing" in refusal) == (2, True)
        assert (process.returncode, b"Traceback" in errors) == (status, False)
        assert command(*audit(server, "broken"))[0] == 0
        times = Counter(map(json.dumps, server.bodies))
        assert [body for body, count in times.items() if count > 1] == [json.dumps(server.bodies[8])]
        command(*audit(server, "whole"))
    assert results(tmp_path / "broken") == results(tmp_path / "whole")


@pytest.mark.parametrize(
    ("size", "name"), [(100, "config.json"), (3000, "samples.jsonl"), (30_000, "report")]
)
def test_a_full_disk_is_named_and_the_audit_resumes(command, audit, tmp_path, size, name):
    with ScriptedServer(answer) as server:
        command(*audit(server, "whole"))
        needed = len(server.bodies)
        with room_for(size):
            status, _, errors = command(*audit(server, "broken"))
        assert (status, f"broken/{name}" in errors, "Make room" in errors) == (2, True, True)
        assert command(*audit(server, "broken"))[0] == 0
    assert results(tmp_path / "broken") == results(tmp_path / "whole")
    assert len(server.bodies) == 2 * needed + (name == "samples.jsonl")
    assert not list(tmp_path.rglob("*.partial"))


def test_a_full_disk_spares_earlier_records_and_what_a_kill_left_is_cleared(tmp_path):
    clean, out = write_lines(tmp_path / "clean.jsonl", map(chat_row, range(20))), tmp_path / "r[1].jsonl"
    (tmp_path / "r[1].jsonl.12.partial").write_text("cut")
    api.records(clean, out=out)
    earlier = out.read_bytes()
    with room_for(1000), pytest.raises(SelfmendError, match="Make room"):
        api.records(clean, out=out, seed=1)
    assert out.read_bytes() == earlier
    assert set(tmp_path.iterdir()) == {clean, out}


def test_of_two_writers_of_one_file_the_later_is_told(tmp_path, monkeypatch):
    def overtaken():
        with whole_file(tmp_path / "out") as slow:
            slow.write("slow")
            monkeypatch.setattr("os.getpid", lambda: 1234)
            with whole_file(tmp_path / "out") as quick:
                quick.write("quick")

    with pytest.raises(SelfmendError, match="Another command wrote"):
        overtaken()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["quick"]


def test_a_full_disk_is_known_by_the_error_of_safetensors_too(tmp_path):
    with room_for(100), pytest.raises(SelfmendError, match="Make room"), needing_room(tmp_path):
        save_file({"weights": np.zeros(100)}, tmp_path / "weights")


def test_ctrl_c_before_the_flags_are_read_shows_no_traceback(command, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("typer.main.get_command", interrupted)
    monkeypatch.setattr("sys.excepthook", sys.excepthook)  # Typer replaces it
    assert command("report", "run") == (130, "", "")
