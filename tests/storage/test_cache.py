"""The cache, and search."""

import asyncio
import io
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.cache import scanning
from turnback.storage.errors import Failure


def titles(lab):
    return sorted(row["title"] for row in lab.cli("list"))


def found(lab, query, *flags):
    return [(hit["id"], hit["turn"]) for hit in lab.cli("search", *flags, query)]


def test_only_what_was_appended_is_read(lab, world, monkeypatch):
    s = world.session().turn("One").save()
    size, starts, read = len(s.data()), [], scanning.read_records
    monkeypatch.setattr(
        scanning, "read_records", lambda file, start: (starts.append(start), read(file, start))[1]
    )
    lab.cli("list")
    lab.cli("list")
    assert lab.cli("show", s.turn("Two").save().id)["turns"] == 2
    assert starts == [0, size - 1]


def test_no_appended_byte_is_read_twice(world):
    class Counting(io.BytesIO):
        total = 0

        def read(self, size=-1):
            self.total += len(data := super().read(size))
            return data

        def readline(self, size=-1):
            self.total += len(data := super().readline(size))
            return data

    s = world.session().turn("One")
    start = len(s.data()) - 1
    for _ in range(20):
        s.turn("More", "x" * 30_000)
    file = Counting(s.data())
    assert len(list(scanning.read_records(file, start))) == 40
    assert file.total == len(s.data()) - start


def test_replaced_and_deleted_files_are_noticed(lab, world):
    s = world.session().turn("Aaa").save()
    assert titles(lab) == ["Aaa"]
    s.save(s.data().replace(b"Aaa", b"Bbb"))
    os.utime(s.path, (1, 1))
    assert titles(lab) == ["Bbb"]
    s.save(s.turn("More").data().replace(b"Aaa", b"Ccc"))
    assert titles(lab) == ["Ccc"]
    assert found(lab, "Bbb") == []
    s.path.unlink()
    assert titles(lab) == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda d: b"garbage" * 999,
        lambda d: d[:5000],
        lambda d: b"",
        lambda d: d[:4096] + b"\xff" * (len(d) - 4096),
    ],
)
def test_a_damaged_cache_is_rebuilt(lab, world, damage):
    s = world.session().turn("One").save()
    lab.cli("list")
    (index,) = lab.folders.cache.glob("*.sqlite")
    index.write_bytes(damage(index.read_bytes()))
    assert found(lab, "one") == [(s.id, 1)]
    assert lab.stderr == ""
    assert (stat.S_IMODE(index.stat().st_mode), stat.S_IMODE(index.parent.stat().st_mode)) == (
        0o600,
        0o700,
    )


async def test_two_copies_share_the_cache_while_workers_index(lab, world):
    for number in range(12):
        s = world.session()
        s.user(f"needle {number}")
        s.tool("Read", "x" * 2_000_000, file_path="a")
        s.save()
    first, second = Catalog(), Catalog()
    await asyncio.gather(first.refresh(), second.refresh())
    assert first.branches == second.branches
    assert len(await asyncio.to_thread(found, lab, "needle")) == len(first.branches) == 12
    shutil.rmtree(lab.folders.cache)
    assert (await first.outline(first.find(s.id))).turns[0].prompt == "needle 11"


def test_a_long_file_is_stored_in_parts_and_found_whole(lab, world):
    s = world.session()
    for number in range(8):
        s.user(f"needle p{number}")
        s.tool("Read", "x" * 10_000_000, file_path="a")
        s.reply(f"reply r{number}")
    assert len(s.save().data()) > scanning._PART
    assert sorted(found(lab, "needle")) == [(s.id, number) for number in range(1, 9)]
    assert [found(lab, f"p{n} r{n}") for n in (0, 6, 7)] == [[(s.id, n)] for n in (1, 7, 8)]


def test_old_short_sessions_keep_no_outline_and_still_take_forks(lab, world):
    parent = world.session().turn("One").turn("Two").save()
    os.utime(parent.path, (1, 1))
    assert lab.history(parent.id, "prompt") == ["One", "Two"]
    (index,) = lab.folders.cache.glob("*.sqlite")
    with closing(sqlite3.connect(index)) as db:
        assert db.execute("SELECT count(*) FROM scans").fetchone() == (0,)
    fork = parent.live_fork().turn("Three").save()
    assert (lab.rows()[fork.id]["parent"], lab.rows()[fork.id]["shared_turns"]) == (parent.id, 2)
    assert found(lab, "two") == [(parent.id, 2)]
    parent.path.unlink()
    assert found(lab, "two") == [(fork.id, 2)]


