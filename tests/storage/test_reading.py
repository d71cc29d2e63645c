"""Transcripts into turns and branches: every oddity that real files have."""

import json
import shutil
from pathlib import Path

import pytest
from claude_agent_sdk import get_session_messages

from turnback.engine.runs.resume import lost_history
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import load_history
from turnback.storage.transcripts import lines
from turnback.storage.transcripts.effort import Effort, read_effort
from turnback.storage.transcripts.entries import Marker, Said, ToolCall, prompt_in
from turnback.storage.transcripts.subagents import read_subagent

REAL = Path(__file__).parents[3] / "shared" / "transcripts"


async def read(session):
    catalog = Catalog()
    await catalog.refresh()
    return await load_history(catalog, catalog.find(session.id))


async def prompts(session):
    return [turn.prompt for turn in (await read(session)).turns]


async def markers(session):
    return [
        e.title
        for turn in (await read(session)).turns
        for e in turn.entries()
        if isinstance(e, Marker)
    ]


async def branches():
    catalog = Catalog()
    await catalog.refresh()
    return {
        b.title: (b.parent and catalog.branches[b.parent].title, b.shared_turns, b.turns)
        for b in catalog.branches.values()
    }


async def test_only_what_sets_the_model_to_work_starts_a_turn(world):
    s = world.session()
    s.user("<local-command-caveat>Caveat</local-command-caveat>", isMeta=True)
    s.user("<command-name>/clear</command-name>")
    s.user("<local-command-stdout></local-command-stdout>")
    s.user(
        [
            {"type": "text", "text": "<ide_selection>x</ide_selection>"},
            {"type": "text", "text": "One"},
        ]
    )
    s.tool("Bash", command="ls")
    s.add("attachment", attachment={"type": "queued_command", "prompt": "also this"})
    s.note("queue-operation", operation="enqueue", content="and that").note(
        "queue-operation", operation="remove"
    )
    s.reply("Done.")
    s.user("<command-name>/model</command-name><command-args>opus</command-args>")
    s.user("<local-command-stdout>Set</local-command-stdout>")
    s.user("<bash-input>make</bash-input>")
    s.user("<bash-stdout>made</bash-stdout>")
    s.user("<task-notification><summary>It ended</summary></task-notification>")
    s.reply("Noted.")
    s.user("<command-message>init</command-message><command-name>/init</command-name>")
    s.user("Expanded command", isMeta=True)
    s.reply("Initialized.")
    s.turn("<b>Two</b> [red]").save()
    assert await prompts(s) == ["One", "It ended", "/init", "<b>Two</b> [red]"]
    assert await markers(s) == [
        "/clear",
        "/model opus",
        "! make",
        "From a background task: It ended",
    ]
    first = (await read(s)).turns[0].entries()
    assert [e.text for e in first if isinstance(e, Said) and e.who == "mid-turn"] == [
        "also this",
        "and that",
    ]


async def test_parallel_calls_progress_and_a_replaced_prompt_are_not_branches(world):
    s = world.session()
    s.user("One")
    first, second = s.call("Read", file_path="a"), s.call("Read", file_path="b")
    s.add("progress", parentUuid=first["uuid"])
    s.result(second, "B")
    s.result(first, "A")
    answer = s.reply("Done.")
    s.user("Typo")
    s.tip = answer["uuid"]
    s.turn("Two").save()
    assert await branches() == {"One": (None, 0, 2)}
    assert [e.result for e in (await read(s)).turns[0].entries() if isinstance(e, ToolCall)] == [
        "A",
        "B",
    ]


async def test_the_live_path_follows_last_prompt_not_the_clock(world):
    s = world.session().turn("One")
    fork_point = s.tip
    older = s.turn("Older").tip
    s.tip = fork_point
    s.turn("Newer").note("last-prompt", leafUuid=older).save()
    assert await prompts(s) == ["One", "Older"]
    s.tip = older
    assert await prompts(s.turn("Lagging").save()) == ["One", "Older", "Lagging"]
    assert (await branches())["Newer"] == ("One", 1, 2)


async def test_dangling_links_and_cycles_are_bridged_by_file_order_and_marked(world):
    s = world.session().turn("One")
    s.tip = "missing"
    s.turn("Two")
    third = s.user("Three")
    third["parentUuid"] = s.reply("Circular.")["uuid"]
    s.compact(logicalParentUuid="also missing").turn("Four").save()
    assert [(t.as_filed.prompt, t.as_filed.gap) for t in (await read(s)).turns] == [
        ("One", False),
        ("Two", True),
        ("Three", True),
        ("Four", False),
    ]


async def test_a_child_written_before_its_parent_finds_it(world):
    s = world.session().turn("One").turn("Two", "Second reply").turn("Three")
    s.records[2:4] = reversed(s.records[2:4])
    history = await read(s.save())
    assert history.turns[1].entries() == [Said("person", "Two"), Said("agent", "Second reply")]
    assert await branches() == {"One": (None, 0, 3)}


