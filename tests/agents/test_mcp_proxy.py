"""The official client drives real servers through the proxy, each in a process of its own."""

import asyncio
import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, MCPError, StdioServerParameters

from selfmend.agents.faults import Exchange, Fault
from selfmend.agents.live import LiveEpisode

LEDGER = [sys.executable, str(Path(__file__).with_name("ledger_mcp_server.py"))]
# Fixed, so that two repositories get the same commits.
GIT = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in {"NAME": "A", "EMAIL": "a@example.com", "DATE": "2020-01-01T00:00:00 +0000"}.items()
}


def started(command, **options):
    return StdioServerParameters(
        command=command[0], args=command[1:], env={**os.environ, **GIT, "LEDGER_OWNER": "Ada"}, **options
    )


def proxied(server, *flags):
    server = server if isinstance(server, str) else shlex.join(server)
    return [sys.executable, "-m", "selfmend", "faults", "--proxy", server, *map(str, flags)]


def git(repository, *arguments):
    environment = {**os.environ, **GIT}
    done = subprocess.run(
        ["git", *arguments], cwd=repository, env=environment, capture_output=True, check=True
    )
    return done.stdout.decode()


def scratch_repository(folder):
    folder.mkdir()
    git(folder, "init", "--initial-branch=main")
    git(folder, "commit", "--allow-empty", "-m", "First")
    (folder / "notes.txt").write_text("café\n", encoding="utf-8")
    return folder


GIT_SERVER = [sys.executable, "-m", "mcp_server_git"]


def test_with_no_faults_the_git_server_gives_the_same_results(tmp_path):
    calls = [
        ("git_status", {}),
        ("git_add", {"files": ["notes.txt"]}),
        ("git_diff_staged", {}),
        ("git_commit", {"message": "Add notes"}),
        ("git_create_branch", {"branch_name": "work"}),
        ("git_log", {}),
        ("git_checkout", {"branch_name": "absent"}),
        ("git_commit", {}),
        ("no_such_tool", {}),
    ]

    async def session(command, repository):
        async with Client(started(command, cwd=repository)) as client:
            seen = [client.server_info, client.server_capabilities, await client.list_tools()]
            for name, arguments in calls:
                try:
                    seen.append(await client.call_tool(name, {"repo_path": ".", **arguments}))
                except MCPError as error:
                    seen.append(error.error)
            return seen, git(repository, "log", "--all", "--format=%H %s %D")

    direct = asyncio.run(session(GIT_SERVER, scratch_repository(tmp_path / "direct")))
    through = asyncio.run(session(proxied(GIT_SERVER), scratch_repository(tmp_path / "through")))
    assert through == direct
    assert "Add notes" in direct[1]
    assert [result.is_error for result in direct[0][3:10]] == [False] * 6 + [True]


def test_a_runs_faults_reach_the_git_server_and_its_annotations_guide_the_policy(tmp_path):
    repository = scratch_repository(tmp_path / "repository")
    episode = LiveEpisode(tmp_path)
    plan = [
        Fault("git_add", "timeout_before"),
        Fault("git_commit", "timeout_after"),
        Fault("git_log", "malformed"),
    ]
    episode.begin(plan, "keyed", started=0)

    async def session():
        command = proxied(GIT_SERVER, "--out", tmp_path)
        async with Client(started(command, cwd=repository), mode="legacy") as client:
            return [
                await client.call_tool("git_add", {"repo_path": ".", "files": ["notes.txt"]}),
                await client.call_tool("git_commit", {"repo_path": ".", "message": "Add notes"}),
                await client.call_tool("git_log", {"repo_path": "."}),
            ]

    added, committed, log = asyncio.run(session())
    assert not added.is_error  # it is marked idempotent, so it was tried again
    assert (committed.is_error, committed.content[0].text) == (True, "The request timed out.")
    assert git(repository, "log", "--format=%s").splitlines() == ["Add notes", "First"]
    assert "First" not in log.content[0].text
    exchanges = [entry for entry in episode.entries() if isinstance(entry, Exchange)]
    assert [each.traits.repeatable for each in exchanges] == [True, False, True]


def test_keys_resources_progress_and_the_servers_end_pass_through(tmp_path):
    plan = tmp_path / "plan.csv"
    plan.write_text("tool,fault,call\npay,timeout_after,1\npay,malformed,2\n")
    progress = []

    async def note(done, total, _):
        progress.append((done, total))

    async def session():
        async with Client(started(proxied(LEDGER, "--plan", plan, "--policy", "keyed"))) as client:
            totals = [
                (await client.call_tool("pay", {"amount": amount})).structured_content for amount in (5, 7)
            ]
            assert totals == [{"result": 5}, {"result": 12}]
            assert (await client.call_tool("count", progress_callback=note)).structured_content == {
                "result": 2
            }
            assert (await client.read_resource("ledger://owner")).contents[0].text == "Ada"
            with pytest.raises(MCPError, match="closed"):
                await client.call_tool("crash")

    asyncio.run(session())
    assert progress == [(1, 2)]


def test_a_server_over_http_in_both_eras_of_the_protocol():
    async def total(url, mode):
        async with Client(started(proxied(url)), mode=mode) as client:
            paid = await client.call_tool("pay", {"amount": 3})
            return client.protocol_version[:4], paid.structured_content["result"]

    with socket.create_server(("127.0.0.1", 0)) as listening:
        server = subprocess.Popen([*LEDGER, str(listening.fileno())], pass_fds=[listening.fileno()])
        url = f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        try:
            assert [asyncio.run(total(url, mode)) for mode in ("auto", "legacy")] == [
                ("2026", 3),
                ("2025", 6),
            ]
        finally:
            server.kill()
            server.wait()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--seed", 3], "not --seed"),
        (["extra"], "as one argument"),
        (["--policy", "inject"], "needs the conversation"),
        ([], "Cannot read --proxy"),
    ],
)
def test_a_proxy_that_cannot_work_is_refused(command, flags, message):
    status, _, errors = command("faults", "--proxy", "", *flags)
    assert status == 2
    assert message in errors
