"""Living with the `claude` that is installed: its version, its settings and its processes."""

import asyncio
import json
import os
import plistlib
import subprocess
import time

import pytest
from claude_agent_sdk import PermissionResultDeny

from tests.support.lab import tree
from turnback.engine.agent.session_defaults import ask_about
from turnback.storage.claude import processes, settings


def stand_in(lab, script):
    program = lab.root / "bin" / "claude"
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    os.environ["PATH"] = f"{program.parent}:{lab.path}"


def claude_is(lab, version):
    stand_in(lab, f"echo '{version} (Claude Code)'")


def events(lab):
    return set(json.loads((lab.folders.claude / "settings.json").read_text())["hooks"])


def save(path, **values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(values))


def test_a_claude_that_is_too_old_to_record_gets_no_hooks(lab):
    claude_is(lab, "2.1.195")
    assert "needs Claude Code 2.1.196" in lab.cli("hooks", "install", status=3)["error"]
    assert not (lab.folders.claude / "settings.json").exists()
    claude_is(lab, "2.1.196")
    assert lab.cli("hooks", "install")["current"]


def test_hooks_that_would_void_an_older_claudes_settings_are_named(lab):
    lab.cli("hooks", "install")
    claude_is(lab, "2.1.71")
    assert lab.cli("hooks", "status")["harmful"]
    assert not lab.cli("hooks", "uninstall")["harmful"]


def test_the_cli_tells_its_starting_mode_and_runs_no_hook_to_do_so(lab):
    hook = [{"hooks": [{"type": "command", "command": "touch hooked"}]}]
    hooks = {"SessionStart": hook, "SessionEnd": hook}
    project = lab.project / ".claude" / "settings.json"
    for given, chosen in (("plan", "plan"), ("bypassPermissions", "default")):
        save(project, permissions={"defaultMode": given}, hooks=hooks)
        assert asyncio.run(ask_about(str(lab.project), [])).mode == chosen
    assert "hooked" not in lab.tree()
    assert (tree(lab.folders.projects), lab.model.requests) == ({}, [])


def test_a_run_has_the_mode_that_the_cli_chooses_whatever_turnback_expects(lab):
    # The CLI never sees this file, so it stands for any rule that turnback has got wrong.
    save(settings.MANAGED, permissions={"defaultMode": "acceptEdits"})
    assert settings.expected_mode(lab.folders.claude, str(lab.project)) == "acceptEdits"
    session = lab.run("NEW", lab.write("a", "a"), flags=())
    lab.run("RESUMED", lab.write("b", "b"), on=session, flags=())
    assert lab.tree() == {}


def test_a_resume_takes_no_mode_from_the_transcript_though_the_cli_would(lab, world):
    def planning():
        s = world.session().note("permission-mode", permissionMode="plan")
        s.user("Plan it", permissionMode="plan"), s.reply("Planned.")
        return s.save().id

    def last_mode(session):
        return [r["permissionMode"] for r in lab.records(session) if "permissionMode" in r][-1]

    async def deny(*_):
        return PermissionResultDeny()

    left_alone = lab.sdk("ON", resume=planning(), permission_mode=None, can_use_tool=deny)
    assert last_mode(left_alone) == "plan"
    assert last_mode(lab.run("ON", on=planning(), flags=())) == "default"


def test_the_cleanup_period_is_read_wherever_it_stands(lab, world, monkeypatch):
    monkeypatch.setattr(settings, "MANAGED_PREFERENCES", lab.root)
    drop_ins = settings.MANAGED.with_name("managed-settings.d")
    places = [
        lab.folders.claude / "settings.json",
        lab.project / ".claude" / "settings.json",
        lab.project / ".claude" / "settings.local.json",
        settings.MANAGED,
        drop_ins / "10-first.json",
        drop_ins / "20-second.json",
        lab.root / "com.anthropic.claudecode.plist",
        lab.folders.claude / "remote-settings.json",
    ]
    for days, path in zip((90, 20, 25, 200, 40, 50, 60, 3), places, strict=True):
        save(path, cleanupPeriodDays=days)
        if path.suffix == ".plist":
            path.write_bytes(plistlib.dumps({"cleanupPeriodDays": days}))
        assert settings.cleanup_days(lab.folders.claude, [str(lab.project)]) == days


def test_one_projects_short_cleanup_period_counts_for_every_session(lab, world):
    world.session().turn("Here").save(), world.session("/elsewhere").turn("There").save()
    assert lab.cli("list", "--expiring") == []
    save(lab.project / ".claude" / "settings.json", cleanupPeriodDays=2)
    assert len(lab.cli("list", "--expiring")) == 2


@pytest.mark.parametrize(("file_age", "is_live"), [(0, True), (3600, False)])
def test_without_proc_a_process_younger_than_its_file_is_another(
    lab, monkeypatch, file_age, is_live
):
    monkeypatch.setattr(processes, "PROC", lab.root / "no proc")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        file = lab.folders.claude / "sessions" / f"{process.pid}.json"
        save(file, pid=process.pid, sessionId="s", procStart="Sat Mar  1 09:00:00 2025")
        os.utime(file, (time.time() - file_age,) * 2)
        # Linux's `ps` can say that a process in its first clock tick is millions of days old.
        while b"-" in subprocess.check_output(["ps", "-o", "etime=", "-p", str(process.pid)]):
            pass
        assert ("s" in processes.live_sessions(lab.folders.claude)) == is_live
    assert processes.live_sessions(lab.folders.claude) == {}
