"""Changes in the form that `git apply` takes."""

import base64
import os
import re
import zlib
from collections.abc import Iterator, Sequence

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import ANY_MODE, Change, State
from turnback.storage.text.diff import CONTEXT, NO_NEWLINE, diff_of
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.line_diff import Edit, signs
from turnback.storage.text.lines import MAX_DIFF_BYTES, Texts

_NO_BLOB = "0" * 40
_ESCAPED = re.compile(rb'["\\]|[^ -~]')
_BINARY_LINE = 52  # bytes, which is the most that a line's one letter can count


def git_patch(store: ObjectStore, change: Change, moved_from: str = "") -> bytes:
    """Empty where git sees no change: it knows no folders, and of a mode only whether it runs."""
    before, after = (s if s and s.kind != "folder" else None for s in (change.before, change.after))
    if before and after and before.kind != after.kind:
        halves = Change(change.path, before, None), Change(change.path, None, after)
        return b"".join(git_patch(store, half) for half in halves)
    modes = _mode_lines(before, after)
    blobs = [state.blob if state else _NO_BLOB for state in (before, after)]
    if not (modes or moved_from) and blobs[0] == blobs[1]:
        return b""
    names = _quoted(f"a/{moved_from or change.path}"), _quoted(f"b/{change.path}")
    head = [f"diff --git {names[0]} {names[1]}", *modes, *_move_lines(moved_from, change.path)]
    if blobs[0] == blobs[1]:
        return _joined(head)
    known_mode = f" {_git_mode(after)}" if after and not modes and after.mode != ANY_MODE else ""
    head.append(f"index {blobs[0]}..{blobs[1]}{known_mode}")
    body = _text_body(store, Change(change.path, before, after))
    if body is None:
        # The second half is what lets `git apply --reverse` work.
        literals = [line for state in (after, before) for line in _literal(store, state)]
        return _joined([*head, "GIT binary patch", *literals])
    for marker, name, state in zip(("---", "+++"), names, (before, after), strict=True):
        if body:
            end = "\t" if " " in name else ""  # or a name could be taken to end at its space
            head.append(f"{marker} {name}{end}" if state else f"{marker} /dev/null")
    return _joined(head) + body


def told_patch(
    path: str, was: bool, is_now: bool, hunks: Sequence[tuple[int, int, Sequence[str]]]
) -> bytes:
    """Each hunk is its first line on both sides, and its signed lines."""
    old, new = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    lines, end = [f"diff --git {old} {new}"], "\t" * (" " in path)
    lines += [] if was and is_now else [f"{'deleted' if was else 'new'} file mode 100644"]
    if any(signed for *_, signed in hunks):
        lines += [
            f"--- {old + end if was else '/dev/null'}",
            f"+++ {new + end if is_now else '/dev/null'}",
        ]
    for old_start, new_start, signed in (hunk for hunk in hunks if hunk[2]):
        olds, news = (sum(x.startswith((" ", sign)) for x in signed) for sign in "-+")
        ranges = f"-{olds and old_start},{olds} +{news and new_start},{news}"
        lines += [f"@@ {ranges} @@", *signed]
    return _joined(lines)


def _move_lines(source: str, target: str) -> list[str]:
    return [f"rename from {_quoted(source)}", f"rename to {_quoted(target)}"] if source else []


def _mode_lines(before: State | None, after: State | None) -> list[str]:
    if not (before and after):
        lone = before or after
        return [f"{'new' if after else 'deleted'} file mode {_git_mode(lone)}"] if lone else []
    if ANY_MODE in (before.mode, after.mode) or _git_mode(before) == _git_mode(after):
        return []
    return [f"old mode {_git_mode(before)}", f"new mode {_git_mode(after)}"]


def _git_mode(state: State) -> str:
    if state.kind == "link":
        return "120000"
    return "100755" if state.mode != ANY_MODE and state.mode & 0o100 else "100644"


def _text_body(store: ObjectStore, change: Change) -> bytes | None:
    """None if the change has to go as binary."""
    states = change.before, change.after
    if any(state and state.kind == "link" for state in states):
        old, new = ([store.get(state.blob)] if state else [] for state in states)
        if any(b"\n" in target for target in (*old, *new)):
            return None
        hunks: Sequence[Hunk] = [Hunk("", (Edit(0, len(old), 0, len(new)),))]
    elif (texts := Texts.read(store, *states, most=MAX_DIFF_BYTES)) and not texts.wide:
        (old, new), hunks = texts.lines, diff_of(store, change).hunks
    else:
        return None
    return b"".join(line for group in _groups(hunks) for line in _passage(old, new, group))


def _groups(hunks: Sequence[Hunk]) -> list[list[Hunk]]:
    """Hunks whose context would overlap share one header."""
    groups: list[list[Hunk]] = []
    for hunk in (hunk for hunk in hunks if hunk.edits):
        if groups and hunk.extent.old_start - groups[-1][-1].extent.old_end <= 2 * CONTEXT:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    return groups


def _passage(old: list[bytes], new: list[bytes], hunks: list[Hunk]) -> Iterator[bytes]:
    edits = [edit for hunk in hunks for edit in hunk.edits]
    first, last = edits[0], edits[-1]
    lead, trail = min(CONTEXT, first.old_start), min(CONTEXT, len(old) - last.old_end)
    within = Edit(
        first.old_start - lead, last.old_end + trail, first.new_start - lead, last.new_end + trail
    )
    ids = "".join(f" {hunk.id}" for hunk in hunks if hunk.id)
    yield f"@@ -{_range(*within[:2])} +{_range(*within[2:])} @@{ids}\n".encode()
    for sign, side, index in signs(edits, within):
        line = (old, new)[side][index]
        yield sign.encode() + line + (b"" if line.endswith(b"\n") else f"\n{NO_NEWLINE}\n".encode())


def _range(start: int, end: int) -> str:
    return f"{start + 1}" if end - start == 1 else f"{start + (end > start)},{end - start}"


def _literal(store: ObjectStore, state: State | None) -> Iterator[str]:
    content = store.get(state.blob) if state else b""
    packed = zlib.compress(content)
    yield f"literal {len(content)}"
    for at in range(0, len(packed), _BINARY_LINE):
        piece = packed[at : at + _BINARY_LINE]
        length = chr(ord("A") + len(piece) - 1 if len(piece) <= 26 else ord("a") + len(piece) - 27)
        yield length + base64.b85encode(piece, pad=True).decode()
    yield ""


def _quoted(name: str) -> str:
    raw = os.fsencode(name)
    if not _ESCAPED.search(raw) and not name.endswith(" "):
        return name
    return '"' + _ESCAPED.sub(lambda match: b"\\%03o" % match[0][0], raw).decode() + '"'


def _joined(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
