"""What a command that was refused, or has run before, tells the next one."""

import json

import pytest

from tests.support.attempts import attempts
from tests.support.lab import bash
from tests.support.recorded import recorded
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.trials.check_command import remembered_command
from turnback.storage.workspace.directory import Workspace


def test_bisect_remembers_a_command_that_failed_from_the_start(lab):
    session = recorded(lab, "touch a")
    lab.cli("bisect", session, "--check", "false", status=3)
    assert lab.cli("bisect", session, status=3)["outcome"] == "start_fails"


@pytest.mark.parametrize("command, status", [("bisect", 3), ("compare", 0)])
def test_a_command_that_never_passed_does_not_replace_the_remembered_one(lab, command, status):
    session = recorded(lab, "touch a")
    words = [command, session] + [lab.cli("fork", session)["id"]] * (command == "compare")
    workspace = Workspace(lab.folders.data, str(lab.project))
    lab.cli("bisect", session, "--check", "test ! -e a")
    for mistyped in ("tset ! -e a", "test -not a"):
        lab.cli(*words, "--check", mistyped, status=status)
        assert remembered_command(Catalog(), workspace) == "test ! -e a"
    lab.cli(*words, "--check", "true", status=status)
    assert remembered_command(Catalog(), workspace) == "true"


def test_a_command_that_is_not_found_is_never_remembered(lab):
    session = recorded(lab, "touch a")
    lab.cli("bisect", session, "--check", "pytets", status=3)
    assert "no check yet" in lab.cli("bisect", session, status=2)["error"]


def test_a_deleted_attempts_number_is_not_given_again(lab):
    parent = recorded(lab, "touch a")
    (first,) = attempts(lab, parent, None)
    lab.cli("delete", first, "--yes")
    assert "#2 " in lab.plain("try", parent, "Go", "-n", 1, "--dry-run")
    (second,) = attempts(lab, parent, None)
    assert lab.rows()[second]["title"].startswith("#2 ")
    lab.cli("delete", second, "--yes"), lab.cli("delete", parent, "--yes")
    assert not list(lab.folders.data.glob("forks/*"))


@pytest.mark.parametrize("command", [("fork", "--worktree"), ("try",)])
def test_fork_and_try_check_their_flags_alike(lab, world, command):
    session = world.session().turn("One").turn("Two").save()
    given = (*command, session.id, "Go", "--files", "now", "--after")
    assert "--files is for" in lab.cli(*given, 1, status=2)["error"]
    assert "no turn 3" in lab.cli(*given, 3, status=2)["error"]


def test_a_denial_advises_only_what_would_help(lab):
    lab.put(".claude/settings.json", json.dumps({"permissions": {"ask": ["Bash(touch *)"]}}))
    steps = (bash("echo x > .git/x"), bash("touch x"), lab.write("x", "x"))
    lab.run("GO", *steps, flags=("--allow", "Bash"))
    protected, asked, plain = (line for line in lab.stderr.splitlines() if "Denied" in line)
    assert "protects that path, whatever --allow says" in protected
    assert "An `ask` rule" in asked
    assert plain.endswith("Allow it with --allow Write.")
