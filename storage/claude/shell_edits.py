"""What a file held on each side of a shell command, worked out from the patch that Claude wrote."""

from collections.abc import Sequence

from turnback.storage.claude.replay import DoesNotFit
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.mask import MASK
from turnback.storage.transcripts.tools import Patch

_CONTEXT = 3  # lines that Claude gives around a change, so fewer show an end of the file


def patched(content: bytes | None, edit: ToolCall, *, backwards: bool, shift: bool) -> bytes | None:
    """A file's bytes after a shell command's recorded patch, or with `backwards` before it.

    None stands for no file. With `shift`, the lines may have moved from where the patch says.
    Raises `DoesNotFit` unless the result is sure to be exact.
    """
    starts_absent, ends_absent = edit.outcome.type == "create", edit.outcome.type == "delete"
    if backwards:
        starts_absent, ends_absent = ends_absent, starts_absent
    patches = edit.outcome.structured_patch
    if not patches or (content is None) != starts_absent:
        raise DoesNotFit
    lines = _apply(patches, _split(content or b""), backwards=backwards, shift=shift)
    if ends_absent and lines:
        raise DoesNotFit
    return None if ends_absent else b"".join(lines)


def _apply(
    patches: Sequence[Patch], lines: list[bytes], *, backwards: bool, shift: bool
) -> list[bytes]:
    """A file's lines with each hunk made in turn. A hunk is expected to move as the last did."""
    result: list[bytes] = []
    done = offset = 0
    for patch in patches:
        old, new = _exact_sides(patch)
        have, want = (new, old) if backwards else (old, new)
        start = max(0, (patch.new_start if backwards else patch.old_start) - 1)
        at = _place(lines, have, patch, start + offset, shift=shift)
        if at < done:
            raise DoesNotFit
        result += lines[done:at] + want
        done, offset = at + len(have), at - start
    return result + lines[done:]


def _split(content: bytes) -> list[bytes]:
    """A file's lines, each with its newline. Only LF ends a line."""
    *ended, rest = content.split(b"\n")
    lines = [line + b"\n" for line in ended]
    return [*lines, rest] if rest else lines


def _exact_sides(patch: Patch) -> tuple[list[bytes], list[bytes]]:
    """A hunk's old and new lines as bytes. Raises `DoesNotFit` if they may not be the file's."""
    old, new = _sides(patch)
    has_right_length = (len(old), len(new)) == (patch.old_lines, patch.new_lines)
    hides_its_change = old and old == new
    if not has_right_length or hides_its_change or _is_doubtful(old) or _is_doubtful(new):
        raise DoesNotFit
    return old, new


def _sides(patch: Patch) -> tuple[list[bytes], list[bytes]]:
    """Sort a hunk's lines into old and new. Raises `DoesNotFit` if any has bytes left out."""
    old, new = [], []
    for line, following in zip(patch.lines, (*patch.lines[1:], ""), strict=False):
        if "\ufffd" in line or MASK in line:
            raise DoesNotFit
        sign, text = line[:1], line[1:]
        lacks_newline = following.startswith("\\")  # "\ No newline at end of file"
        data = text.encode() if lacks_newline else text.encode() + b"\n"
        if sign in (" ", "-"):
            old.append(data)
        if sign in (" ", "+"):
            new.append(data)
    return old, new


def _is_doubtful(side: list[bytes]) -> bool:
    """Whether one side of a hunk looks like something that Claude's patches get wrong.

    Claude drops a CR now and then, and shows a link as one line with no end.
    """
    has_mixed_ends = len({line.endswith(b"\r\n") for line in side if line.endswith(b"\n")}) > 1
    return has_mixed_ends or (len(side) == 1 and not side[0].endswith(b"\n"))


def _place(
    lines: list[bytes], have: list[bytes], patch: Patch, expected: int, *, shift: bool
) -> int:
    """The index in `lines` at which a hunk's lines `have` stand, or else `DoesNotFit`.

    That is the `expected` index, or with `shift` the only other one at which they stand.
    """
    places = _possible_places(patch, last=len(lines) - len(have))
    if expected in places and lines[expected : expected + len(have)] == have:
        return expected
    found = [at for at in places if shift and lines[at : at + len(have)] == have]
    if len(found) != 1:
        raise DoesNotFit
    return found[0]


def _possible_places(patch: Patch, last: int) -> Sequence[int]:
    """The indexes, up to `last`, at which a hunk can begin.

    A hunk with too little context above is at the file's start, and below, at the file's end.
    """
    signs = "".join(line[:1] for line in patch.lines).replace("\\", "")
    places = range(last + 1)
    if not signs.startswith(" " * _CONTEXT):
        places = places[:1]
    if not signs.endswith(" " * _CONTEXT):
        return [last] if last in places else []
    return places