async def test_history_written_again_after_a_compaction_is_read_once(world):
    s = world.session().turn("One").compact().turn("Two").turn("Three")
    again = [dict(record) for record in s.records[4:6]]
    s.compact()
    s.records += [again[0] | {"parentUuid": s.tip}, again[1]]
    s.tip = again[1]["uuid"]
    s.turn("Four").save()
    assert await prompts(s) == ["One", "Two", "Three", "Four"]
    assert await markers(s) == ["Summarized"] * 2
    assert len(await branches()) == 1


async def test_unrelated_files_that_share_a_uuid_or_a_folder_stay_unrelated(world):
    first, second = world.session("/a/b-c"), world.session("/a/b/c")
    for s, prompt in ((first, "First"), (second, "Second")):
        s.user("Caveat", isMeta=True, uuid="boilerplate")
        s.user(prompt, uuid="same", sessionId=first.id)
        s.reply("Done.", cwd="/a/elsewhere")
        s.save()
    world.session().save()  # an empty file
    assert first.path.parent == second.path.parent
    assert await branches() == {"First": (None, 0, 1), "Second": (None, 0, 1)}
    assert [(await read(s)).branch.cwd for s in (first, second)] == ["/a/b-c", "/a/b/c"]


async def test_titles(world):
    summarized = world.session().turn("One").save()
    other = (
        world.session()
        .note("summary", summary="Summary", leafUuid=summarized.tip)
        .turn("Two")
        .save()
    )
    generated = world.session().turn("Three").note("ai-title", aiTitle="Generated").save()
    named = (
        world.session()
        .turn("Four")
        .note("custom-title", customTitle="Named")
        .note("ai-title", aiTitle="No")
        .save()
    )
    unnamed_fork = (
        named.live_fork().turn("Own prompt").note("custom-title", customTitle="Named").save()
    )
    named_fork = named.offline_fork().turn("Five").note("custom-title", customTitle="Mine").save()
    sessions = (summarized, other, generated, named, unnamed_fork, named_fork)
    assert [(await read(s)).branch.title for s in sessions] == [
        "Summary",
        "Two",
        "Generated",
        "Named",
        "Own prompt",
        "Mine",
    ]


async def test_forks_outlive_their_parents(world):
    root = world.session().turn("One").turn("Two").save()
    middle = root.live_fork().turn("Three").save()
    middle.offline_fork().turn("Four").save()
    assert (await branches())["Four"] == ("Three", 3, 4)
    middle.path.unlink()
    assert (await branches())["Three"] == ("One", 2, 4)
    root.path.unlink()
    assert await branches() == {"One": (None, 0, 4)}


async def test_usage_is_the_last_record_of_each_reply(world):
    s = world.session()
    s.user("One")
    s.reply("a", message_id="m", usage=(100, 1))
    s.reply("b", message_id="m", usage=(100, 30))
    s.reply("c", usage=(7, 2))
    s.result(s.call("Bash", command="false"), error=True)
    turn = (await read(s.save())).turns[0]
    assert read_effort(turn.file, turn.as_filed) == Effort(1, 1, 117, 37)


async def test_statuses(world):
    s = world.session()
    s.user("Killed")
    s.call("Bash", command="sleep 9")
    s.user("Interrupted")
    s.user([{"type": "text", "text": "[Request interrupted by user]"}])
    s.user("Unanswered")
    assert [t.status for t in (await read(s.save())).turns] == [
        "incomplete",
        "interrupted",
        "incomplete",
    ]


def reordered(record):
    return json.dumps(dict(reversed(record.items())), separators=(" , ", " : "))


