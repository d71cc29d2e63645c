"""Commands that never return, since they were interrupted or Claude was killed."""

import asyncio
import json
import os
import signal
from datetime import UTC, datetime

import pytest
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient

from tests.support.lab import bash, git
from tests.support.recorded import DENIED, INTERRUPTED, Stopped, recorded

ENDS = {"interrupted": INTERRUPTED, "killed": None}


@pytest.fixture
def project(lab):
    for name in ("a", "b", "src/c"):
        lab.put(name, "1\n2\n3\n")
    lab.put(".gitignore", ".env\n")
    lab.put(".env", "KEY\n")
    lab.commit()
    return lab.tree()


@pytest.mark.parametrize("end", ENDS)
def test_deleted_files_come_back_without_a_question(lab, project, end):
    result = lab.cli("undo", recorded(lab, Stopped("rm -r a src .env", ENDS[end])))
    assert (lab.tree(), result["uncovered"]) == (project, [])


@pytest.mark.parametrize("end", ENDS)
def test_other_changes_are_unsure_even_where_the_command_names_them(lab, project, end):
    session = recorded(lab, Stopped("echo x > a; echo y > .env", ENDS[end]))
    (doubt,) = lab.cli("undo", session, status=3)["doubts"]
    assert "until it was stopped" in doubt
    lab.cli("undo", session, "--yes")
    assert lab.tree() == project


def test_a_save_after_the_interrupt_is_the_persons(lab, project):
    session = recorded(lab, Stopped("rm a", INTERRUPTED))
    saved = lab.put("b", "mine\n").stat().st_ctime
    *earlier, result = lab.records(session)
    result["timestamp"] = datetime.fromtimestamp(saved - 2, UTC).isoformat()
    lab.file(session).write_text("".join(json.dumps(r) + "\n" for r in (*earlier, result)))
    assert lab.cli("undo", session)["changed"] == ["a"]
    assert lab.text("b") == "mine\n"


@pytest.mark.parametrize("is_same_session", [True, False])
def test_the_next_prompt_of_any_session_ends_the_turn(lab, project, is_same_session):
    session = recorded(lab, Stopped("rm a", INTERRUPTED))
    recorded(lab, "rm b", on=session if is_same_session else None)
    lab.put("src/c", "mine\n")
    assert [file["path"] for file in lab.cli("diff", session, "--turn", 1)["files"]] == ["a"]


def test_what_changes_while_a_denied_command_waits_is_not_its_doing(lab, project):
    session = recorded(lab, Stopped(lambda folder: (folder / "a").unlink(), DENIED))
    assert "Nothing to undo" in lab.cli("undo", session, status=3)["error"]


def test_a_stopped_command_in_the_middle_of_a_turn_ends_at_the_next_look(lab, project):
    session = recorded(lab, Stopped("rm a", INTERRUPTED), "rm b")
    assert lab.cli("undo", session)["changed"] == ["a", "b"]


def test_a_command_that_was_taken_for_stopped_and_returns_is_recorded_whole(lab, project):
    def command(folder):
        (folder / "a").unlink()
        recorded(lab)  # another session's look, which finds no process for this one
        (folder / "b").write_text("agent\n")

    files = lab.cli("diff", recorded(lab, command), "--turn", 1)["files"]
    assert [(file["path"], file["by"]) for file in files] == [("a", "agent"), ("b", "agent")]


def test_what_it_did_to_git_comes_back_too(lab, project):
    lab.put("a", "committed\n")
    git(lab.project, "commit", "-qam", "second")
    lab.put("b", "uncommitted\n")
    before = lab.tree(), git(lab.project, "rev-parse", "HEAD")
    session = recorded(lab, Stopped("git reset -q --hard HEAD~1", INTERRUPTED))
    lab.cli("undo", session, "--git")
    assert (lab.tree(), git(lab.project, "rev-parse", "HEAD")) == before


@pytest.mark.parametrize("end", ENDS)
async def test_plain_claude_with_hooks(lab, project, end):
    await asyncio.to_thread(lab.cli, "hooks", "install")
    os.mkfifo(gate := lab.root / "gate")
    lab.model.scripts["Clean"] = [bash(f"rm -r a src; echo > {gate}; cat {gate}"), "Done."]
    options = ClaudeAgentOptions(cwd=lab.project, allowed_tools=["Bash"], setting_sources=["user"])
    async with ClaudeSDKClient(options) as client:
        await client.query("Clean")
        await asyncio.to_thread(gate.read_text)
        (note,) = (json.loads(p.read_text()) for p in lab.folders.claude.glob("sessions/*.json"))
        session = note["sessionId"]
        refused = await asyncio.to_thread(lab.cli, "undo", session, status=3)
        assert refused["changed"] == [], "a command that still runs is not closed"
        if end == "killed":
            os.kill(note["pid"], signal.SIGKILL)
            await asyncio.to_thread(gate.write_text, "")
        else:
            await client.interrupt()
            async for _ in client.receive_response():
                pass
    await asyncio.to_thread(lab.cli, "undo", session)
    assert lab.tree() == project
