"""What an ordinary session holds is read as what it is, and raises no false alarm."""

import asyncio
import json
import shutil
import subprocess

import pytest
from claude_agent_sdk import (
    AssistantMessage,
    PermissionResultDeny,
    ResultMessage,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)
from msgspec.structs import replace

from tests.support.lab import bash, tree
from turnback.engine.agent.stream import LiveTurn
from turnback.engine.demo.model import tool
from turnback.engine.files.branch_files import open_files
from turnback.engine.files.diff import turn_changes
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.transcripts.entries import ToolCall
from turnback.tui.drawing.turns import patch_of


def kinds(result):
    return [notice["kind"] for notice in result["notices"]]


def files_of(lab, name, **changed):
    async def load():
        await (catalog := Catalog(lab.folders)).refresh()
        return await open_files(catalog, replace(catalog.find(name), **changed))

    return asyncio.run(load())


def test_a_denied_call_is_no_step_and_a_fork_lacks_nothing(lab):
    async def ask(name, given, context):
        return PermissionResultDeny(message="Not now", interrupt="last" in str(given))

    hook = {"type": "command", "command": "! grep -q hooked || exit 2"}
    settings = {
        "permissions": {"deny": ["Bash(touch ruled)", "Edit(secret)"]},
        "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]},
    }
    steps = [bash(f"touch {name}") for name in ("asked", "ruled", "hooked")]
    steps += [lab.write("asked", "x\n"), lab.write("secret", "x\n"), bash("touch last")]
    asking = {"permission_mode": "default", "allowed_tools": [], "can_use_tool": ask}
    name = lab.sdk("ONE", *steps, settings=json.dumps(settings), **asking)

    files = files_of(lab, name)
    turn = files.history.turn(1)
    calls = [entry for entry in turn.entries() if isinstance(entry, ToolCall)]
    assert [(call.state, patch_of(call)) for call in calls] == [("denied", [])] * 6
    assert (turn.as_run.writes, files.record(turn).steps) == (0, [])
    assert kinds(lab.cli("diff", name, "--turn", 1)) == kinds(lab.cli("fork", name)) == []


def test_a_live_turn_shows_a_denial_too():
    turn = LiveTurn("Go")
    errors = {"rule": "Permission to use Bash has been denied.", "you": "Not now", "ran": "Exit 1"}
    for name, error in errors.items():
        turn.take(AssistantMessage([ToolUseBlock(name, "Bash", {})], "claude"))
        turn.take(UserMessage([ToolResultBlock(name, error, True)]))
    assert turn.entries[1].state == "denied"
    denials = [{"tool_use_id": "you"}]
    turn.take(ResultMessage("success", 1, 1, False, 1, "s", permission_denials=denials))
    assert [call.state for call in turn.entries[1:]] == ["denied", "denied", "failed"]


def test_a_call_that_has_not_ended_is_a_gap_only_once_its_turn_has(lab):
    name = lab.run("ONE", bash("touch a"))
    lines = lab.file(name).read_text().splitlines(keepends=True)
    lab.file(name).write_text("".join(lines[: ['"toolUseResult"' in x for x in lines].index(True)]))
    (log,) = lab.folders.data.glob("turns/*.jsonl")
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:2]))
    for gap in ("CALL_NOT_CLOSED", "MAY_BE_MISSING"):
        assert [n.kind.name for n in turn_changes(files_of(lab, name), 1).notices] == [gap]
        assert turn_changes(files_of(lab, name, status="running"), 1).notices == []
        log.unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("cd src && ls -l | head -3; git diff 2>&1", False),
        ("cat a 2>/dev/null", False),
        ("cat a > b", True),
        ("echo $(make)", True),
        ("ls; lsof", True),
        ("git diff --output=a", True),
    ],
)
def test_a_command_that_only_reads_leaves_nothing_missing(lab, world, command, writes):
    session = world.session()
    session.user("Look")
    session.tool("Skill", skill="review")
    session.tool("Bash", command=command)
    assert kinds(lab.cli("diff", session.save().id, "--turn", 1)) == ["may_be_missing"] * writes


def test_an_old_turn_says_each_thing_once(lab, world):
    session = world.session()
    for _ in range(2):
        session.checkpoint(session.user("Edit"), {"a": "1", "b": "1"})
        for path in "ab":
            session.tool("Edit", file_path=str(lab.project / path), old_string="1", new_string="2")
        session.tool("Bash", command="make")
    shutil.rmtree(lab.folders.claude / "file-history")
    name = session.save().id
    assert kinds(lab.cli("diff", name, "--turn", 1)) == ["may_be_missing", "only_told"]
    assert lab.cli("rewind", name, "--before", 1, status=3)["uncovered"] == [
        "Turns 1, 2: Claude has deleted its backup of a, b.",
        "Turns 1, 2: Checkpoints do not cover what was changed by 1 shell command.",
    ]


def test_claudes_rewind_names_a_masked_backup_as_masked(lab, world):
    session = world.session()
    session.checkpoint(session.user("Edit"), {"a": "secret"})
    session.reply("Done.")
    (backup,) = lab.folders.claude.glob("file-history/*/*")
    backup.rename(f"{backup}.masked")
    plan = lab.cli("rewind", session.save().id, "--before", 1, "--native", "--dry-run")
    assert kinds(plan) == ["claude_overwrites", "masked"]


def test_a_workflows_agents_are_counted_searched_and_exported(lab):
    lab.model.scripts["INNER"] = [bash("echo petrel >> found")]
    script = "export const meta = {name: 'a', description: 'd'}\n" + "await agent('INNER')\n" * 2
    wait = bash(f"until ls {lab.folders.projects}/*/*/workflows/*.json; do sleep .05; done")
    flags = ("--allow", "Bash", "--allow", "Workflow")
    name = lab.run("ONE", tool("Workflow", script=script), wait, flags=flags)
    assert sum(lab.history(name, "subagents")) == 2
    assert lab.cli("search", "petrel", "--deep")
    exported = lab.plain("export", name)
    assert (exported.count("echo petrel"), exported.count("> > INNER")) == (2, 2)


def test_a_session_that_an_agent_began_is_named_after_its_message(lab, world):
    message = '<cross-session-message from="a">Fix the cart</cross-session-message>'
    name = world.session().turn(message, "On it.").save().id
    assert lab.rows()[name]["title"] == "Fix the cart"


def test_edits_that_only_the_transcript_tells_are_piped_as_a_patch(lab):
    lab.put("a b", "1\n2\n")
    lab.put("tabs", "\t1\n")
    copy = shutil.copytree(lab.project, lab.root / "copy")
    steps = [*lab.edit("a b", "1", "x"), *lab.edit("a b", "2", "y"), lab.write("new", "n")]
    steps += lab.edit("tabs", "\t1", "\t2")
    name = lab.sdk("ONE", *steps, enable_file_checkpointing=False)
    patch = lab.plain("diff", name, "--turn", 1)
    assert "will not make the change to tabs." in lab.stderr
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=copy, check=True)
    assert tree(copy) == lab.tree() | {"tabs": tree(copy)["tabs"]}
