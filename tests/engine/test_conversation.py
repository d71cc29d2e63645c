"""Several prompts on one connected client of the real CLI."""

import asyncio
import os
import signal
import time

import pytest
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, RateLimitEvent, RateLimitInfo

from tests.support.lab import bash
from tests.support.talking import talking, until
from turnback.engine.agent.stream import LiveTurn
from turnback.engine.demo.model import tool
from turnback.engine.runs import conversation
from turnback.engine.runs.model_and_mode import settings_for
from turnback.engine.runs.resume import claude_command
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.claude.processes import Process, is_running
from turnback.storage.conversations import remember
from turnback.storage.transcripts.tail import saved_cost


async def undone(talk):
    return (await talk.cli("undo", talk.id))["changed"]


async def test_turns_stay_apart_through_a_limit_an_interrupt_and_a_command(lab):
    async with talking(lab) as talk:
        assert (await talk.say("LIMIT", *[bash("touch a")] * 3, max_turns=2)).status == "max_turns"
        first, stop = talk.pids, asyncio.Event()
        lab.put("mine", "1")
        hanging = bash("touch b; tail -f /dev/null")
        running = asyncio.create_task(talk.say("HANG", hanging, stop=stop, max_turns=2))
        await until((lab.project / "b").exists)
        stop.set()
        assert (await running).status == "interrupted"
        lab.put("mine", "2")
        assert "Estimated cost" in (await talk.say("/cost", max_turns=2)).reply
        assert (await talk.say("LAST", bash("touch c"), max_turns=2)).status == "done"
        assert talk.pids == first
        turns = (await talk.cli("show", talk.id))["history"]
        assert [turn["prompt"] for turn in turns] == ["LIMIT", "HANG", "LAST"]
        assert [await undone(talk) for _ in turns] == [["c"], ["b"], ["a"]]
    assert (set(lab.tree()), lab.text("mine")) == ({"mine"}, "2")


async def test_files_rewound_between_two_prompts_are_named_once(lab):
    async with talking(lab) as talk:
        await talk.say("ONE", bash("touch gone"))
        assert await undone(talk) == ["gone"]  # with no doubt about a running agent
        for prompt in ("/cost", "TWO", "THREE"):
            await talk.say(prompt)
    assert lab.sent.count("gone (deleted)") == 1


async def test_a_turn_that_background_work_begins_is_recorded_like_any_other(lab):
    os.mkfifo(lab.root / "gate")
    async with talking(lab) as talk:
        await talk.say("START", bash(f"cat {lab.root}/gate", run_in_background=True))
        assert talk.conversation.vitals.background == 1
        steps = [bash("touch late"), "seen"]
        lab.model.next_step = lambda _: steps.pop(0)
        lab.put("mine", "mine")
        await asyncio.to_thread((lab.root / "gate").write_text, "go")
        assert (await talk.send(await talk.wakes.get())).reply == "seen"
        assert (await talk.cli("undo", talk.id, "--yes"))["changed"] == ["late"]
    assert set(lab.tree()) == {"mine"}


async def test_the_model_holds_for_the_branch_and_clear_moves_to_a_new_session(lab):
    async with talking(lab) as talk:
        assert "Haiku" in (await talk.say("/model haiku")).reply
        await talk.say("ONE", "reply one")
        old = talk.id
        await talk.say("/clear")
        await talk.say("TWO", bash("touch a"))
        assert talk.id != old
        assert "reply one" not in lab.sent
        assert await undone(talk) == ["a"]
    await talk.elsewhere("resume", old, "THREE")
    assert "reply one" in lab.sent
    assert ["haiku" in request["model"] for request in lab.model.requests] == [True] * 4


async def test_clear_in_a_worktree_stays_in_the_worktree(lab, world):
    parent = world.session().turn("ONE").save()
    async with talking(lab) as talk:
        fork = await talk.cli("fork", parent.id, "--worktree")
        await talk.catalog.refresh()
        talk.id = fork["id"]
        await talk.say("/clear")
        await talk.say("TWO", lab.write("a", "a"))
        assert talk.id != fork["id"]
        assert (lab.tree(), os.listdir(fork["cwd"])) == ({}, ["a"])
        figures = (await talk.cli("compare", talk.id, fork["id"]))["a"]  # Claude has saved no cost
        assert figures["since_fork"]["cost_usd"] == pytest.approx(talk.conversation.vitals.cost)
        await talk.cli("worktree", "remove", talk.id, "--yes")
        assert not talk.pids


def test_a_mode_on_the_command_line_never_widens_the_branchs(lab):
    session = lab.run("WIDE")
    lab.run("DENIED", lab.write("a", "a"), on=session, flags=())
    remember(lab.folders.data, session, mode="acceptEdits")
    lab.run("CHOSEN", lab.write("b", "b"), on=session, flags=())
    lab.run("NARROW", on=session, flags=("--permission-mode", "default"))
    assert set(lab.tree()) == {"b"}
    assert settings_for(Catalog(), session).permission_mode == "default"


