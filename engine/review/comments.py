"""Comments on a review's lines, and the prompts that take them to the sessions that wrote those."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from turnback.engine.files.versions.reading import versions_of
from turnback.engine.review.review import Review
from turnback.storage.errors import BadRequest
from turnback.storage.strings import count, split_lines
from turnback.storage.text.lines import MAX_DIFF_BYTES, as_text
from turnback.storage.threads import reading, writing
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.review_notes import Comment

_MOST_QUOTED = 40  # lines


async def new_comment(
    review: Review, path: str, line: int, end: int, removed: Sequence[int] = ()
) -> Comment:
    """With no text yet. `line` 0 is the whole file. `removed` index the shown old lines."""
    lines, file = await reading(_lines_now, review.workspace, path), review.files.get(path)
    if not (file or lines):
        raise BadRequest(f"There is no text file {path} in {review.workspace.root}.")
    if end < line:
        raise BadRequest(f"Give the first line first, as in {path}:{end}-{line}.")
    if end > len(lines):
        raise BadRequest(f"{path} has {count(len(lines), 'line')}.")
    if file and (removed or not line):
        await review.find_writers([path])
        hunks = [
            h
            for h in file.shown.hunks
            if not removed or (h.edits and h.extent[0] <= removed[0] < h.extent[1])
        ]
        authors = [w.id for hunk in hunks for w in review.writers_of(path, hunk.id) if w.id]
    else:
        origins = (await versions_of(review.catalog, review.workspace, path)).now.origins
        writers = (origin.writing.writer for origin in origins[line - 1 : end])
        authors = [w.id for w in writers if w.id] if line else []
    gone = tuple(file.shown.old[at].rstrip("\r") for at in removed) if file else ()
    quoted = tuple(lines[line - 1 : end]) if line else ()
    to = tuple(dict.fromkeys(authors))
    return Comment(path, line, end, "", quoted, _around(lines, line, end), gone, to, time.time())


def save_comment(review: Review, comment: Comment) -> None:
    """One with no text is deleted. Call it in a thread."""
    with review.changing_notes() as notes:
        others = [other for other in notes.comments if other.time != comment.time]
        notes.comments = others + [comment] * bool(comment.text.strip())


def comments_now(review: Review) -> list[Comment]:
    """With today's paths and line numbers. Call it in a thread."""
    comments = [replace(c, path=review.moved.get(c.path, c.path)) for c in review.notes.comments]
    lines = {path: _lines_now(review.workspace, path) for path in {c.path for c in comments}}
    found = (_followed(comment, lines[comment.path]) for comment in comments)
    return sorted(found, key=lambda comment: (comment.path, comment.line))


def by_session(review: Review, comments: Sequence[Comment]) -> dict[str | None, list[Comment]]:
    """None has those of lines that no session wrote, or whose sessions are gone."""
    grouped: dict[str | None, list[Comment]] = {}
    for comment in comments:
        known: list[str | None] = [name for name in comment.to if name in review.catalog.branches]
        for name in known or [None]:
            grouped.setdefault(name, []).append(comment)
    return grouped


def place_of(comment: Comment) -> str:
    if not comment.line:
        return comment.path
    return f"{comment.path}:{comment.line}" + f"-{comment.end}" * (comment.end > comment.line)


def prompt_for(comments: Sequence[Comment]) -> str:
    parts = ["I reviewed the changes. Please address these comments."]
    for comment in comments:
        told = [place_of(comment) + " (these lines have changed since)" * comment.outdated]
        told += _fenced(comment.quoted)
        told += ["Removed there:", *_fenced(comment.removed)] if comment.removed else []
        parts.append("\n".join([*told, comment.text]))
    return "\n\n".join(parts)


async def note_sent(review: Review, comments: Sequence[Comment], session: str | None) -> None:
    """They clear, and their hunks are remembered, so that the answer shows as a change of those."""

    def note() -> None:
        for comment in (comment for comment in comments if comment.path in review.files):
            file, first, last = review.files[comment.path], comment.line - 1, comment.end
            touched = [
                hunk.id
                for hunk in file.whole.hunks
                if hunk.id
                and file.states[hunk.id] in ("new", "changed")
                and (
                    first < 0 or (hunk.edits and hunk.extent[2] <= last and first <= hunk.extent[3])
                )
            ]
            review.mark({comment.path: touched}, False)
        sent = {comment.time for comment in comments}
        with review.changing_notes() as notes:
            known = review.catalog.branches.keys() - {session}
            left = [
                replace(c, to=tuple(n for n in c.to if n in known)) if c.time in sent else c
                for c in notes.comments
            ]
            notes.comments = [c for c in left if c.to or c.time not in sent]

    await writing(note)


def _followed(comment: Comment, lines: list[str]) -> Comment:
    """Of the places that have its lines, the one with its neighbours, and else the nearest."""
    if not (length := len(comment.quoted)):
        return comment
    starts = (n for n, text in enumerate(lines, 1) if text == comment.quoted[0])
    places = [n for n in starts if tuple(lines[n - 1 : n - 1 + length]) == comment.quoted]

    def unlikeness(line: int) -> tuple[int, int]:
        pairs = zip(_around(lines, line, line + length - 1), comment.around, strict=True)
        return sum(now != then for now, then in pairs), abs(line - comment.line)

    if not places:
        return replace(comment, outdated=True)
    line = min(places, key=unlikeness)
    return replace(comment, line=line, end=line + length - 1, outdated=False)


def _around(lines: list[str], line: int, end: int) -> tuple[str, str]:
    return "".join(lines[max(0, line - 2) : max(0, line - 1)]), "".join(lines[end : end + 1])


def _fenced(lines: Sequence[str]) -> list[str]:
    shown = [*lines[:_MOST_QUOTED], *["…"] * (len(lines) > _MOST_QUOTED)]
    fence = "`" * (1 + max([2, *map(len, re.findall("`+", "".join(shown)))]))
    return [fence, *shown, fence] if shown else []


def _lines_now(workspace: Workspace, path: str) -> list[str]:
    file = Path(workspace.absolute(path))
    if file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_DIFF_BYTES:
        return []
    return [line.rstrip("\r") for line in split_lines(as_text(file.read_bytes()) or "")]
