"""The hooks that record turns in plain `claude`."""

import json
import shutil
import subprocess
import time

import pytest

from tests.support.lab import bash
from turnback.engine.files.records.stretches import stretches_of
from turnback.engine.recording.recorder import Recorder
from turnback.storage.snapshots.limits import Limits
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.trees import Trees
from turnback.storage.snapshots.turn_log import read_logs

THEIRS = {"model": "ünï", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}


@pytest.fixture
def settings(lab):
    lab.folders.claude.mkdir()
    return lab.folders.claude / "settings.json"


def fire(lab, name, tool=None, call="call", **fields):
    event = {"hook_event_name": name, "prompt_id": "p", "cwd": str(lab.project), **fields}
    event |= {"tool_name": tool, "tool_use_id": call} if tool else {}
    assert Recorder(lab.folders, Limits()).record(event) is None


def stretches(lab):
    data = lab.folders.data
    return stretches_of(
        read_logs(data, ["p"]), Trees(ObjectStore(data)), lambda _: 0, lambda _: False, lambda _: ""
    )


def authors(lab):
    return [(c.path, s.is_own) for s in stretches(lab) for c in s.changes]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_install_is_idempotent_and_uninstall_leaves_the_file_as_it_was(lab, settings, encoding):
    original = (
        (json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n")
        .replace("\n", "\r\n")
        .encode(encoding)
    )
    (lab.home / "dotfile").write_bytes(original)
    settings.symlink_to(lab.home / "dotfile")
    assert lab.cli("hooks", "install")["installed"]
    installed = settings.read_bytes()
    assert json.loads(installed)["hooks"]["Stop"][0] == THEIRS["hooks"]["Stop"][0]
    lab.cli("hooks", "install")
    assert settings.read_bytes() == installed
    assert not lab.cli("hooks", "uninstall")["installed"]
    assert settings.is_symlink()
    assert settings.read_bytes() == original


def test_broken_settings_are_named_by_line_and_left_alone(lab, settings):
    settings.write_text('{\n  "a": 1\n  "b": 2\n}')
    assert "line 3" in lab.cli("hooks", "install", status=3)["error"]
    assert settings.read_text() == '{\n  "a": 1\n  "b": 2\n}'


def test_installed_hooks_record_plain_claude_even_when_they_fire_twice(lab, settings):
    lab.cli("hooks", "install")
    again = settings.read_text().replace("|| true", "|| true # again")
    session = lab.sdk("WORK", lab.read("none"), [bash("touch a"), bash("mkdir b")], settings=again)
    assert "hook success" not in lab.sent
    assert lab.history(session, "coverage") == ["workspace"]
    lab.sdk("LIMIT", bash("touch c"), bash("touch d"), resume=session, max_turns=1)  # no Stop fires
    lab.put("mine", "mine")
    assert [lab.cli("undo", session)["changed"] for _ in range(2)] == [["c"], ["a", "b"]]
    assert set(lab.tree()) == {"mine"}
    calls = {
        seen.call
        for log in (lab.folders.data / "turns").iterdir()
        for seen in read_logs(lab.folders.data, [log.stem])
    }
    assert len(calls - {""}) == 3  # the Read cost nothing


def test_the_hook_is_silent_and_succeeds_on_bad_input_and_after_removal(lab, settings):
    lab.cli("hooks", "install")
    command = json.loads(settings.read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
    for line in (command, f"/gone{command}"):
        done = subprocess.run(line, shell=True, input=b"not json", capture_output=True)
        assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert "Expecting value" in lab.cli("doctor")["hook_log"][0]


def test_a_window_that_never_closed_has_no_known_author(lab):
    fire(lab, "UserPromptSubmit")
    fire(lab, "PreToolUse", "Bash")
    lab.put("a", "a")
    fire(lab, "UserPromptSubmit")  # a mid-turn message repeats the prompt_id
    fire(lab, "PreToolUse", "Bash", "other")
    lab.put("b", "b")
    fire(lab, "PostToolUse", "Bash", "other")
    assert authors(lab) == [("a", False), ("b", True)]


def test_parallel_calls_count_each_change_once(lab):
    fire(lab, "UserPromptSubmit")
    fire(lab, "PreToolUse", "Bash", "slow")
    lab.put("a", "1")
    edit = {"tool_input": {"file_path": str(lab.project / "a")}}
    fire(lab, "PreToolUse", "Write", "quick", **edit)
    lab.put("a", "2")
    fire(lab, "PostToolUse", "Write", "quick", **edit)
    lab.put("a", "3")
    fire(lab, "PostToolUse", "Bash", "slow")
    assert [stretch.calls for stretch in stretches(lab)] == [("slow",), ("quick",), ("slow",)]


def test_a_save_during_claudes_own_permission_prompt_is_the_persons(lab, monkeypatch):
    path = lab.put("edited", "a\r\nb\r\n")
    edit = {"tool_input": {"file_path": str(path)}}
    fire(lab, "UserPromptSubmit")
    fire(lab, "PreToolUse", "Bash")
    lab.put("mine", "mine")
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + 60)  # the answer took a minute
    fire(lab, "PostToolUse", "Bash", duration_ms=10)
    fire(lab, "PreToolUse", "Edit", "edit", **edit)
    lab.put("edited", "mine\r\nagent\r\n")
    monkeypatch.setattr(time, "time", lambda: real_time() + 120)
    fire(
        lab,
        "PostToolUse",
        "Edit",
        "edit",
        duration_ms=10,
        tool_response={"originalFile": "mine\nb\n"},
        **edit,
    )
    assert authors(lab) == [("mine", False), ("edited", False), ("edited", True)]
    assert (
        ObjectStore(lab.folders.data).get(stretches(lab)[-1].changes[-1].before.blob)
        == b"mine\r\nb\r\n"
    )


def test_plain_claude_is_told_once_which_files_were_rewound(lab, settings):
    lab.cli("hooks", "install")
    current = settings.read_text()
    settings.write_text(current.replace(" 2>/dev/null ||", " >/dev/null 2>&1 ||"))  # as it once was
    assert "install" in lab.plain("hooks", "status") + lab.stderr
    assert not lab.cli("hooks", "status")["current"]
    session = lab.sdk("ONE", bash("touch gone"))
    assert lab.cli("undo", session)["changed"] == ["gone"]
    assert lab.cli("hooks", "install")["current"]
    assert settings.read_text() == current
    lab.sdk("TWO", resume=session)
    assert lab.sent.count("gone (deleted)") == 1
    shutil.rmtree(lab.folders.cache / "told")
    lab.sdk("THREE", resume=session)
    assert lab.sent.count("gone (deleted)") == 1
