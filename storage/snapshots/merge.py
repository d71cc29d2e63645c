"""Making one change to a path that others may have changed too."""

import codecs
from typing import Literal

from turnback.storage.git.running import git_on_contents, has_git
from turnback.storage.snapshots.interleave import interleave
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import (
    ANY_MODE,
    Change,
    LeftOut,
    State,
    is_folder,
    same,
    unknown_reason,
)

OnClash = Literal["stop", "both", "target", "current"]  # whose lines stay where changes meet
MAX_MERGE_BYTES = 50 * 2**20
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Conflict(Exception):
    """Its text says why."""


class Clash(Conflict):
    """Of lines in a text, so it can be settled line by line."""

    def __init__(self, overlaps: bool, lost: list[bytes]) -> None:
        """`lost` are the lines that a merge by lines would give up."""
        which = "the same lines" if overlaps else "lines next to the changed ones"
        super().__init__(f"{which} have been edited since")
        self.overlaps, self.lost = overlaps, lost


def merge(
    store: ObjectStore,
    current: State | None,
    source: State | None,
    target: State | None,
    *,
    on_clash: OnClash = "stop",
) -> State | None:
    """`current` with the change from `source` to `target` made to it."""
    if same(current, target) or source == target:
        return current
    if same(current, source) or (
        is_folder(current) and is_folder(source) and not is_folder(target)
    ):
        return keeping_mode(target, current)
    if is_folder(current) and is_folder(target):
        return current
    if unknown_reason(source) == LeftOut.UNREPLAYABLE:
        raise Conflict("the turn's edits do not fit its checkpoint, so who changed what is unknown")
    if current is None:
        if is_folder(source) and is_folder(target):
            return None
        raise Conflict("it has been deleted since")
    if source is None:
        raise Conflict("something else has been put there since")
    if target is None:
        raise Conflict("it would be deleted, but it has been edited since")
    if not current.kind == source.kind == target.kind == "file":
        raise Conflict("it has been replaced since")
    flipped = (
        0 if ANY_MODE in (current.mode, source.mode, target.mode) else source.mode ^ target.mode
    )
    mode = current.mode & ~flipped | target.mode & flipped
    return State(
        "file", mode, _merge_blobs(store, current.blob, source.blob, target.blob, on_clash)
    )


def without(store: ObjectStore, state: State | None, earlier: Change) -> State | None:
    """`state` with an earlier change taken out, except where that has been written over."""
    try:
        return merge(store, state, earlier.after, earlier.before)
    except Clash as clash:
        on_clash: OnClash = "current" if clash.overlaps else "target"
        return merge(store, state, earlier.after, earlier.before, on_clash=on_clash)
    except Conflict:
        return state


def keeping_mode(target: State | None, current: State | None) -> State | None:
    if target and target.mode == ANY_MODE and current and current.kind == "file":
        return target._replace(mode=current.mode)
    return target


def _merge_blobs(
    store: ObjectStore, current: str, source: str, target: str, on_clash: OnClash
) -> str:
    if source in (current, target) or current == target:
        return target if source == current else current
    if max(map(store.size, (current, source, target))) > MAX_MERGE_BYTES:
        raise Conflict("it has been edited since, and is too large to merge")
    if not has_git():
        raise Conflict("it has been edited since, and merging needs git")
    contents = [store.get(blob) for blob in (current, source, target)]
    wide = _WIDE.get(contents[0][:2]) if len({content[:2] for content in contents}) == 1 else None
    try:
        if wide:
            contents = [content.decode(wide).encode() for content in contents]
    except UnicodeError:
        wide = None
    if any(b"\0" in content for content in contents):
        raise Conflict("it is binary, and has been changed since")
    flags = {"both": ["--union"], "current": ["--ours"]}.get(on_clash, [])
    done = git_on_contents(["merge-file", "--stdout", "--quiet", *flags], contents)
    merged = done.stdout
    if done.returncode:
        merged, overlaps, lost = interleave(*contents)
        if on_clash != "target":
            raise Clash(overlaps, lost)
    return store.put(merged.decode().encode(wide) if wide else merged)
