"""Undo and forks among git's other features, and under Claude's other settings and tools."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.lab import ALLOW, bash, git, subagent, tree
from tests.support.recorded import recorded
from turnback.engine.demo.model import tool
from turnback.storage.claude import settings

ENTER = {"name": "EnterWorktree", "input": {"name": "w"}}
MAY_ENTER = (*ALLOW, "--allow", "EnterWorktree")


def test_turns_in_a_worktree_that_the_session_entered_are_undone_there(lab):
    lab.put("a.txt", "one\n")
    lab.put(".gitignore", ".claude/worktrees/\n")
    lab.commit()
    session = lab.run("ENTER", ENTER, bash("echo first >> a.txt"), flags=MAY_ENTER)
    lab.run("WORK", bash("echo second >> a.txt"), on=session)
    assert lab.cli("undo", session)["changed"] == ["a.txt"]
    assert (lab.text("a.txt"), lab.text(".claude/worktrees/w/a.txt")) == ("one\n", "one\nfirst\n")
    assert "Commands ran in" in " ".join(lab.cli("undo", session, "--dry-run")["uncovered"])


def test_undo_does_not_empty_a_worktree_that_the_turn_made(lab):
    lab.put("a.txt", "one\n")
    lab.commit()
    session = recorded(lab, "git worktree add -q other && echo two >> a.txt", prompt="MAKE")
    undone = lab.cli("undo", session)
    assert undone["changed"] == ["a.txt"]
    assert undone["uncovered"] == [
        "Left alone, since it is a git worktree that the turn made: other."
    ]
    assert git(lab.project / "other", "status", "--porcelain") == ""


def test_a_turn_whose_subagent_had_its_own_worktree_is_not_skipped(lab):
    lab.put("a.txt", "one\n")
    lab.put(".gitignore", ".claude/\n")
    lab.put(".claude/worktrees/.keep", "")
    lab.commit()
    session = lab.run("FIRST", bash("echo first >> a.txt"))
    lab.model.scripts["HELP"] = [bash("echo helper >> a.txt")]
    isolated = subagent("HELP")
    isolated["input"]["isolation"] = "worktree"
    lab.run("SECOND", isolated, on=session)
    assert "Commands ran in .claude/worktrees/" in lab.cli("undo", session, status=3)["doubts"][0]
    assert lab.text("a.txt") == "one\nfirst\n"


def test_a_turn_that_sets_a_subagent_to_work_again_is_not_skipped(lab):
    lab.put("a.txt", "one\n")
    lab.model.scripts |= {"HELP": ["Ready."], "MORE": [bash("touch more")]}
    session = lab.sdk("FIRST", *lab.edit("a.txt", "one", "two"), subagent("HELP"))
    helper = next(lab.folders.projects.rglob("agent-*.jsonl")).stem.removeprefix("agent-")
    message = tool("SendMessage", to=helper, message="MORE", summary="more")
    lab.sdk("SECOND", message, resume=session, wait_for_background_agents=True)
    assert "1 subagent" in lab.cli("undo", session, status=3)["doubts"][0]
    assert (lab.text("a.txt"), lab.text("more")) == ("two\n", "")


def test_what_a_formatter_hook_does_to_an_edit_is_the_agents(lab):
    # It waits for turnback's own hook to have looked, which is the order that hides it.
    logs = lab.folders.data / "turns"
    wait = f"echo >> {lab.home}/runs; until [ $(cat {logs}/* | grep -c '\"close\"') -ge "
    wait += f"$(wc -l < {lab.home}/runs) ]; do :; done"
    formatter = {"type": "command", "command": f"{wait}; sed -i 's/x=/x = /' $(grep -l x= *.txt)"}
    hooks = {"PostToolUse": [{"matcher": "Edit|Write", "hooks": [formatter]}]}
    lab.put(".claude/settings.json", json.dumps({"hooks": hooks}))
    lab.put("a.txt", "x = 1\n")
    start = lab.tree()
    session = lab.run("FORMATTED", *lab.edit("a.txt", "x = 1", "x=2"), lab.write("b.txt", "x=3\n"))
    assert (lab.text("a.txt"), lab.text("b.txt")) == ("x = 2\n", "x = 3\n")
    assert lab.cli("undo", session)["changed"] == ["a.txt", "b.txt"]
    assert lab.tree() == start


def test_a_submodules_files_are_undone_whatever_the_rules_above_it_ignore(lab):
    library = lab.root / "library"
    (library / "build").mkdir(parents=True)
    (library / "build" / "rules.mk").write_text("one\n")
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"]):
        git(library, *step)
    lab.put(".gitignore", "build/\n")
    lab.commit()
    git(lab.project, "-c", "protocol.file.allow=always", "submodule", "add", library, "library")
    lab.put("library/build/output.o", "built")
    start = lab.tree()
    session = recorded(lab, "echo two >> library/build/rules.mk; touch library/new", prompt="WORK")
    assert lab.cli("undo", session)["changed"] == ["library/build/rules.mk", "library/new"]
    assert lab.tree() == start


def test_the_fork_of_a_sparse_checkout_shows_no_false_deletions(lab):
    lab.put("in/a", "a\n")
    lab.put("out/b", "b\n")
    lab.commit()
    git(lab.project, "sparse-checkout", "set", "in")
    fork = lab.cli("fork", recorded(lab, "echo more >> in/a", prompt="WORK"), "--worktree")
    assert git(fork["cwd"], "status", "--porcelain") == "M in/a"


@pytest.mark.skipif(os.geteuid(), reason="giving a repository away needs root")
def test_another_users_repository_works_once_the_config_trusts_it(lab):
    lab.put("a.txt", "one\n")
    lab.commit()
    session = recorded(lab, "echo two >> a.txt", prompt="WORK")
    os.chown(lab.project, 1234, 1234)
    assert "safe.directory" in lab.cli("fork", session, "--worktree", status=1)["error"]
    git(lab.home, "config", "--global", "safe.directory", str(lab.project))
    assert lab.cli("handoff", session)["uncommitted"] == ["a.txt"]
    assert set(tree(lab.cli("fork", session, "--worktree")["cwd"])) == {"a.txt"}


@pytest.mark.skipif(not os.geteuid() and not shutil.which("setpriv"), reason="root writes anywhere")
def test_a_folder_that_really_is_read_only_stops_an_undo_with_nothing_changed(lab):
    lab.put("a.txt", "one\n")
    lab.put("locked/b.txt", "one\n")
    session = recorded(lab, "echo two | tee -a a.txt locked/b.txt", prompt="WORK")
    (lab.project / "locked").chmod(0o555)
    before = lab.tree()
    as_anyone = [] if os.geteuid() else ["setpriv", "--bounding-set=-dac_override"]
    start = "from turnback.tui.commands.main import main; main()"
    command = [*as_anyone, sys.executable, "-c", start, "undo", session]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, lab.tree()) == (3, before)
    assert "locked is read-only" in done.stdout
    assert "Nothing was changed" in done.stderr


def test_settings_rank_as_claude_ranks_them(lab):
    def mode(name):
        return json.dumps({"permissions": {"defaultMode": name}})

    def chosen():
        return settings.expected_mode(lab.folders.claude, str(lab.project / "package"))

    lab.put("package/a", "")
    lab.commit()
    lab.folders.claude.mkdir()
    (lab.folders.claude / "settings.json").write_text(mode("bypassPermissions"))
    assert chosen() == "bypassPermissions"
    lab.put("package/.claude/settings.json", mode("manual"))
    assert chosen() == "default"
    lab.put(".claude/settings.local.json", mode("plan"))
    assert chosen() == "plan"
    settings.MANAGED.write_text('{"permissions":{"defaultMode":"dontAsk"},"cleanupPeriodDays":7}')
    assert (chosen(), settings.cleanup_days(lab.folders.claude)) == ("dontAsk", 7)


def test_with_hooks_disabled_the_guard_holds_and_the_status_says_so(lab):
    lab.put(".claude/settings.json", '{"disableAllHooks": true}')
    lab.commit()
    session = lab.run("WORK", bash("touch a"))
    lab.fork(session, "LEAK", bash(f"touch {lab.project}/leak"), flags=["--worktree"])
    assert "Run the command again" in lab.sent
    assert "leak" not in lab.tree()
    assert "will not run them, because of disableAllHooks" in lab.plain("hooks", "install")
