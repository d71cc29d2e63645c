"""run, resume and fork through the real CLI."""

import json
import os
import shutil
import signal

from claude_agent_sdk import fork_session, get_session_messages

from tests.support.lab import ALLOW, bash
from turnback.storage.claude.processes import live_sessions


def three_turns(lab):
    session = lab.sdk("ONE", "reply one")
    lab.sdk("TWO", "reply two", resume=session)
    return lab.sdk("THREE", "reply three", resume=session)


def reply_uuid(lab, session, text):
    return next(
        r["uuid"]
        for r in lab.records(session)
        if r["type"] == "assistant" and text in json.dumps(r)
    )


def lineage(lab, name):
    row = lab.rows()[name]
    return row["parent"], row["shared_turns"], row["turns"], row["title"]


def test_run_then_resume_sends_the_history_in_the_sessions_own_directory(lab):
    session = lab.run("ONE", "reply one")
    assert len(json.dumps(lab.model.requests[-1]["system"])) > 2000  # Claude Code's own prompt
    os.chdir(lab.root)
    assert lab.run("TWO", bash("pwd > where"), "reply two", on=session[:8]) == session
    assert "reply one" in lab.sent
    assert lab.text("where").strip() == str(lab.project)
    assert lab.history(session, "reply") == ["reply one", "reply two"]
    typed = [m.message["content"] for m in get_session_messages(session) if m.type == "user"]
    assert [text for text in typed if isinstance(text, str)] == lab.history(session, "prompt")


def test_fork_sends_only_the_shared_turns_and_leaves_the_parent_alone(lab):
    parent = three_turns(lab)
    before = lab.file(parent).read_bytes()
    fork = lab.fork(parent, "OTHER", flags=("--after", 1))["id"]
    assert "reply one" in lab.sent
    assert "TWO" not in lab.sent
    assert lab.file(parent).read_bytes() == before
    assert lineage(lab, fork) == (parent, 1, 2, "OTHER")


def test_a_fork_before_turn_one_exists_before_its_first_prompt(lab):
    parent = lab.sdk("ONE", "reply one")
    fork = lab.cli("fork", parent, "--after", 0)["id"]
    assert lineage(lab, fork) == (parent, 0, 0, "(no prompt yet)")
    lab.run("FRESH", on=fork)
    assert "reply one" not in lab.sent
    assert lineage(lab, fork) == (parent, 0, 1, "FRESH")


def test_forks_made_by_other_programs(lab):
    root = three_turns(lab)
    one = reply_uuid(lab, root, "reply one")
    live = lab.sdk("LIVE", resume=root, fork_session=True, resume_session_at=one)
    offline = fork_session(root, up_to_message_id=reply_uuid(lab, root, "reply two")).session_id
    # Its forkedFrom names the grandparent, and its parent has had no prompt yet.
    live_of_offline = lab.sdk("GRANDCHILD", resume=offline, fork_session=True)
    lab.sdk("OFFLINE", resume=offline)
    lab.sdk("REWOUND", resume=root, resume_session_at=one)
    abandoned = next(
        r["uuid"] for r in lab.records(root) if r.get("message", {}).get("content") == "TWO"
    )
    assert {name: lineage(lab, name) for name in lab.rows()} == {
        root: (None, 0, 2, "ONE"),
        abandoned: (root, 1, 3, "TWO"),
        live: (root, 1, 2, "LIVE"),
        offline: (abandoned, 2, 3, "OFFLINE"),
        live_of_offline: (offline, 2, 3, "GRANDCHILD"),
    }
    before = lab.file(root).read_bytes()
    resumed = lab.run("AGAIN", on=abandoned)
    assert "reply three" in lab.sent
    assert "REWOUND" not in lab.sent
    assert lineage(lab, resumed) == (abandoned, 3, 4, "AGAIN")
    assert lab.file(root).read_bytes() == before


def test_history_before_a_compaction_stays_readable_and_forkable(lab):
    root = three_turns(lab)
    lab.model.scripts["BRIEFLY"] = ["<summary>the gist</summary>"]
    lab.sdk("/compact BRIEFLY", resume=root)
    live = lab.sdk("LIVE", "reply live", resume=root, fork_session=True)
    assert lineage(lab, live) == (root, 3, 4, "LIVE")
    assert lab.history(live, "reply") == ["reply one", "reply two", "reply three", "reply live"]
    lab.fork(live, "EARLY", flags=("--after", 2))
    assert "reply one" in lab.sent
    assert "the gist" not in lab.sent
    lab.fork(live, "LATE")
    assert "the gist" in lab.sent
    assert "reply live" in lab.sent
    assert "reply one" not in lab.sent


