"""Whatever sets the model to work is a turn, with a sender, and is undone by itself."""

import pytest

from tests.support.lab import ALLOW, bash
from turnback.engine.demo.model import tool

ENDED = "<task-notification><summary>The walrus ended</summary></task-notification>"
PEER = '<cross-session-message from="uds:1" from-name="api">The walrus</cross-session-message>'


def test_a_goal_is_undone_apart_from_the_turn_before(lab):
    session = lab.run("ONE", lab.write("a", "a"))
    lab.model.scripts["TWO"] = [lab.write("b", "b")]
    lab.cli("resume", session, "/goal TWO", *ALLOW)

    assert lab.history(session, "prompt") == ["ONE", "/goal TWO"]
    assert lab.cli("undo", session)["changed"] == ["b"]
    assert lab.cli("undo", session)["changed"] == ["a"]


@pytest.mark.parametrize(
    ("text", "fields", "sender", "shown"),
    [
        (ENDED, {}, "task", "a background task"),
        ("The walrus", {"isMeta": True}, "schedule", "a schedule"),
        (
            "The walrus",
            {"origin": {"kind": "task-notification", "subkind": "scheduled-trigger"}},
            "schedule",
            "a schedule",
        ),
        (PEER, {}, "agent", "another agent (api)"),
        (
            f"Another Claude session sent a message:\n{PEER}",
            {"isMeta": True, "origin": {"kind": "peer"}},
            "agent",
            "another agent (api)",
        ),
    ],
)
def test_a_message_that_is_answered_is_a_turn(world, lab, text, fields, sender, shown):
    session = world.session().turn("One")
    session.user(text, promptId="second", **fields)
    session.reply("Seen.")
    session.turn("Three").save()
    fork = session.offline_fork().turn("Four").save()

    assert lab.history(session.id, "sender") == ["person", sender, "person"]
    assert lab.history(session.id, "prompt")[1].startswith("The walrus")
    assert lab.rows()[fork.id]["shared_turns"] == 3
    assert [hit["turn"] for hit in lab.cli("search", "walrus")] == [2]
    exported = lab.plain("export", session.id)
    assert f"From {shown}: The walrus" in exported
    assert "<" not in exported


def test_what_joins_running_work_or_gets_no_answer_is_no_turn(world, lab):
    session = world.session()
    session.user("One", promptId="first")
    session.tool("Skill", skill="tidy")
    session.user("The skill's text", isMeta=True, promptId="first")
    session.user(ENDED, promptId="second")
    session.reply("Done.")
    session.user("Stop hook feedback: run the tests", isMeta=True, promptId="first")
    session.reply("They pass.")
    session.user(ENDED.replace("walrus", "badger"), promptId="third")
    session.note("bridge-session", id="1").note("some-ledger", id="2").save()

    assert lab.history(session.id, "prompt") == ["One"]
    exported = lab.plain("export", session.id)
    assert "From Claude Code: Stop hook feedback" in exported
    assert "badger" in exported
    assert not any(hidden in exported for hidden in ("skill's text", "bridge", "ledger"))


def test_a_notification_with_no_checkpoint_of_its_own_is_undone_from_the_one_before(world, lab):
    path, session = str(lab.put("a", "three\n")), world.session()
    session.checkpoint(session.user("One"), {"a": "one\n"})
    session.tool("Edit", file_path=path, old_string="one", new_string="two")
    session.reply("Done.")
    session.user(ENDED)
    session.tool("Edit", file_path=path, old_string="two", new_string="three")
    session.reply("Done.")
    session.save()

    assert lab.plain("cat", session.id, "a", "--after", 1) == "two\n"
    lab.cli("undo", session.id)
    assert lab.text("a") == "two\n"
    lab.cli("undo", session.id)
    assert lab.text("a") == "one\n"


def test_a_background_subagents_work_stays_with_the_turn_that_started_it(lab):
    ended = f"grep -qs '\"end\"' {lab.folders.data}/turns/*"
    lab.model.scripts["HELP"] = [bash(f"until {ended}; do sleep 0.05; done; touch helped")]
    helper = tool("Agent", description="Help", prompt="HELP", run_in_background=True)
    session = lab.run("ONE", helper, "Started.", lab.write("woken", "w"))

    assert lab.history(session, "sender") == ["person", "task"]
    assert lab.cli("undo", session)["changed"] == ["woken"]
    assert lab.cli("undo", session)["changed"] == ["helped"]
