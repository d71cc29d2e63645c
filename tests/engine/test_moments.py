"""The files at moments that are not simply a snapshot."""

from tests.support.numbered_lines import LINES, edit, files_of
from tests.support.recorded import recorded
from turnback.engine.files.moments import After, resolve
from turnback.storage.snapshots.state import unknown_reason


def test_an_edit_that_left_no_record_is_not_taken_for_the_version_before_it(lab, world):
    session, path = world.session(), str(lab.project / "a")
    session.checkpoint(session.user("One"), {"a": None})
    session.tool("Write", file_path=path, content="one")
    session.user("Two")
    session.tool("Write", file_path=path, content="two")
    session.turn("Three")
    files = files_of(session.save().id)
    first, second, third = (resolve(files, After(number)).get("a") for number in (1, 2, 3))
    assert files.store.get(first.blob) == b"one"
    assert unknown_reason(second)
    assert unknown_reason(third)


def test_what_both_worktrees_started_with_is_neithers_change(lab):
    lab.put("a", LINES)
    parent = recorded(lab, edit(1))
    lab.put("mine", "edited by hand\n")
    forks = [lab.cli("fork", parent, "--worktree", "--files", "now")["id"] for _ in "ab"]
    recorded(lab, edit(5), on=forks[0])
    compared = lab.cli("compare", *forks)
    assert [file["path"] for file in compared["files"]] == ["a"]
    assert [compared[side]["since_fork"]["added"] for side in "ab"] == [1, 0]
    assert [f["path"] for f in lab.cli("compare", parent, forks[1])["files"]] == ["mine"]