SAVED_AS = {
    "byte-order mark and CRLF": lambda s: b"\xef\xbb\xbf" + s.data().replace(b"\n", b"\r\n"),
    "blank lines": lambda s: b"\n" + s.data().replace(b"\n", b"\n \n\n"),
    "reordered and re-spaced": lambda s: "\n".join(map(reordered, s.records)).encode(),
    "indented": lambda s: "\n".join(json.dumps(r, indent=2) for r in s.records).encode(),
    "utf-16": lambda s: s.data().decode().encode("utf-16"),
    "glued": lambda s: s.data().replace(b"}\n", b"}", 3),
    "no final newline": lambda s: s.data()[:-1],
    "NULs from a crash": lambda s: s.data().replace(b"\n", b"\n" + b"\0" * 100, 1),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
async def test_however_it_was_saved_it_reads_the_same(world, saved_as):
    s = world.session()
    s.user("Grüße 世界")
    s.tool("Bash", "out", command="ls")
    s.reply("Done.")
    s.turn("Two")

    async def seen():
        turns = (await read(s)).turns
        return [
            (
                t.status,
                [
                    (e.name, e.arguments, e.result) if isinstance(e, ToolCall) else e
                    for e in t.entries()
                ],
            )
            for t in turns
        ]

    s.save()
    clean = await seen()
    s.save(SAVED_AS[saved_as](s))
    assert await seen() == clean


async def test_whole_records_are_salvaged_from_damage(world):
    s = world.session().turn("One", "lone \udcb2 surrogate").turn("Two").turn("Three")
    s.records[3] |= {"timestamp": 7, "cwd": ["odd"], "isMeta": "no"}
    s.records[3]["message"]["content"] += [{"type": "hologram", "depth": 3}, 5]
    s.note("brand-new", field=1)
    records = s.data().splitlines(keepends=True)
    records[2] = records[1][:-40] + records[2]
    records[4] = b"not json\n[1]\n" + records[4].replace(b"Three", b"Thr\xe9e")
    s.save(b"".join(records) + records[0][:50])
    assert await prompts(s) == ["One", "Two", "Thr\ufffde"]
    assert (await read(s)).turns[0].entries()[1] == Said("agent", "lone \ufffd surrogate")
    skipped = "Skipped a damaged record"
    assert await markers(s) == [skipped, "hologram block", skipped, skipped, "brand-new record"]
    assert '"field": 1' in (await read(s)).turns[-1].entries()[-1].detail


async def test_a_long_line_is_read_and_records_past_the_limits_are_marked(world, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE", 2**21)
    s = world.session()
    s.user("One")
    s.tool("Read", "x" * 1_000_000, file_path="big")
    head = s.data()
    too_long = b'{"type":"mode","mode":"' + b"x" * lines.MAX_LINE + b'"}\n'
    too_deep = b'{"a":' * 200_000 + b"1" + b"}" * 200_000 + b"\n"
    s.save(head + too_long + too_deep + s.turn("Two").data()[len(head) :])
    assert await prompts(s) == ["One", "Two"]
    assert len((await read(s)).turns[0].entries()[1].result) == 1_000_000
    assert await markers(s) == [
        "Skipped a record longer than 256 MB",
        "Skipped a record nested too deeply",
    ]


@pytest.mark.parametrize("layout", ["folder", "flat", "inline"])
async def test_subagents_are_found_in_each_layout(world, layout):
    s, helper = world.session(), world.session()
    s.user("One")
    call = s.call("Task", prompt="Look around")
    helper.turn("Look around", "Found it.")
    helper.records = [
        record | {"isSidechain": True, "sessionId": s.id} for record in helper.records
    ]
    if layout == "inline":
        s.records += helper.records
    else:
        folder = s.path.parent if layout == "flat" else s.path.with_suffix("") / "subagents"
        helper.path = folder / "agent-a1.jsonl"
        helper.save()
        (folder / "agent-a1.meta.json").write_text(
            json.dumps({"toolUseId": call["message"]["content"][0]["id"]})
        )
    s.result(call, toolUseResult={"agentId": "a1"} if layout == "flat" else None)
    (turn,) = (await read(s.save())).turns
    assert read_subagent(turn.file, turn.as_filed, turn.entries()[1])[-1] == Said(
        "agent", "Found it."
    )
    assert len(await branches()) == 1


def test_escape_sequences_are_harmless_in_command_output(lab, world):
    text = "needle \x1b]0;title\x07 \x1b[2J \x9b31m \x1b[31mred \u202e"
    s = world.session(f"/x/{text}").turn(text, text).save()
    for command in (
        ["list"],
        ["tree"],
        ["show", s.id],
        ["search", "needle"],
        ["export", s.id],
        ["handoff", s.id],
    ):
        for output in (lab.plain(*command), lab.plain(*command, "--json")):
            assert "needle" in output
            assert not set(output) & set("\x1b\x07\x9b\u202e")
    assert lab.history(s.id, "prompt") == [text]


@pytest.mark.skipif(not REAL.is_dir(), reason="the public transcripts are not beside the checkout")
async def test_every_real_session_opens_and_agrees_with_the_sdk(lab):
    shutil.copytree(REAL, lab.folders.claude, copy_function=shutil.copyfile)
    catalog = Catalog()
    await catalog.refresh()
    assert len(catalog.branches) > 20
    for branch in catalog.branches.values():
        history = await load_history(catalog, branch)
        turns = history.turns
        entries = [turn.entries() for turn in turns]
        assert all(map(prompt_in, entries))
        if not branch.abandoned:
            messages = get_session_messages(branch.id)
            blocks = [b for m in messages if m.type == "assistant" for b in m.message["content"]]
            ours = {e.id for turn in entries for e in turn if isinstance(e, ToolCall)}
            assert {block["id"] for block in blocks if block["type"] == "tool_use"} <= ours
            on_path = [m.uuid for m in messages if m.uuid in {turn.as_filed.uuid for turn in turns}]
            shown = [turn.as_filed.uuid for turn in turns]
            assert on_path == shown or "The transcript has a gap" in lost_history(history)


async def test_an_unknown_record_that_is_deep_and_wide_does_not_swell_when_shown(world):
    s = world.session().turn("One")
    record = b'{"type":"new","v":' + b"[" * 300 + b"1," * 50_000 + b"1" + b"]" * 300 + b"}"
    s.save(s.data() + record + b"\n")
    assert (await read(s)).turns[0].entries()[-1].detail.strip() == record.decode()
