"""Saved files as text, for showing."""

from collections.abc import Iterable

from turnback.engine.sessions.catalog import Catalog
from turnback.storage.diffs import MAX_DIFF_BYTES, Diff, as_text, count_changes, diff_texts
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.shown import describe
from turnback.storage.snapshots.state import ANY_MODE, Change, State
from turnback.storage.transcripts.model import FileChange

_MOST_COUNTED = 500  # files of one turn whose lines are counted


def open_store(catalog: Catalog) -> ObjectStore:
    """Where the states of any plan or tree are read from."""
    return ObjectStore(catalog.folders.data)


def text_of_state(store: ObjectStore, state: State | None) -> str:
    """Empty for anything but a text file of a size that can be shown."""
    return (state and state.kind == "file" and _text(store, state)) or ""


def count_lines(store: ObjectStore, changes: Iterable[Change]) -> tuple[FileChange, ...]:
    totals: dict[str, tuple[int, int]] = {}
    for number, (path, before, after, _) in enumerate(c for c in changes if c.is_of_a_file):
        added = removed = 0
        if number < _MOST_COUNTED:
            added, removed = count_changes(
                text_of_state(store, before), text_of_state(store, after)
            )
        so_far = totals.get(path, (0, 0))
        totals[path] = (so_far[0] + added, so_far[1] + removed)
    return tuple(FileChange(path, *lines) for path, lines in sorted(totals.items()))


def diff_states(store: ObjectStore, old: State | None, new: State | None) -> Diff | str:
    """The difference by lines, or one line that sums it up."""
    texts = [_text(store, state) if state else "" for state in (old, new)]
    if texts[0] is None or texts[1] is None:
        return f"{describe(store, old)} → {describe(store, new)}"
    diff = diff_texts(texts[0], texts[1])
    if diff.edits:
        return diff
    if old and new and old.blob != new.blob:
        return "Only the encoding or the final newline differs"
    if old and new and (old.mode == new.mode or ANY_MODE in (old.mode, new.mode)):
        return "The same on both sides"
    return f"{describe(store, old)} → {describe(store, new)}"


def _text(store: ObjectStore, state: State) -> str | None:
    if state.kind != "file" or not store.has(state.blob) or store.size(state.blob) > MAX_DIFF_BYTES:
        return None
    text = as_text(store.get(state.blob))
    return None if text is False else text
