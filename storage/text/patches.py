"""Changes in the form that `git apply` takes."""

import base64
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.state import ANY_MODE, Change, State
from turnback.storage.text.diff import CONTEXT, NO_NEWLINE, diff_of
from turnback.storage.text.hunks import Hunk, extent_of
from turnback.storage.text.line_diff import Edit, signs
from turnback.storage.text.lines import MAX_DIFF_BYTES, Texts

_NO_BLOB = "0" * 40
_NO_FILE = "/dev/null"
_ESCAPED = re.compile(rb'["\\]|[^ -~]')
_LENGTH_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


class _Names(NamedTuple):
    """A file's paths in a patch, quoted and with their `a/` and `b/`."""

    old: str
    new: str


def git_patch(store: ObjectStore, change: Change, moved_from: str = "") -> bytes:
    """Write one path's change as a patch that `git apply` takes, forwards or in reverse.

    It is empty where git sees no change: git knows no folders, and of a mode only whether the
    file is executable. A file that becomes a link, or the reverse, is a deletion and a creation.
    """
    path, before, after = change.path, _unless_folder(change.before), _unless_folder(change.after)
    if before and after and before.kind != after.kind:
        deletion, creation = Change(path, before, None), Change(path, None, after)
        return git_patch(store, deletion) + git_patch(store, creation)
    names = _Names(_quoted(f"a/{moved_from or path}"), _quoted(f"b/{path}"))
    extended = [*_mode_lines(before, after), *_move_lines(moved_from, path)]
    header = _joined([f"diff --git {names.old} {names.new}", *extended])
    if _blob(before) == _blob(after):
        return header if extended else b""
    return header + _content_patch(store, Change(path, before, after), names)


def _content_patch(store: ObjectStore, change: Change, names: _Names) -> bytes:
    """Write the part of a file's patch that changes its content, from the `index` line on."""
    _, before, after = change
    index = f"index {_blob(before)}..{_blob(after)}"
    if after and after.mode != ANY_MODE and not _mode_lines(before, after):
        index += f" {_git_mode(after)}"
    body = _text_body(store, change)
    if body is None:
        # The old content is what lets `git apply --reverse` work.
        literals = [*_binary_literal(store, after), *_binary_literal(store, before)]
        return _joined([index, "GIT binary patch", *literals])
    if not body:
        return _joined([index])
    old_label = _label(names.old) if before else _NO_FILE
    new_label = _label(names.new) if after else _NO_FILE
    return _joined([index, f"--- {old_label}", f"+++ {new_label}"]) + body


def told_patch(
    path: str, was: bool, is_now: bool, hunks: Sequence[tuple[int, int, Sequence[str]]]
) -> bytes:
    """Write a patch from the hunks that a transcript tells of, where no snapshot has the file.

    `was` and `is_now` say whether the file exists before and after. Each hunk is the number of its
    first old line, that of its first new line, and its lines with their signs.
    """
    old, new = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    lines = [f"diff --git {old} {new}"]
    if not was:
        lines.append("new file mode 100644")
    elif not is_now:
        lines.append("deleted file mode 100644")
    body = []
    for old_start, new_start, signed in hunks:
        if signed:
            old_range = _told_range(old_start, signed, "-")
            new_range = _told_range(new_start, signed, "+")
            body += [f"@@ {old_range} {new_range} @@", *signed]
    if body:
        lines.append(f"--- {_label(old) if was else _NO_FILE}")
        lines.append(f"+++ {_label(new) if is_now else _NO_FILE}")
    return _joined(lines + body)


def _told_range(start: int, signed: Sequence[str], sign: str) -> str:
    """Write one side of a hunk's `@@` line, by counting its context and its lines with `sign`."""
    length = sum(line.startswith((" ", sign)) for line in signed)
    return f"{sign}{start if length else 0},{length}"


def _unless_folder(state: State | None) -> State | None:
    """Take a folder for no file at all, as git does."""
    return None if state is None or state.kind == "folder" else state


def _blob(state: State | None) -> str:
    """The object id that a patch's `index` line gives for one side: zeros if there is no file."""
    return state.blob if state else _NO_BLOB


def _label(name: str) -> str:
    """End a name that has a space with a tab, or a `---` line could be taken to end there."""
    return f"{name}\t" if " " in name else name


def _move_lines(source: str, target: str) -> list[str]:
    """Write the header lines of a patch that renames a file. None are needed with no `source`."""
    return [f"rename from {_quoted(source)}", f"rename to {_quoted(target)}"] if source else []


