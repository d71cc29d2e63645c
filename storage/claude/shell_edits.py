"""What a file held on each side of a shell command, worked out from the patch that Claude wrote."""

from collections.abc import Sequence

from turnback.storage.claude.replay import DoesNotFit
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.mask import MASK
from turnback.storage.transcripts.tools import Patch

_CONTEXT = 3  # lines that Claude gives around a change, so fewer show an end of the file


def patched(content: bytes | None, edit: ToolCall, *, backwards: bool, shift: bool) -> bytes | None:
    """The other side of one of `edits_in` a command. With `shift`, its lines may have moved."""
    absent = [edit.outcome.type == "create", edit.outcome.type == "delete"]
    patches = edit.outcome.structured_patch
    if not patches or (content is None) != absent[backwards]:
        raise DoesNotFit
    lines, result, done, offset = _split(content or b""), list[bytes](), 0, 0
    for patch in patches:
        sides = _exact_sides(patch)
        have, want = sides[backwards], sides[not backwards]
        start = max(0, (patch.old_start, patch.new_start)[backwards] - 1)
        at = _place(lines, have, patch, start + offset, shift)
        if at < done:
            raise DoesNotFit
        result += lines[done:at] + want
        done, offset = at + len(have), at - start
    result += lines[done:]
    if absent[not backwards] and result:
        raise DoesNotFit
    return None if absent[not backwards] else b"".join(result)


def _split(content: bytes) -> list[bytes]:
    *ended, rest = content.split(b"\n")
    return [line + b"\n" for line in ended] + [rest] * bool(rest)


def _exact_sides(patch: Patch) -> tuple[list[bytes], list[bytes]]:
    old, new = list[bytes](), list[bytes]()
    for line, following in zip(patch.lines, (*patch.lines[1:], ""), strict=False):
        if "\ufffd" in line or MASK in line:  # which stand for bytes that are not told
            raise DoesNotFit
        data = line[1:].encode() + (b"" if following.startswith("\\") else b"\n")
        old += [data] * line.startswith((" ", "-"))
        new += [data] * line.startswith((" ", "+"))
    if (len(old), len(new)) != (patch.old_lines, patch.new_lines) or (old and old == new):
        raise DoesNotFit
    for side in (old, new):
        # Claude drops a CR now and then, and shows a link as one line with no end.
        has_mixed_ends = len({line.endswith(b"\r\n") for line in side if line[-1:] == b"\n"}) > 1
        if has_mixed_ends or (len(side) == 1 and side[0][-1:] != b"\n"):
            raise DoesNotFit
    return old, new


def _place(lines: list[bytes], have: list[bytes], patch: Patch, told: int, shift: bool) -> int:
    """Where the patch says, or else the only place that has these lines."""
    signs = "".join(line[:1] for line in patch.lines).replace("\\", "")
    last = len(lines) - len(have)
    places: Sequence[int] = range(last + 1)
    if not signs.startswith(" " * _CONTEXT):
        places = places[:1]
    if not signs.endswith(" " * _CONTEXT):
        places = [last] * (last in places)
    if told in places and lines[told : told + len(have)] == have:
        return told
    found = [at for at in places if shift and lines[at : at + len(have)] == have]
    if len(found) != 1:
        raise DoesNotFit
    return found[0]