def test_a_broken_link_is_announced_and_a_fork_mends_it(lab):
    session = three_turns(lab)
    lost = reply_uuid(lab, session, "reply two")
    kept = [json.dumps(record) for record in lab.records(session) if record.get("uuid") != lost]
    lab.file(session).write_text("\n".join(kept) + "\n")
    lab.fork(session, "MENDED")
    assert "reply one" in lab.sent
    lab.run("ON", on=session)
    assert "has a gap in turn 3" in lab.stderr


def test_stopped_runs_say_why_and_continue_with_a_higher_limit(lab):
    steps = [bash("true")] * 3
    limited = lab.run("LIMIT", *steps, flags=(*ALLOW, "--max-turns", 2), status=1)
    broke = lab.run("BUDGET", *steps, flags=("--max-budget-usd", 0.005), status=1)
    failed = lab.run("ERROR", {"error": 400}, status=1)
    assert "scripted failure" in lab.stderr
    done = lab.run("FINE")
    stopped = {row["id"]: row["status"] for row in lab.cli("list", "--stopped")}
    assert stopped == {limited: "max_turns", broke: "budget", failed: "error"}
    lab.model.scripts["Continue from"] = [bash("true")] * 9
    asked = len(lab.model.requests)
    assert lab.cli("resume", limited, *ALLOW, status=1)["status"] == "max_turns"
    assert len(lab.model.requests) - asked == 4
    assert "nothing to continue" in lab.cli("resume", done, status=2)["error"]


def test_nothing_is_allowed_that_the_user_did_not_allow(lab):
    lab.put(".claude/settings.json", '{"permissions": {"defaultMode": "bypassPermissions"}}')
    session = lab.sdk("WIDE")
    lab.run("TRY", lab.write("a", "a"), bash("touch b"), on=session, flags=())
    assert "Allow it with --allow Write" in lab.stderr
    assert not {"a", "b"} & set(lab.tree())
    (lab.folders.claude / "settings.json").write_text(
        '{"permissions": {"defaultMode": "acceptEdits"}}'
    )
    lab.run("AGAIN", lab.write("a", "a"), on=session, flags=())
    assert lab.text("a") == "a"


def test_a_missing_login_is_explained(lab):
    del os.environ["ANTHROPIC_API_KEY"]
    assert "not logged in" in lab.cli("run", "HELLO", status=1)["error"]


def test_a_killed_cli_is_explained_and_its_pid_file_is_no_live_session(lab):
    def kill_the_cli():
        (process,) = live_sessions(lab.folders.claude).values()
        os.kill(process.pid, signal.SIGKILL)
        return "never arrives"

    session = lab.run("FIRST")
    lab.run("DIE", kill_the_cli, on=session, status=1)
    assert "stopped unexpectedly" in lab.stderr
    assert list((lab.folders.claude / "sessions").glob("*.json"))
    assert lab.rows()[session]["status"] != "running"
    lab.run("ALIVE", on=session)


def test_a_session_open_elsewhere_shows_as_running_and_is_not_resumed(lab):
    session, seen = lab.sdk("FIRST"), []

    def look_while_it_runs():
        seen.append(lab.rows()[session]["status"])
        seen.append(lab.cli("resume", session, "SPLIT", status=3)["error"])
        return "done"

    lab.sdk("SECOND", look_while_it_runs, resume=session)
    assert seen[0] == "running"
    assert "Fork it instead" in seen[1]


def test_a_moved_project_is_asked_for_once_and_remembered(lab):
    session = lab.run("MAKE", lab.write("a", "a"))
    old, lab.project = lab.project, lab.root / "moved"
    os.chdir(lab.root)
    shutil.move(old, lab.project)
    assert "turnback move" in lab.cli("resume", session, "GO", status=3)["error"]
    lab.cli("move", session, lab.project)
    lab.run("GO", bash("touch b"), on=session)
    assert f"moved from {old}" in lab.sent
    assert [lab.cli("undo", session)["changed"] for _ in range(2)] == [["b"], ["a"]]
    assert not old.exists()