def _mode_lines(before: State | None, after: State | None) -> list[str]:
    """Write the header lines that say a file is created, is deleted or changes its git mode."""
    if before is None:
        return [f"new file mode {_git_mode(after)}"] if after else []
    if after is None:
        return [f"deleted file mode {_git_mode(before)}"]
    if ANY_MODE in (before.mode, after.mode) or _git_mode(before) == _git_mode(after):
        return []
    return [f"old mode {_git_mode(before)}", f"new mode {_git_mode(after)}"]


def _git_mode(state: State) -> str:
    """The mode that git would record: that of a link, an executable file or a plain file."""
    if state.kind == "link":
        return "120000"
    return "100755" if state.mode != ANY_MODE and state.mode & 0o100 else "100644"


def _text_body(store: ObjectStore, change: Change) -> bytes | None:
    """Write the `@@` sections of a change. None if the change has to go as a binary patch."""
    if any(state and state.kind == "link" for state in (change.before, change.after)):
        return _link_body(store, change)
    texts = Texts.read(store, change.before, change.after, most=MAX_DIFF_BYTES)
    if texts is None or texts.wide:
        return None
    old, new = texts.lines
    groups = _groups(diff_of(store, change).hunks)
    return b"".join(line for group in groups for line in _section(old, new, group))


def _link_body(store: ObjectStore, change: Change) -> bytes | None:
    """Write a link's change as git does, with its target as one line. None if it has a newline."""
    old = [store.get(change.before.blob)] if change.before else []
    new = [store.get(change.after.blob)] if change.after else []
    if any(b"\n" in target for target in old + new):
        return None
    whole = Hunk("", (Edit(0, len(old), 0, len(new)),))
    return b"".join(_section(old, new, [whole]))


def _groups(hunks: Sequence[Hunk]) -> list[list[Hunk]]:
    """Group the hunks that have lines into `@@` sections. Those whose context meets share one."""
    groups: list[list[Hunk]] = []
    for hunk in (hunk for hunk in hunks if hunk.edits):
        if groups and hunk.extent.old_start - groups[-1][-1].extent.old_end <= 2 * CONTEXT:
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    return groups


def _section(old: list[bytes], new: list[bytes], hunks: list[Hunk]) -> Iterator[bytes]:
    """Write one `@@` section with its context. The header ends with the ids of its hunks."""
    edits = [edit for hunk in hunks for edit in hunk.edits]
    old_start, old_end, new_start, new_end = extent_of(edits)
    lead, trail = min(CONTEXT, old_start), min(CONTEXT, len(old) - old_end)
    within = Edit(old_start - lead, old_end + trail, new_start - lead, new_end + trail)
    ids = "".join(f" {hunk.id}" for hunk in hunks if hunk.id)
    yield f"@@ -{_range(within.removed)} +{_range(within.added)} @@{ids}\n".encode()
    for sign, side, index in signs(edits, within):
        line = (old, new)[side][index]
        yield sign.encode() + line
        if not line.endswith(b"\n"):
            yield f"\n{NO_NEWLINE}\n".encode()


def _range(lines: range) -> str:
    """Write one side of an `@@` line as git does. An empty side names the line above it."""
    if not lines:
        return f"{lines.start},0"
    first = lines.start + 1
    return str(first) if len(lines) == 1 else f"{first},{len(lines)}"


def _binary_literal(store: ObjectStore, state: State | None) -> Iterator[str]:
    """Write a file's whole content for a binary patch: deflated, then in lines of base 85.

    Each line begins with a letter that counts its bytes, from A for 1 to z for 52.
    """
    content = store.get(state.blob) if state else b""
    packed = zlib.compress(content)
    yield f"literal {len(content)}"
    for at in range(0, len(packed), len(_LENGTH_LETTERS)):
        piece = packed[at : at + len(_LENGTH_LETTERS)]
        yield _LENGTH_LETTERS[len(piece) - 1] + base64.b85encode(piece, pad=True).decode()
    yield ""


def _quoted(name: str) -> str:
    """Quote a path for a patch's header, with octal escapes, unless git can read it as it is."""
    raw = os.fsencode(name)
    if not _ESCAPED.search(raw) and not name.endswith(" "):
        return name
    escaped = _ESCAPED.sub(lambda match: b"\\%03o" % ord(match[0]), raw)
    return f'"{escaped.decode()}"'


def _joined(lines: list[str]) -> bytes:
    """Encode lines of a patch, each with a newline after it."""
    return "".join(f"{line}\n" for line in lines).encode()
