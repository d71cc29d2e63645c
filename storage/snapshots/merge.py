"""Making one change to a path that others may have changed too."""

from typing import Literal

from turnback.storage.git.running import git_on_contents, has_git
from turnback.storage.snapshots.interleave import interleave
from turnback.storage.snapshots.lines import MAX_TEXT_BYTES, Texts
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import (
    ANY_MODE,
    LeftOut,
    State,
    is_folder,
    same,
    unknown_reason,
)

OnClash = Literal["stop", "both", "target"]  # whose lines stay where changes meet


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
    blob = _merge_blobs(store, current.blob, source.blob, target.blob, on_clash)
    return State("file", merged_mode(current, source, target), blob)


def merged_mode(current: State, source: State, target: State) -> int:
    """The permission bits that the change flipped are flipped, and the others stay."""
    if ANY_MODE in (current.mode, source.mode, target.mode):
        return current.mode
    flipped = source.mode ^ target.mode
    return current.mode & ~flipped | target.mode & flipped


def keeping_mode(target: State | None, current: State | None) -> State | None:
    if target and target.mode == ANY_MODE and current and current.kind == "file":
        return target._replace(mode=current.mode)
    return target


def _merge_blobs(
    store: ObjectStore, current: str, source: str, target: str, on_clash: OnClash
) -> str:
    if source in (current, target) or current == target:
        return target if source == current else current
    if max(map(store.size, (current, source, target))) > MAX_TEXT_BYTES:
        raise Conflict("it has been edited since, and is too large to merge")
    if not has_git():
        raise Conflict("it has been edited since, and merging needs git")
    texts = Texts.of([store.get(blob) for blob in (current, source, target)])
    if texts is None:
        raise Conflict("it is binary, and has been changed since")
    flags = ["--union"] if on_clash == "both" else []
    done = git_on_contents(["merge-file", "--stdout", "--quiet", *flags], texts.contents)
    merged = done.stdout
    if done.returncode:
        merged, overlaps, lost = interleave(*texts.contents)
        if on_clash != "target":
            raise Clash(overlaps, lost)
    return texts.save(store, merged)
