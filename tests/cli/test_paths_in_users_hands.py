"""Names that stand in users' programs, settings and shells, spelled as the first release did."""

import json
import os
import shlex
import subprocess
import sys
from importlib.metadata import entry_points

from tests.support.lab import bash

TOOLS = (
    "^(?!(?:Agent|AskUserQuestion|BashOutput|CronCreate|CronDelete|CronList|EnterPlanMode|Exi"
    "tPlanMode|Glob|Grep|KillBash|KillShell|LS|LSP|ListAgents|ListMcpResourcesTool|NotebookRe"
    "ad|Read|ReadMcpResourceTool|ReportFindings|ScheduleWakeup|SendMessage|Task|TaskCreate|Ta"
    "skGet|TaskList|TaskOutput|TaskStop|TaskUpdate|TodoRead|TodoWrite|ToolSearch|WebFetch|Web"
    "Search|exit_plan_mode)$).*"
)


def test_the_api_module(lab):
    from turnback.engine.api import ArchiveStore, record_turns

    store = {"session_store": ArchiveStore(), "enable_file_checkpointing": False}
    session = lab.sdk("WORK", bash("touch a"), wrap=record_turns, **store)
    assert lab.cli("undo", session)["changed"] == ["a"]


def test_the_hook_line_is_recognised_and_records(lab):
    own = " ".join(
        shlex.quote(f"{lab.home}/.turnback/{name}") for name in ("cache", "data", "config")
    )
    line = f"{shlex.quote(sys.executable)} -P -m turnback.engine.hook {own} >/dev/null 2>&1 || true"
    group = {"hooks": [{"type": "command", "command": line, "timeout": 600}]}
    hooks = {event: [group] for event in ("UserPromptSubmit", "Stop", "StopFailure")}
    for event in ("PreToolUse", "PostToolUse", "PostToolUseFailure"):
        hooks[event] = [{"matcher": TOOLS} | group]
    lab.folders.claude.mkdir()
    (lab.folders.claude / "settings.json").write_text(json.dumps({"hooks": hooks}))

    assert lab.cli("hooks", "status")["installed"]
    session = lab.sdk("WORK", bash("touch a"))
    assert lab.history(session, "coverage") == ["workspace"]
    assert lab.cli("undo", session)["changed"] == ["a"]
    lab.cli("hooks", "uninstall")
    assert not (lab.folders.claude / "settings.json").exists(), "it held nothing else"


def test_the_guard_module_and_its_json(lab):
    def decide(**given):
        guard = json.dumps([f"{lab.root}/worktree", [str(lab.project)]])
        event = json.dumps({"hook_event_name": "PreToolUse", "tool_input": given})
        command = [sys.executable, "-P", "-m", "turnback.engine.guard", guard]
        return json.loads(subprocess.check_output(command, input=event.encode()))

    moved = decide(file_path=f"{lab.project}/a")["hookSpecificOutput"]
    assert moved["updatedInput"] == {"file_path": f"{lab.root}/worktree/a"}
    denied = decide(command=f"rm {lab.project}/a")["hookSpecificOutput"]
    assert denied["permissionDecision"] == "deny"
    assert decide(command="ls") == {}


def test_the_console_entry_point():
    (entry,) = {e.value for e in entry_points(group="console_scripts", name="turnback")}
    assert entry == "turnback.tui.commands.main:main"
    script = os.path.join(os.path.dirname(sys.executable), "turnback")
    assert subprocess.check_output([script, "--version"]).startswith(b"turnback 0.")
