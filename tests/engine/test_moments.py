"""The files at a moment that has no snapshot."""

from tests.support.numbered_lines import files_of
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
