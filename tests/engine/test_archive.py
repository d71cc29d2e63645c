"""The archive when things go wrong: damage, another Claude folder, an old format and kills."""

import os
import shutil
import sqlite3
import zlib
from contextlib import closing

import claude_agent_sdk  # noqa: F401 (imported once here, not in each process that is killed)
import pytest

from tests.support.killing import each_kill
from tests.support.lab import tree
from turnback.storage.archive.database import Archive


def copies(lab, s):
    found = lab.cli("archive", s.id, "--copies")
    return [(copy["turns"], copy["set_aside"] is None) for copy in found]


def files(lab):
    found = tree(lab.folders.claude).items()
    return {name: data for name, (_, data) in found if data is not None and "/." not in name}


def with_parts(world):
    s = world.session()
    s.checkpoint(s.user("One"), {"a": "old\n"}).reply("Done.")
    output = s.save().path.with_suffix("") / "tool-results" / "long.txt"
    output.parent.mkdir(parents=True)
    output.write_text("long")
    return s


def test_a_transcript_that_shrank_is_named_and_its_copy_restored(lab, world):
    s = world.session().turn("One")
    short, whole = s.data(), s.turn("Two").turn("Three").save().data()
    lab.cli("archive", s.id)
    s.save(short)
    lab.run("OTHER")
    assert "shrank or was changed" in lab.stderr
    (copy,) = lab.cli("archive", s.id, "--copies")
    assert lab.cli("archive", s.id, "--copy", copy["number"])["turns"] == 3
    assert s.path.read_bytes() == whole
    lab.cli("archive", s.id, "--copy", 999, status=2)


def test_a_session_that_goes_on_after_damage_keeps_both_lines(lab, world):
    s = world.session().turn("One")
    tip = s.tip
    first = s.turn("Two").turn("Three").save().data()
    lab.cli("archive", s.id)
    s.records, s.tip = s.records[:2], tip
    for prompt in ("Other two", "Other three"):
        lab.cli("archive", s.turn(prompt).save().id)
        assert "goes on using its own" in lab.stderr
    assert copies(lab, s) == [(3, True), (3, False)]
    lab.cli("archive", s.turn("Other four").save().id)
    assert "keeps its earlier copy" in lab.stderr
    assert copies(lab, s) == [(3, False), (4, True)]

    second = s.turn("Not archived yet").save().data()
    numbers = [copy["number"] for copy in lab.cli("archive", s.id, "--copies")]
    for number, data in zip(numbers, (first, second), strict=True):
        lab.cli("archive", s.id, "--copy", number)
        assert s.path.read_bytes() == data
    s.path.unlink()
    lab.cli("archive", s.id, "--copy", numbers[0])
    assert s.path.read_bytes() == first


def test_damaged_records_and_checkpoints_displace_nothing(lab, world):
    s = with_parts(world)
    whole = files(lab)
    lab.cli("archive", s.id)
    s.save(bytes(40) + s.data()[40:])
    next(lab.folders.claude.glob("file-history/*/*")).write_text("o\0\0\0")
    lab.cli("archive", s.id)
    assert lab.stderr.count("goes on using its own") == 2
    shutil.rmtree(lab.folders.claude)
    lab.cli("archive", s.id, "--restore")
    assert files(lab) == whole


def test_leaving_a_shrunken_session_to_the_archive_says_which_copy_stays(lab, world):
    s = world.session().turn("One")
    short = s.data()
    lab.cli("archive", s.turn("Two").save().id)
    lab.cli("delete", s.save(short).id, "--keep-archive")
    assert "goes on using its own" in lab.stderr
    assert lab.history(s.id, "prompt") == ["One", "Two"]


def test_what_the_archive_leaves_out_is_named(lab, world):
    s = with_parts(world)
    (s.path.with_suffix("") / "link").symlink_to(lab.project)
    lab.cli("archive", s.id)
    assert "Not archived" in lab.stderr
    assert f"{s.id}/link" in lab.stderr


def test_a_transcript_that_claude_moved_is_still_one_archived_session(lab, world):
    s = world.session().turn("One").save()
    lab.cli("archive", s.id)
    s.path.unlink()
    s.path = lab.folders.projects / "-a-worktree" / s.path.name
    lab.cli("archive", s.turn("Two").save().id)
    assert [kept.project for kept in Archive(lab.folders.archive).sessions()] == ["-a-worktree"]


def test_a_session_of_another_claude_folder_goes_on_only_once_it_is_brought_over(lab, world):
    s = world.session().turn("Company secret").save()
    lab.cli("archive", s.id)
    os.environ["CLAUDE_CONFIG_DIR"] = str(lab.home / "personal")
    summary = ("rewind", s.id, "--before", 1, "--summarize", "from")
    for command in (("resume", s.id, "ON"), ("fork", s.id, "ON"), ("tag", s.id, "x"), summary):
        assert f"archived from {lab.folders.claude}" in lab.cli(*command, status=3)["error"]
    assert (lab.model.requests, (lab.home / "personal").exists()) == ([], False)
    assert not lab.cli("archive", s.id, "--restore")["archived"]
    assert f"archived from {lab.folders.claude}" in lab.stderr


