"""Nothing private leaves in a commit or a patch, or is stored against the config."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.lab import bash, git
from tests.support.recorded import recorded, recorded_fork
from turnback.engine.api import record_turns
from turnback.engine.recording.configured import configured_recorder
from turnback.engine.recording.mask_refusal import refusal_of_mask
from turnback.storage.transcripts.mask import MASK

KEY = "ghp_" + "Zq7x" * 9
NEVER = '[snapshots]\nnever = ["patients.csv"]\n'


@pytest.fixture(autouse=True)
def project(lab):
    lab.set_git_identity()
    lab.put("a", "one\n")
    lab.put("settings.ini", "KEY=changeme\n")
    lab.put(".gitignore", ".env\nkeys/\npatients.csv\n")
    lab.put(".env", "KEY=zebra\n")
    lab.put("patients.csv", "okapi\n")
    lab.commit()


def keep_all(lab):
    for file in lab.cli("review")["files"]:
        for hunk in file["hunks"]:
            lab.cli("review", "--keep", hunk["id"])


def stored(lab):
    """The bytes of every object in the store."""
    store = lab.folders.data / "snapshots.git"
    command = ["git", f"--git-dir={store}", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.check_output(command) if (store / "HEAD").exists() else b""


@pytest.mark.parametrize("how", [(), ("--split", "session"), ("--split", "turn")])
def test_a_drafted_message_is_masked(lab, how):
    session = recorded(lab, "true", prompt="DB_PASSWORD=plum7orchard9")
    # Both the title and the prompt hold a secret, and the reply has the password with no label.
    prompt = f"Call the API with {KEY}"
    reply = "It tries plum7orchard9 on postgres://admin:hunter2hunter2@db/shop."
    recorded(lab, "echo two >> a", on=session, prompt=prompt, reply=reply)
    keep_all(lab)
    lab.cli("commit", *how)
    assert git(lab.project, "log", "-1", "--format=%B") == (
        "Update a\n\nIt tries [masked] on postgres://admin:[masked]@db/shop."
    )


def test_a_drafted_message_hides_a_password_that_was_given_long_ago(lab):
    session = recorded(lab, prompt="Look around")
    recorded(lab, on=session, prompt="DB_PASSWORD=plum7orchard9")
    for _ in range(25):
        recorded(lab, on=session)
    recorded(lab, "echo two >> a", on=session, reply="It logs in with plum7orchard9.")
    keep_all(lab)
    lab.cli("commit")
    assert git(lab.project, "log", "-1", "--format=%b") == "It logs in with [masked]."


def take_out_of_git(lab):
    untrack = "git rm -q --cached settings.ini; echo settings.ini >> .gitignore"
    return recorded(lab, untrack, "echo KEY=real > settings.ini")


@pytest.mark.parametrize("how", [(), ("--split", "session")])
def test_a_file_taken_out_of_git_and_ignored_is_committed_as_a_deletion(lab, how):
    take_out_of_git(lab)
    assert "KEY=real" not in lab.plain("review", "--json")
    keep_all(lab)
    lab.cli("commit", *how)
    assert git(lab.project, "ls-tree", "--name-only", "HEAD").split() == [".gitignore", "a"]
    assert git(lab.project, "status", "--porcelain") == ""
    assert "KEY=real" not in lab.plain("review", "--since", "HEAD~1", "--json")
    assert lab.text("settings.ini") == "KEY=real\n"


def test_rejecting_that_deletion_does_not_overwrite_the_file(lab):
    take_out_of_git(lab)
    (file,) = (file for file in lab.cli("review")["files"] if file["path"] == "settings.ini")
    lab.cli("review", "--reject", file["hunks"][0]["id"], "--yes", status=3)
    assert lab.text("settings.ini") == "KEY=real\n"


def test_a_tracked_file_that_a_rule_matches_is_reviewed_and_piped(lab):
    session = recorded(lab, "echo a >> .gitignore; echo two >> a")
    assert "+two" in lab.plain("review", "--json")
    assert "+two" in lab.plain("diff", session)


@pytest.mark.parametrize("span", [(), ("--turn", 1), ("--from", 0), ("--from", 1, "--to", 0)])
def test_a_piped_patch_leaves_ignored_files_out_and_names_them(lab, span):
    session = recorded(lab, "echo A=1 >> .env; mkdir keys; echo zebra > keys/k; echo two >> a")
    patch = lab.plain("diff", session, *span)
    assert "two" in patch and "zebra" not in patch
    assert ".env" in lab.stderr and "keys/k" in lab.stderr


def test_a_patch_leaves_out_what_was_ignored_then_or_is_now(lab):
    session = recorded(lab, "echo A=1 >> .env; echo zebra > token")
    lab.put(".gitignore", "token\n")
    assert lab.plain("diff", session) == ""
    assert ".env" in lab.stderr and "token" in lab.stderr


def test_a_patch_of_a_removed_worktree_leaves_ignored_files_out(lab):
    steps = "echo A=1 >> .env; echo two >> a"
    fork = recorded_fork(lab, recorded(lab, "true"), steps, flags=["--worktree"])["id"]
    lab.cli("worktree", "remove", fork, "--yes")
    patch = lab.plain("diff", fork, "--turn", 2)
    assert "+two" in patch and "zebra" not in patch


def test_a_patch_without_snapshots_has_no_ignored_file_and_no_secret_from_outside(lab):
    outside = lab.put("../credentials", f"{KEY}\nregion 1\n")
    steps = (*lab.edit(".env", "KEY", "NAME"), *lab.edit(outside, "region 1", "region 2"))
    patch = lab.plain("diff", lab.sdk("EDIT", *steps, add_dirs=[lab.root]))
    assert "region 2" in patch and "zebra" not in patch and KEY not in patch


def fire_hook(lab, **event):
    event = {"hook_event_name": "UserPromptSubmit", "prompt_id": "p", "cwd": ".", **event}
    command = [sys.executable, "-P", "-m", "turnback.engine.hook", *lab.folders[1:]]
    return subprocess.check_output(command, input=json.dumps(event), text=True)


@pytest.mark.parametrize(
    "config",
    [
        f"{NEVER}[run]\nmodel = sonnet\n",
        f'theme = dark\n{NEVER}[run]\nmax_turns = "1"',
        f"{NEVER}keep_days = -1\n[keys]\nundo = 1\n",
    ],
)
def test_a_mistake_in_another_setting_leaves_never_and_recording_in_force(lab, config):
    lab.configure(config)
    assert fire_hook(lab) == ""
    assert b"zebra" in stored(lab) and b"okapi" not in stored(lab)


@pytest.mark.parametrize(
    "config",
    [
        "[snapshots]\nnever = [patients.csv]\n",
        '[snapshots]\nnever = "patients.csv"\n',
        '[snapshots]\nnevre = ["patients.csv"]\n',
        '[snapshot]\nnever = ["patients.csv"]\n',
        '[snapshots\nnever = ["patients.csv"]\n',
        '[run]\nnever = ["patients.csv"]\n',
        '[keys]\nnever = ["patients.csv"]\n',
        '[keys]\nnever = "patients.csv"\n',
        f'[run]\nallow = ["Bash"\n{NEVER}',
        f"[snapshots]\nnever = []\n{NEVER}",
        '[snapshots]\nignored_mb = "0"\n',
    ],
)
def test_a_mistake_that_may_hide_a_limit_stops_all_storing(lab, config):
    assert not configured_recorder(lab.folders, None).halted_by  # fills the cache
    lab.configure(config)
    event = {"hook_event_name": "UserPromptSubmit", "prompt_id": "p", "cwd": str(lab.project)}
    assert "config.toml" in configured_recorder(lab.folders, None).record(event)
    assert stored(lab) == b""


@pytest.mark.parametrize("make", [os.mkdir, lambda path: os.symlink("unmounted", path)])
def test_a_config_that_cannot_be_read_stops_all_storing_and_the_hook_says_so(lab, make):
    lab.folders.config.mkdir(parents=True)
    make(lab.folders.config / "config.toml")
    assert "cannot be read" in json.loads(fire_hook(lab))["systemMessage"]
    assert stored(lab) == b""


def test_no_hook_or_program_takes_a_snapshot_while_never_is_in_doubt(lab):
    lab.configure('[snapshots]\nnever = "a"\n')
    lab.cli("hooks", "install")
    session = lab.sdk("WORK", lab.write("b", "new"), bash("true"), wrap=record_turns)
    assert b"one\n" not in stored(lab) and b"zebra" not in stored(lab)
    assert lab.cli("undo", session, "--yes")["changed"] == ["b"]  # by Claude's checkpoint


def test_a_command_that_needs_a_snapshot_is_refused_while_never_is_in_doubt(lab):
    fork = lab.cli("fork", recorded(lab, "true"), "--worktree")
    lab.put(f"{fork['cwd']}/notes", "quokka\n")
    lab.configure('[snapshots]\nnever = "notes"\n')
    assert "line 2" in lab.cli("diff", fork["id"], status=3)["error"]
    assert b"quokka" not in stored(lab)


def test_the_hook_parses_an_unchanged_config_once(lab, monkeypatch):
    lab.configure(NEVER)
    configured_recorder(lab.folders, None)
    monkeypatch.delattr("turnback.storage.config.load_config")
    assert configured_recorder(lab.folders, None).limits.never == ("patients.csv",)


def test_plain_claude_cannot_write_the_mask_except_where_it_stands(lab):
    lab.put("manual.md", f"A bundle has {MASK}.\n")
    lab.cli("hooks", "install")
    before = lab.tree()
    refused = (lab.write("b", MASK), *lab.edit(".env", "zebra", MASK), bash(f"echo '{MASK}' > c"))
    lab.sdk("WORK", *refused, *lab.edit("manual.md", "A bundle", f"{MASK} is what a bundle"))
    assert lab.sent.count("stands for a secret") == 3
    assert {path for path, now in lab.tree().items() if now != before.get(path)} == {"manual.md"}


@pytest.mark.parametrize(
    ("given", "is_refused"),
    [
        ({"notebook_path": "a", "new_source": MASK}, True),
        ({"file_path": "a", "edits": [{"old_string": "one", "new_string": MASK}]}, True),
        ({"file_path": "a", "edits": [{"old_string": MASK, "new_string": "one"}]}, False),
        ({"path": "new", "content": MASK}, True),
        ({"channel": "team", "text": MASK}, False),
        ({"command": "grep -r masked-by-turnback ."}, False),
    ],
)
def test_only_a_call_that_can_put_the_mask_in_a_file_is_refused(lab, given, is_refused):
    assert bool(refusal_of_mask({"cwd": str(lab.project), "tool_input": given})) == is_refused
