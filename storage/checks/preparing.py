"""Bringing the copy in a check's folder up to date.

The folder's record is removed before the first write and put back after the last, so a copy that
was left half done has none, and is built again from nothing.
"""

from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from turnback.storage.checks.pool import Slot
from turnback.storage.copies.contents import Contents
from turnback.storage.copies.neighbours import path_in
from turnback.storage.copies.placing import Placing
from turnback.storage.copies.writing import Written, write_copy
from turnback.storage.dependencies.renaming import Renaming
from turnback.storage.errors import Failure
from turnback.storage.files import write_private
from turnback.storage.notices import Kind, Notice
from turnback.storage.progress import Doing, Progress
from turnback.storage.removing import remove_tree


def copy_in(slot: Slot, contents: Contents) -> str:
    """The path of the project's copy inside a check's folder."""
    return path_in(str(slot.folder / "copy"), contents.origin, contents.neighbours)


def prepare(slot: Slot, contents: Contents, renaming: Renaming, progress: Progress) -> list[Notice]:
    """Bring the copy in a check's folder, and its neighbours, up to date with `contents`.

    Returns notices of what differs from the original. Fails if a dependency cannot be copied.
    """
    yard, copy = slot.folder / "copy", Path(copy_in(slot, contents))
    record = _take_record(slot.folder / "record")
    if not record.written_at or not copy.is_dir() or copy.resolve() != copy:
        record = Written()
        remove_tree(str(yard))
    yard.mkdir(parents=True, exist_ok=True)
    pulse = partial(progress, Doing("copying folders beside the project"))
    placing = Placing(str(copy), str(yard), contents.origin, renaming, pulse)
    lacking = placing.renew(contents.neighbours)
    record, notices = write_copy(str(copy), contents, renaming, progress, record)
    if missing := next((notice for notice in notices if notice.kind is Kind.NOT_COPIED), None):
        raise Failure(missing.text)  # a verdict without it would be wrong
    with suppress(UnicodeError):  # with a name that is no UTF-8, the copy is made anew each time
        write_private(slot.folder / "record", msgspec.msgpack.encode(record), durable=False)
    return notices + lacking


def _take_record(path: Path) -> Written:
    """Read and delete the record of what a check's copy holds.

    A missing or damaged one is empty.
    """
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=Written)
    except (OSError, msgspec.DecodeError):
        return Written()
    finally:
        path.unlink(missing_ok=True)
