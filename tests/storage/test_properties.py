"""Seeded properties of reading: forests, increments and mutations."""

import random
import shutil

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.transcripts import World
from turnback.engine.managing.export import export_text
from turnback.engine.search.indexed import search
from turnback.engine.search.query import parse_query
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.history import load_history
from turnback.storage.transcripts.copying import records_of

seeds = st.integers(0, 2**32)


def fresh_world(lab, seed):
    for folder in (lab.folders.claude, lab.folders.cache):
        shutil.rmtree(folder, ignore_errors=True)
    return World(lab.folders.claude, lab.project, seed)


def grow_forest(world, dice):
    """Sessions made by all three kinds of fork, and what each branch should look like."""
    sessions, expected, tips = [], {}, {}

    def go_on(session):
        for _ in range(dice.randint(1, 3)):
            prompt = f"word p{len(tips)}"
            uuid = session.user(prompt)["uuid"]
            if dice.random() < 0.5:
                first, second = (
                    session.call("Read", file_path="a"),
                    session.call("Read", file_path="b"),
                )
                session.result(first)
                session.result(second)
            session.reply("Done.")
            expected[session.id][2].append(prompt)
            tips[prompt] = uuid

    def tip_after(session, number):
        replies = [
            r
            for r in session.chain()
            if r["message"]["content"] == [{"type": "text", "text": "Done."}]
        ]
        return replies[number - 1]["uuid"]

    for _ in range(dice.randint(2, 9)):
        kind = (
            dice.choice(["new", "live", "unmarked", "offline", "offline", "rewind", "resume"])
            if sessions
            else "new"
        )
        source = dice.choice(sessions) if sessions else None
        if kind == "new":
            session = world.session()
            expected[session.id] = (None, 0, [])
        elif kind in ("resume", "rewind"):
            session, (_, shared, turns) = source, expected[source.id]
            # Past the last turn that any relative shares, so that no fork's parent is in doubt.
            keep = max(
                [1, shared + 1, *(at for parent, at, _ in expected.values() if parent == source.id)]
            )
            if kind == "rewind" and keep < len(turns):
                expected[tips[turns[keep]]] = (source.id, keep, list(turns))
                session.tip = tip_after(session, keep)
                del turns[keep:]
        else:
            _, shared, turns = expected[source.id]
            # A live fork of an inherited turn is the same, byte for byte, as one of the ancestor.
            after = dice.randint(1 if kind == "offline" else shared + 1, len(turns))
            tip = tip_after(source, after)
            if kind == "unmarked" and after == len(
                turns
            ):  # then only the clock tells parent from child
                kind = "live"
            session = (
                source.offline_fork(tip)
                if kind == "offline"
                else source.live_fork(tip, marked=kind == "live")
            )
            expected[session.id] = (source.id, after, turns[:after])
        go_on(session)
        sessions += [session] * (session not in sessions)
    return sessions, expected


async def everything(catalog):
    await catalog.refresh()
    found = {}
    for branch in catalog.branches.values():
        turns = (await load_history(catalog, branch)).turns
        found[branch.id] = (
            branch.parent,
            branch.shared_turns,
            [t.as_filed for t in turns],
            [t.entries() for t in turns],
        )
    return found, await search(catalog, parse_query("word done"), 1000)


@settings(max_examples=60)
@given(seeds)
async def test_random_fork_forests_come_back_exactly(lab, seed):
    sessions, expected = grow_forest(fresh_world(lab, seed), random.Random(seed))
    for session in sessions:
        session.save()
    found, hits = await everything(Catalog())
    assert {
        name: (parent, shared, [t.prompt for t in turns])
        for name, (parent, shared, turns, _) in found.items()
    } == expected
    assert len(hits) == len({prompt for _, _, prompts in expected.values() for prompt in prompts})


@settings(max_examples=15)
@given(seeds)
async def test_indexing_in_increments_equals_indexing_at_once(lab, seed):
    dice = random.Random(seed)
    sessions, _ = grow_forest(fresh_world(lab, seed), dice)
    catalog = Catalog()
    for session in dice.sample(sessions, len(sessions)):
        data = session.data()
        session.save(b"")
        cuts = sorted(dice.sample(range(len(data)), 3))
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
            with session.path.open("ab") as file:
                file.write(data[start:end])
            await catalog.refresh()
    piecemeal = await everything(catalog)
    shutil.rmtree(lab.folders.cache)
    assert await everything(Catalog()) == piecemeal


@settings(max_examples=80)
@given(seeds)
async def test_no_mutation_of_a_transcript_raises(lab, seed):
    dice = random.Random(seed)
    sessions, _ = grow_forest(fresh_world(lab, seed), dice)

    def mutate(value, uuids):
        keys = list(value) if isinstance(value, dict) else list(range(len(value)))
        if (
            keys
            and isinstance(value[key := dice.choice(keys)], dict | list)
            and dice.random() < 0.7
        ):
            mutate(value[key], uuids)
        elif keys:
            odd = [
                None,
                True,
                -1,
                1e308,
                2**70,
                "",
                "\ud800\0",
                [],
                [None],
                {},
                {"type": 1},
                "user",
                "0000-00-00",
            ]
            value[key] = dice.choice(odd + dice.sample(uuids, 2) * 3)

    for session in sessions[:3]:
        session.compact().note("last-prompt", leafUuid=session.tip).note(
            "cost-state", totalCostUSD=1
        )
        uuids = [record["uuid"] for record in session.records if "uuid" in record]
        for _ in range(dice.randint(1, 12)):
            mutate(dice.choice(session.records), uuids)
        session.records += dice.sample(session.records, 2)
        if dice.random() < 0.3:
            dice.shuffle(session.records)
        data = bytearray(session.data())
        for _ in range(dice.randint(0, 4)):
            at = dice.randrange(len(data))
            data[at : at + dice.choice([0, 1, 300])] = dice.choice(
                [b"", b"\n", b"{", b"\n{\n", b'"', b"\xff", b"\\"]
            )
        session.save(bytes(data))
    catalog = Catalog()
    found, _ = await everything(catalog)
    assert catalog.problems == []
    for branch in catalog.branches.values():
        history = await load_history(catalog, branch)
        assert len(found[branch.id][2]) == branch.turns >= branch.shared_turns
        export_text(history, "markdown", mask=True)[0].encode()
        records_of(
            branch.file, [turn.as_filed for turn in history.turns if turn.file == branch.file], None
        )
