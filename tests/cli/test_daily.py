"""Commands with no ID, sessions that wait, and the numbers of operations."""

import asyncio
import os
import time

import pytest

from tests.support.interfering import open_in_claude
from tests.support.lab import bash, git
from tests.support.recorded import recorded


@pytest.mark.parametrize(
    ("status", "shown", "wish"),
    [("waiting", "waiting", "input needed"), ("busy", "running", None), ("shell", "done", None)],
)
def test_the_list_tells_what_a_live_session_is_doing(lab, world, status, shown, wish):
    session = world.session().turn("Go").save()
    open_in_claude(lab, session.id, lab.project, status, waitingFor="input needed")
    assert [(row["status"], row["waiting_for"]) for row in lab.cli("list")] == [(shown, wish)]
    assert len(lab.cli("list", "--waiting")) == (status == "waiting")


def test_no_id_never_means_a_session_of_another_project(lab, world):
    lab.commit()
    inner, loose = lab.project / "vendor", lab.home / "notes"
    for folder in (inner, loose, lab.project / "src"):
        folder.mkdir()
    git(inner, "init", "-q")
    world.session().turn("Older").save()
    ours = world.session(lab.project / "src").turn("Ours").save()
    for other in (inner, lab.home, lab.root, "/elsewhere"):
        world.session(other).turn("Newer").save()
    assert lab.cli("show")["id"] == ours.id
    assert "Ours" in lab.stderr
    os.chdir(loose)
    assert "No session ran in this project" in lab.cli("undo", status=2)["error"]


def test_a_word_in_the_place_of_an_id_goes_to_the_next_argument(lab, world):
    session = world.session().turn("Go").save()
    assert lab.cli("rename", "Checkout")["title"] == "Checkout"
    assert lab.cli("rename", session.id[:6], "Cart")["title"] == "Cart"
    lab.plain("rename", session.id[:6], status=2)
    planned = lab.cli("try", "First way", "Second way", "--dry-run")["planned"]
    assert [each["prompt"] for each in planned] == ["First way", "Second way"]
    assert "No session's id" in lab.cli("resume", "3f2g", status=2)["error"]
    assert not lab.model.requests


@pytest.mark.parametrize("words", [("delete", "--yes"), ("undo", ""), ("adopt",)])
def test_an_empty_variable_does_not_pick_a_session(lab, world, words):
    session = world.session().turn("Go").save()
    lab.plain(*words, status=2)
    assert session.path.exists()


def test_operations_name_their_session_and_keep_their_numbers(lab, world):
    sessions = []
    for name in "ab":
        session = world.session()
        session.checkpoint(session.user(f"Edit {name}"), {name: "old\n"})
        session.tool(
            "Edit", file_path=str(lab.put(name, "new\n")), old_string="old", new_string="new"
        )
        sessions.append(session.turn("Thanks").save().id)
        lab.cli("undo")
    assert [(row["number"], row["id"]) for row in lab.cli("operations")] == list(
        enumerate(sessions, 1)
    )
    assert "undo turn 1 · ‘Edit a’" in lab.plain("operations").splitlines()[0]
    lab.cli("redo", "--operation", 1)
    assert (lab.text("a"), lab.text("b")) == ("new\n", "old\n")


def test_help_starts_with_the_daily_commands_and_cuts_no_sentence(lab):
    text = lab.plain("--help")
    assert text.index("Every day:") < text.index("  undo ") < text.index("Set up:")
    assert not [line for line in text.splitlines()[1:] if line.endswith("...")]


def test_a_line_is_not_called_yours_if_an_unrecorded_command_may_have_written_it(lab, world):
    lab.put("a", "one\n")
    lab.commit()
    lab.put("a", "two\n")
    session = world.session()
    for is_since_commit in (False, True):
        world.clock = time.time() + (60 if is_since_commit else -60)
        session.user("Format it")
        session.tool("Bash", command="make format")
        session.save()
        assert ("or an unrecorded command" in lab.plain("review")) == is_since_commit


def test_a_commit_of_several_sessions_is_named_for_the_one_that_wrote_most(lab):
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    lab.commit()
    recorded(lab, "echo 1 > small", prompt="Add a note")
    recorded(lab, "seq 9 > large", prompt="Add the numbers")
    named = [
        word for file in lab.cli("review")["files"] for word in ("--hunk", file["hunks"][0]["id"])
    ]
    assert lab.cli("commit", *named, "--dry-run")["commits"][0]["subject"] == "Add the numbers"


def test_the_real_cli_says_what_it_waits_for(lab):
    from claude_agent_sdk import PermissionResultDeny

    seen = []

    async def look(*_):
        async with asyncio.timeout(60):  # it writes its status and the call as it asks
            while "  needs permission: touch x" not in (
                text := await asyncio.to_thread(lab.plain, "list")
            ):
                pass
        seen.extend([text, *await asyncio.to_thread(lab.cli, "list", "--waiting")])
        return PermissionResultDeny()

    lab.sdk("Go", bash("touch x"), can_use_tool=look, allowed_tools=[], permission_mode="default")
    assert "◉ Go  waiting" in seen[0]
    assert (seen[1]["status"], seen[1]["waiting_for"]) == ("waiting", "permission prompt")
    assert lab.cli("list", "--waiting") == []
    assert "1 call denied" in lab.plain("show")


def test_a_rejected_change_is_not_credited_to_the_next_fork(lab):
    lab.put("a", "one\n")
    lab.put(".gitignore", ".env\n")
    lab.put(".env", "KEY\n")
    lab.commit()
    parent = recorded(lab, "echo debug >> a")
    lab.cli("review", "--reject", lab.cli("review")["files"][0]["hunks"][0]["id"])
    fork = recorded(lab, "rm .env; touch b", on=lab.cli("fork", parent)["id"])
    assert [file["path"] for file in lab.cli("compare", parent, fork)["files"]] == [".env", "b"]
    lab.cli("redo", "--yes")
    assert [file["path"] for file in lab.cli("diff", parent)["files"]] == ["a"]


def test_forks_that_started_with_other_files_still_compare_ignored_ones(lab):
    lab.put(".gitignore", ".env\n")
    lab.put(".env", "KEY\n")
    lab.commit()
    parent = recorded(lab, "touch a")
    lab.cli("undo")
    fork = recorded(lab, "rm .env", on=lab.cli("fork", parent)["id"])
    assert [file["path"] for file in lab.cli("compare", parent, fork)["files"]] == [".env", "a"]


def test_another_systems_directory_is_not_looked_for_in_this_one(lab, world):
    lab.put("src/a", "new\n")
    lab.commit()
    recorded(lab, "touch b")
    lab.cli("undo")
    session = world.session("src").turn("Go").save()
    assert lab.cli("operations", session.id) == []
    assert "is gone" in lab.cli("resume", session.id, "Go on", status=3)["error"]


def test_undo_with_no_id_takes_the_projects_latest_session(lab):
    recorded(lab, "touch older")
    recorded(lab, "touch newer")
    lab.cli("undo")
    assert list(lab.tree()) == ["older"]


def test_a_fork_of_an_ordinary_turn_warns_of_nothing(lab):
    session = recorded(lab)
    assert lab.cli("fork", session)["notices"] == []
    recorded(lab, "touch a", on=session)
    assert lab.cli("fork", session)["notices"] == []
