"""What format 1 looks like on disk. Every later release must open exactly this."""

import hashlib
import json
import sqlite3
import zipfile
import zlib
from contextlib import closing


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())


def put_object(lab, kind, content):
    whole = b"%s %d\0%s" % (kind, len(content), content)
    name = hashlib.sha1(whole).hexdigest()
    put(lab.folders.data / "snapshots.git/objects" / name[:2] / name[2:], zlib.compress(whole))
    put(lab.folders.data / "snapshots.git/turnback-format", b"1\n")
    put(lab.folders.data / "snapshots.git/HEAD", b"ref: refs/heads/none\n")
    return name


def test_snapshots_and_the_journal(lab, world):
    s = world.session()
    s.user("One", promptId="p")
    s.save()
    root, old, new = (
        str(lab.project),
        put_object(lab, b"blob", b"old"),
        put_object(lab, b"blob", b"new"),
    )
    trees = [put_object(lab, b"tree", b"100600 a\0" + bytes.fromhex(blob)) for blob in (old, new)]
    moments = zip(
        ("start", "open", "close", "end"), sorted(trees * 2, key=trees.index), strict=True
    )
    log = [
        {"version": 1, "moment": m, "time": 1.0, "workspace": root, "call": "c", "tree": t}
        for m, t in moments
    ]
    put(
        lab.folders.data / "turns/p.jsonl",
        "".join(f"\n{json.dumps(line)}" for line in log).encode(),
    )
    operation = {
        "number": 1,
        "kind": "undo",
        "title": "undo turn 1",
        "time": 2e9,
        "root": root,
        "branches": [s.id],
        "steps": [{"path": "a", "before": ["file", 0o600, new], "after": ["file", 0o600, old]}],
        "marks": [{"turn": s.tip, "path": "a", "undone": True}],
        "reverses": None,
        "token": "0000",
        "adoption": None,
        "version": 1,
    }
    folder = hashlib.sha256(root.encode()).hexdigest()[:16]
    put(lab.folders.data / "workspaces" / folder / "journal/00000001.json", operation)
    lab.put("a", "old").chmod(0o600)
    assert lab.history(s.id, "undone") == ["yes"]
    lab.cli("redo", s.id)
    assert lab.text("a") == "new"
    lab.cli("undo", s.id)
    assert lab.tree() == {"a": ("0o100600", b"old")}


def test_forks_moves_and_handoffs(lab, world):
    parent = world.session("/old/place").turn("One").save()
    fork = {
        "id": world.uuid(),
        "parent": parent.id,
        "parent_session": parent.id,
        "shared_turns": 0,
        "cwd": "/old/place",
        "created": 1.0,
        "unstarted": True,
        "worktree": None,
        "version": 1,
    }
    put(lab.folders.data / "forks" / f"{fork['id']}.json", fork)
    put(lab.folders.data / "moves.json", {"moves": {"/old/place": str(lab.project)}, "version": 1})
    handoff = {
        "id": parent.id,
        "title": "One",
        "cwd": "/old/place",
        "created": 1.0,
        "note": ["the note"],
        "tasks": [],
        "loops": [],
        "background": ["serve"],
        "uncommitted": [],
        "task_files": {},
        "version": 1,
    }
    put(lab.folders.data / "handoffs" / parent.id / "manifest.json", handoff)
    assert [lab.rows()[fork["id"]][field] for field in ("parent", "cwd")] == [
        parent.id,
        str(lab.project),
    ]
    assert lab.cli("handoff", parent.id, "--restore", "--into", fork["id"])["restart_by_hand"] == [
        "serve"
    ]
    assert "the note" in lab.history(fork["id"], "prompt")[0]


def test_the_archive_and_a_bundle(lab, world):
    kept, bundled = world.session().turn("Kept"), world.session().turn("Bundled")
    lab.folders.data.mkdir(parents=True)
    with closing(sqlite3.connect(lab.folders.archive)) as db, db:
        db.executescript("""
            CREATE TABLE pieces (id INTEGER PRIMARY KEY, project, session, part, data);
            CREATE TABLE sessions (
                project, session, written, source_modified, PRIMARY KEY (project, session));
            PRAGMA user_version = 1;
        """)
        db.execute(
            "INSERT INTO pieces VALUES (1, '-p', ?, 'transcript.jsonl', ?)",
            (kept.id, zlib.compress(kept.data())),
        )
        db.execute("INSERT INTO sessions VALUES ('-p', ?, 1000, 0)", [kept.id])
    manifest = {"version": 1, "project": "-p", "session": bundled.id, "parts": ["transcript.jsonl"]}
    with zipfile.ZipFile("one.zip", "w") as bundle:
        bundle.writestr("manifest.json", json.dumps(manifest))
        bundle.writestr("transcript.jsonl", bundled.data())
    lab.cli("import", "one.zip")
    assert [row["title"] for row in lab.cli("list")] == ["Bundled", "Kept"]
