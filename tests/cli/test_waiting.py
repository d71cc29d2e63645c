"""What `list --waiting` says that a session asks, and where."""

import os
import subprocess

import pytest

from tests.support.interfering import open_in_claude


def waits(lab, session, since, wish="permission prompt", **more):
    told = {"statusUpdatedAt": since * 1000, "waitingFor": wish} | more
    open_in_claude(lab, session.save().id, lab.project, "waiting", **told)
    return lab.plain("list", "--waiting").splitlines()[1:]


def subagent_runs(world, session, name, command):
    agent = world.session()
    agent.path = session.path.with_suffix("") / "subagents" / f"agent-{name}.jsonl"
    agent.user("Tidy up", isSidechain=True)
    agent.call("Bash", command=command)
    agent.save()


@pytest.mark.parametrize("in_background", [False, True])
def test_of_several_subagents_the_one_that_asks_is_shown(lab, world, in_background):
    session = world.session()
    session.user("Go")
    call = session.call("Agent", description="tidy up", prompt="Tidy up")
    if in_background:
        session.result(call, "Launched")
        session.turn("And now?")
    subagent_runs(world, session, "a", "sleep 100")
    subagent_runs(world, session, "b", "rm -f b\necho \x1b]0;gone\x07")
    since = world.clock
    subagent_runs(world, session, "c", "make test")
    assert waits(lab, session, since)[:2] == ["  needs permission: rm -f b", "    echo ␛]0;gone␇"]


def test_a_call_beside_a_subagent_is_shown_and_not_the_subagent(lab, world):
    session = world.session()
    session.user("Go")
    session.call("Agent", description="tidy up", prompt="Tidy up")
    session.call("Write", file_path=f"{lab.project}/notes.md")
    assert waits(lab, session, world.clock)[0] == "  needs permission: Write notes.md"


def test_questions_are_text_with_their_choices(lab, world):
    session = world.session()
    session.user("Go")
    first = {"question": "Which one?", "options": [{"label": "Redis", "description": "Fast"}]}
    second = {"question": "Where?", "options": [{"label": "Here"}], "multiSelect": True}
    session.call("AskUserQuestion", questions=[first, second])
    assert [line.strip() for line in waits(lab, session, world.clock, "input needed")[:4]] == [
        "asks: Which one?",
        "1. Redis: Fast",
        "Where? (one or more)",
        "1. Here",
    ]


def test_the_terminal_and_the_directory_are_named(lab, world):
    keyboard, terminal = os.openpty()
    name = os.ttyname(terminal)
    command = ["sh", "-c", f"exec 3<>{name}; echo; exec cat"]  # opening it makes it its own
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as claude:
        claude.stdout.readline()
        session = world.session().turn("Go")
        place = f"terminal {name.removeprefix('/dev/')}, in {lab.project}"
        assert waits(lab, session, world.clock, pid=claude.pid)[-1] == f"  answer in {place}"
        assert place in lab.cli("delete", session.id, "--yes", status=3)["error"]
    os.close(keyboard), os.close(terminal)