def test_a_link_to_the_same_claude_folder_is_no_other(lab, world):
    s = world.session().turn("One").save()
    lab.cli("delete", s.id, "--keep-archive")
    (lab.home / "link").symlink_to(lab.folders.claude)
    os.environ["CLAUDE_CONFIG_DIR"] = str(lab.home / "link")
    assert lab.cli("tag", s.id, "x")["tag"] == "x"


def test_an_archive_of_format_1_is_migrated(lab, world):
    gone, here = world.session().turn("One"), world.session().turn("Here").save()
    earlier, project = gone.data(), gone.path.parent.name
    pieces = [
        (gone.id, "earlier/1740819600000000000.jsonl", earlier),
        (gone.id, "transcript.jsonl", gone.turn("Two").data()),
        (here.id, "transcript.jsonl", here.data()),
    ]
    lab.folders.data.mkdir(parents=True)
    with closing(sqlite3.connect(lab.folders.archive)) as db, db:
        db.executescript(
            """CREATE TABLE pieces (id INTEGER PRIMARY KEY, project TEXT NOT NULL,
                session TEXT NOT NULL, part TEXT NOT NULL, data BLOB NOT NULL);
            CREATE TABLE sessions (project TEXT NOT NULL, session TEXT NOT NULL,
                written INTEGER NOT NULL, source_modified REAL NOT NULL DEFAULT 0,
                PRIMARY KEY (project, session));
            PRAGMA user_version = 1"""
        )
        for session, part, data in pieces:
            row = (project, session, part, zlib.compress(data))
            db.execute("INSERT INTO pieces VALUES (NULL, ?, ?, ?, ?)", row)
            row = (project, session, here.path.stat().st_mtime)
            db.execute("INSERT OR IGNORE INTO sessions VALUES (?, ?, 1000, ?)", row)

    assert copies(lab, gone) == [(1, False), (2, True)]
    assert lab.cli("archive", gone.id, "--copies")[0]["set_aside"] == "2025-03-01T09:00:00Z"
    lab.run("ON", on=gone.id)
    assert "a Claude folder that was not recorded" in lab.stderr
    assert "Two" in lab.sent
    assert {k.claude for k in Archive(lab.folders.archive).sessions()} == {str(lab.folders.claude)}


def test_a_kill_inside_a_refresh_leaves_the_old_copy(lab, world):
    s = with_parts(world)
    lab.cli("archive", s.id)
    archive, key = Archive(lab.folders.archive), (s.path.parent.name, s.id)
    before = archive.package(*key), archive.sessions()
    grown = before[0]._replace(parts={n: os.urandom(3 * 10**6) for n in before[0].parts})
    for survived in range(len(grown.parts)):  # each is larger than SQLite keeps in memory
        if not (child := os.fork()):
            steps, compress = iter(range(survived)), zlib.compress
            zlib.compress = lambda *given, steps=steps, compress=compress: (
                os._exit(9) if next(steps, None) is None else compress(given[0], 0)
            )
            try:
                archive.keep(grown, 1.0, "elsewhere")
            finally:
                os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
        assert (archive.package(*key), archive.sessions()) == before


@pytest.mark.parametrize("action", ["archive", "put back", "import"])
def test_after_a_kill_a_session_is_whole_or_absent_and_the_action_can_be_repeated(
    lab, world, action
):
    s = with_parts(world)
    whole = files(lab)
    command = ["archive", s.id]
    if action == "put back":
        lab.cli(*command)
        command.append("--restore")
    elif action == "import":
        command = ["import", lab.cli("export", s.id, "-o", lab.root / "one.zip")["path"]]
    if action != "archive":
        shutil.rmtree(lab.folders.claude)
    for _ in each_kill(lab.root, lambda: lab.cli(*command), ignoring=["index-"]):
        if action == "archive":
            archive = Archive(lab.folders.archive)
            for kept in archive.sessions():
                assert sorted(archive.package(*kept[:2]).parts.values()) == sorted(whole.values())
        elif not s.path.exists():
            lab.cli(*command)
        assert files(lab) == whole


def test_a_transcript_that_shrank_and_then_went_is_restored_whole(lab, world):
    session = world.session().turn("One")
    short, whole = session.data(), session.turn("Two").turn("Three").save().data()
    lab.cli("archive", session.id)
    session.save(short)
    lab.cli("archive", session.id)
    session.path.unlink()
    assert lab.cli("archive", session.id, "--restore")["turns"] == 3
    assert session.path.read_bytes() == whole
