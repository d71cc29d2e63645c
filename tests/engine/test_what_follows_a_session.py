"""Checkpoints and operations stay within reach when a session's surroundings change."""

import json
import os

from tests.support.lab import ALLOW, bash
from tests.support.recorded import recorded
from turnback.storage.conversations import recall
from turnback.storage.upkeep.damage import find_damage
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal, Operation
from turnback.storage.worktrees.project_move import record_move


def test_forks_undo_shared_turns_after_their_ancestors_are_deleted(lab):
    lab.put("a.txt", "one\n")
    start = lab.tree()
    parent = lab.sdk("WORK", *lab.edit("a.txt", "one", "two"), lab.write("new", "n"))
    child = lab.cli("fork", parent)["id"]
    grandchild = lab.cli("fork", child)["id"]
    lab.cli("delete", parent, "--yes")
    assert lab.history(grandchild, "coverage") == ["edits"]
    lab.cli("delete", child, "--yes")
    lab.cli("rewind", grandchild, "--before", "1")
    assert lab.tree() == start
    assert find_damage(lab.folders.data) == []
    kept = sorted(lab.folders.data.glob("inherited/*/*"))
    for path in kept:
        path.write_text("{")
    assert [told.split(" is damaged")[0] for told in find_damage(lab.folders.data)] == [
        *map(str, kept)
    ]
    lab.cli("delete", grandchild, "--yes")
    assert os.listdir(lab.folders.data / "inherited") == []


def test_redo_reaches_an_undo_from_before_the_session_entered_a_worktree(lab):
    lab.commit()
    session = lab.run("ONE", bash("touch one"))
    lab.cli("undo", session)
    enter = {"name": "EnterWorktree", "input": {"name": "w"}}
    lab.run("ENTER", enter, on=session, flags=(*ALLOW, "--allow", "EnterWorktree"))
    lab.cli("redo", session, "--yes")
    assert (lab.project / "one").exists()


def test_a_journal_filed_under_another_spelling_is_found(lab, caseless):
    lab.put("App/a", "a")
    lab.project /= "App"
    session = recorded(lab, "echo 1 > one")
    lab.cli("undo", session)
    true, typed = (
        Workspace(lab.folders.data, str(lab.project.with_name(n))) for n in ("App", "aPP")
    )
    entry = true.folder.rename(typed.folder) / "journal/00000001.json"
    entry.write_text(json.dumps(json.loads(entry.read_text()) | {"root": typed.root}))
    for marker in lab.folders.cache.rglob("*.renumbered"):
        marker.unlink()
    lab.cli("redo", session)
    assert lab.text("one") == "1\n"


def test_a_damaged_conversation_record_asks_about_everything_and_is_found(tmp_path):
    (tmp_path / "conversations").mkdir()
    (path := tmp_path / "conversations/s.json").write_bytes(b'{"model":"\xff"}')
    assert recall(tmp_path, "s").mode == "default"
    assert str(path) in find_damage(tmp_path)[0]


def test_a_move_that_joins_journals_keeps_which_adopt_was_replaced_and_the_check(tmp_path):
    old, new = (Workspace(tmp_path, str(tmp_path / name)) for name in ("old", "new"))
    entries = [(new, 1, "there", ()), (old, 1, "first", ()), (old, 2, "instead", (1,))]
    for time, (place, number, title, replaces) in enumerate(entries):
        fields = (number, "adopt", title, time, place.root, (), (), (), None, "t")
        Journal(place).begin(operation := Operation(*fields, replaces=replaces))
        Journal(place).commit(operation)
    old.check_command.parent.mkdir()
    old.check_command.write_text("make test")
    record_move(tmp_path, {old.root: new.root})
    assert [operation.title for operation in Journal(new).in_force] == ["there", "instead"]
    assert new.check_command.read_text() == "make test"