async def test_an_idle_client_makes_way_for_other_commands(lab):
    async with talking(lab) as talk:
        one = await talk.say("ONE")
        assert [row["status"] for row in await talk.cli("list")] == ["done"]
        await talk.cli("rename", talk.id, "Named")
        await talk.elsewhere("resume", talk.id, "ELSEWHERE")
        assert not talk.pids
        three = await talk.say("THREE")
        assert "ELSEWHERE" in lab.sent
        assert (three.tokens_in, three.tokens_out) == (1200, 80)
        assert three.cost == pytest.approx(one.cost)
        assert talk.conversation.vitals.cost == pytest.approx(3 * one.cost)
        assert [(row["title"], row["turns"]) for row in await talk.cli("list")] == [("Named", 3)]
        await talk.cli("delete", talk.id, "--yes")
        assert not talk.pids
    assert not list(lab.folders.projects.glob("*/*.jsonl"))


async def test_a_client_writes_nothing_more_once_another_program_has(lab, monkeypatch):
    monkeypatch.setattr(conversation, "_LOOK_EVERY", 600)
    async with talking(lab) as talk:
        await talk.say("ONE")
        await talk.say("TWO")
        await asyncio.to_thread(lab.sdk, "OTHER", resume=talk.id)
        theirs = lab.file(talk.id).read_bytes()
        await talk.conversation.close()
        assert lab.file(talk.id).read_bytes() == theirs
        await talk.say("FOUR")
        assert all(prompt in lab.sent for prompt in ("ONE", "TWO", "OTHER"))
        assert [row["turns"] for row in await talk.cli("list")] == [4]


async def test_a_client_that_was_killed_or_closed_for_idling_is_replaced(lab, monkeypatch):
    async with talking(lab) as talk:
        await talk.say("ONE", "reply one")
        await talk.say("TWO", "reply two")
        os.kill(*talk.pids, signal.SIGKILL)
        await until(lambda: not talk.pids)
        monkeypatch.setattr(conversation, "IDLE_LIMIT", 0)
        assert (await talk.say("THREE")).status == "done"
        assert "reply one" in lab.sent
        assert "reply two" in lab.sent
        await until(lambda: saved_cost(str(lab.file(talk.id))))
        assert not talk.conversation.is_connected


def test_a_command_says_why_it_is_waiting(lab):
    os.environ["CLAUDE_CODE_MAX_RETRIES"] = "1"
    answers = [{"error": 429}, "at last"]
    lab.run("BUSY", lambda: answers.pop(0))
    assert "Rate limited (429). Retry 1 of 1 in 1 s." in lab.stderr


@pytest.mark.parametrize(
    "status, said", [("allowed", []), ("allowed_warning", ["near"]), ("rejected", ["reached"])]
)
def test_a_usage_limit_is_told_with_its_end(status, said):
    turn, end = LiveTurn("Go"), time.mktime((2026, 3, 2, 14, 30, 0, 0, 0, -1))
    turn.take(RateLimitEvent(RateLimitInfo(status, resets_at=int(end)), "uuid", "session"))
    assert [entry.title for entry in turn.entries[1:]] == [
        f"The usage limit is {word}. It resets on Mon at 14:30." for word in said
    ]


async def test_the_context_is_measured_against_claudes_limit_and_not_the_models_window(lab):
    os.environ["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = "150000"
    async with talking(lab) as talk:
        await talk.say("ONE")
        assert talk.conversation.vitals.context_size == 150_000


async def test_claudes_own_rewind_and_a_second_process_each_end_an_idle_client(lab):
    async with talking(lab) as talk:
        await talk.say("ONE", lab.write("a", "a"))
        await talk.cli("rewind", talk.id, "--before", 1, "--native", "--yes")
        assert (talk.pids, lab.tree()) == ([], {})
        await talk.say("TWO", bash("echo $$ > pid; exec tail -f /dev/null", run_in_background=True))
        async with ClaudeSDKClient(ClaudeAgentOptions(resume=talk.id, cwd=lab.project)):
            await until(lambda: not talk.conversation.is_connected)
        command = Process(pid=int(lab.text("pid")))
        await until(lambda: not is_running(command))


async def test_a_background_subagents_work_ends_within_its_prompt(lab):
    lab.model.scripts["HELP"] = [bash("touch helped")]
    helper = tool("Agent", description="Help", prompt="HELP", run_in_background=True)
    async with talking(lab) as talk:
        await talk.say("START", helper)
        assert set(lab.tree()) == {"helped"}
        assert (await talk.say("NEXT", bash("touch next"), "its own")).reply == "its own"
        assert [await undone(talk) for _ in range(2)] == [["next"], ["helped"]]


async def test_a_session_of_commands_alone_can_be_resumed_in_claude_and_deleted(lab):
    async with talking(lab) as talk:
        await talk.say("/model haiku")
        command = claude_command(talk.catalog, talk.catalog.find(talk.id))
        assert command == ["claude", "--resume", talk.id, "--model=haiku"]
        await talk.cli("delete", talk.id, "--yes")
        assert await talk.cli("list") == []
    assert not list(lab.home.rglob(f"{talk.id}.json*"))


async def test_restoring_an_archived_copy_closes_the_idle_client_first(lab):
    async with talking(lab) as talk:
        await talk.say("ONE")
        await talk.cli("archive", talk.id)
        await talk.cli("archive", talk.id, "--copy", 1)
        assert not talk.pids