async def test_a_preview_gives_rows_at_once_and_never_passes_for_the_whole(lab, world):
    s = world.session()
    s.user("One")
    s.tool("Read", "x" * 100_000, file_path="a")
    s.turn("Two").save()
    catalog = Catalog()
    await catalog.preview()
    await catalog.load()
    assert [(b.title, b.turns, b.unread) for b in catalog.branches.values()] == [("One", 1, True)]
    await catalog.refresh()
    await catalog.preview()
    await catalog.load()
    assert [(b.title, b.turns, b.unread) for b in catalog.branches.values()] == [("One", 2, False)]


async def test_a_preview_leaves_a_cache_that_cannot_be_written_to_the_refresh(lab, world):
    world.session().turn("One").save()
    lab.folders.cache.parent.mkdir(parents=True, exist_ok=True)
    lab.folders.cache.write_text("not a folder")
    catalog = Catalog()
    await catalog.preview()
    with pytest.raises(Failure, match="Cannot use the cache"):
        await catalog.refresh()


def test_the_cache_of_an_earlier_release_makes_way(lab, world):
    world.session().turn("One").save()
    current = Catalog().database.path
    earlier = current.with_name(f"index-1-{current.name.rpartition('-')[2]}")
    earlier.parent.mkdir(parents=True)
    earlier.write_bytes(b"old")
    assert titles(lab) == ["One"]
    assert list(lab.folders.cache.glob("*.sqlite")) == [current]


def test_a_file_that_cannot_be_read_is_reported_and_hides_no_other(lab, world):
    s = world.session().turn("One").save()
    (s.path.parent / "vanished.jsonl").symlink_to("nowhere")
    (s.path.parent / "folder.jsonl").mkdir()
    os.mkfifo(s.path.parent / "pipe.jsonl")
    assert titles(lab) == ["One"]
    assert "vanished.jsonl" in lab.stderr


def test_list_and_search_import_neither_textual_nor_the_sdk(world):
    world.session().turn("One").save()
    for command in (["list"], ["search", "one"]):
        start = "from turnback.tui.commands.main import main; main()"
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-c", start, *command],
            capture_output=True,
            text=True,
            check=True,
        )
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "One" in done.stdout
        assert "click" in imported
        assert not imported & {"textual", "rich", "claude_agent_sdk"}


def test_search_finds_words_phrases_accents_cjk_and_code(lab, world):
    s = (
        world.session()
        .turn("Start")
        .turn("Café résumé", "the quick patch")
        .turn("修复价格错误", "call foo_bar(1) on a-b -> c")
    )
    s.turn("foo bar", "a b, patch quick")
    s.user("Tools")
    s.tool("Bash", "only in output", command="pytest --lf")
    s.tool("Edit", file_path="/x/src/pricing.py", old_string="a", new_string="b")
    s.save()
    s.offline_fork().turn("Fork").save()
    expected = {
        "cafe RESUME": [2],
        "cafe\u0301": [2],
        "résu": [2],
        '"quick patch"': [2],
        "quick patch": [4, 2],
        "价格": [3],
        "格价": [],
        "foo_bar(": [3],
        "a-b": [3],
        "->": [3],
        "--lf": [5],
        "pricing.py": [5],
        "file:PRICING.py": [5],
        "output": [],
        "art": [],
    }
    assert {query: [turn for _, turn in found(lab, query)] for query in expected} == expected
    assert found(lab, "utput", "--deep") == [(s.id, 5)]
    assert lab.cli("search", "quick cafe")[0]["snippet"] == "the quick patch"


@pytest.mark.parametrize(
    "query",
    [
        '"',
        "*",
        "(",
        "a AND",
        "NEAR(",
        "x:y",
        "^",
        "'; DROP TABLE files",
        "\\",
        '"since:x"',
        "file:%",
        "\udcff",
        "a " * 3000,
        "_",
        "",
    ],
)
def test_no_query_is_a_syntax_error(lab, world, query):
    world.session().turn("One").save()
    assert found(lab, query) == []
    assert titles(lab) == ["One"]


def test_search_filters(lab, world):
    old = world.session("/x/shop").turn("needle").note("tag", tag="keep").save()
    world.clock += 86400 * 10
    new = world.session("/x/site")
    new.user("needle")
    new.save()
    expected = {
        "project:shop": old,
        "tag:keep": old,
        "until:2025-03-01": old,
        "status:stopped": new,
        "since:2025-03-05": new,
    }
    for narrowing, session in expected.items():
        assert found(lab, f"needle {narrowing}") == found(lab, narrowing) == [(session.id, 1)]


def test_a_turn_found_by_its_title_too_takes_no_other_hits_place(lab, world):
    older = world.session().turn("Other").turn("needle one").turn("needle two").save()
    titled = world.session().turn("needle in the title").save()
    hits = [(hit["id"], hit["turn"]) for hit in lab.cli("search", "needle", "--limit", 2)]
    assert hits == [(titled.id, 1), (older.id, 3)]
    assert "first 2 hits" in lab.stderr
