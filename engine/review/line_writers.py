"""Who made each changed line of a reviewed file. Blame tells of those that were added."""

from codecs import BOM_UTF8
from collections import Counter
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.records.authors import Author
from turnback.engine.files.versions.edits import edits_by
from turnback.engine.files.versions.line_authors import Version
from turnback.engine.files.versions.reading import FileVersions
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.storage.snapshots.one_path import OnePath
from turnback.storage.snapshots.state import State, is_folder
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.picked_lines import Line, lines_of
from turnback.storage.workspace.journal import Operation


class Writer(NamedTuple):
    by: Author = "unknown"
    id: str | None = None  # of the branch
    turn: int | None = None
    owned: OwnedTurn | None = None

    @classmethod
    def of(cls, owned: OwnedTurn | None, by: Author) -> "Writer":
        return cls(by, owned.branch.id, owned.turn.number, owned) if owned else YOU

    @property
    def time(self) -> float:
        return self.owned.turn.started if self.owned else 0


YOU = Writer()


class Writers(NamedTuple):
    lines: dict[Line, Writer]  # for the file's change from the base, and all of today's lines
    last: Writer  # of the file's latest version
    last_held: State | None  # what the file held then, or before it was deleted

    def of(self, hunk: Hunk) -> list[Writer]:
        """Oldest first, and a person last."""
        found = [self.lines.get(line, YOU) for line in lines_of(hunk.edits)] or [self.last]
        found.sort(key=lambda writer: writer.by == "unsure")  # so that a doubt is never hidden
        once = {(writer.id, writer.turn): writer for writer in found}
        return sorted(once.values(), key=lambda writer: (not writer.id, writer.time))


def writers_of(file: ReviewedFile, history: FileVersions) -> Writers:
    maker = cache(partial(_maker, history))
    now, last = history.now, maker(history.now)
    lines: dict[Line, Writer] = {}
    if file.texts and file.change.after and now.state and now.state.blob == file.change.after.blob:
        lines = {(1, at): Writer.of(o.by, o.author) for at, o in enumerate(now.origins)}
        lines |= _moved_here(file, history, lines)
    edits = [edit for hunk in file.whole.hunks for edit in hunk.edits]
    removers = _removers(history, {_text(file.old[at]) for side, at in lines_of(edits) if not side})

    for edit in edits:
        old, new = (
            {_text(line) for line in side}
            for side in (file.old[slice(*edit[:2])], file.new[slice(*edit[2:])])
        )
        # A line that only got another end, that says little, or that an adopt removed tells nothing
        # of its author. It goes with the lines around it.
        telling = {}
        for side, at in lines_of([edit]):
            text = _text((file.old, file.new)[side][at])
            remover = removers.get(text)
            if side and text not in old:
                telling[side, at] = lines.get((side, at), YOU)
            elif (
                not side
                and text not in new
                and len(text.strip()) > 2
                and not (remover and isinstance(remover.cause, Operation))
            ):
                telling[side, at] = maker(remover)
        for side, at in lines_of([edit]):
            alone = last if side else maker(removers.get(_text(file.old[at]), now))
            lines[side, at] = telling.get((side, at)) or next(iter(telling.values()), alone)
    states = (version.state for version in reversed(history.versions))
    held = next((state for state in states if state and not is_folder(state)), None)
    return Writers(lines, last, held)


def _maker(history: FileVersions, version: Version | None) -> Writer:
    if not (version and isinstance(version.cause, OwnedTurn)):
        return YOU
    if added := next((o for o in version.origins if o.by and o.time == version.time), None):
        return Writer.of(version.cause, added.author)  # which saves reading the turn's record
    store, path = history.store, version.path
    edits = edits_by(store, version.cause, OnePath(store, path), path) or ()
    is_unsure = any(e.made.author == "unsure" and e.made.time == version.time for e in edits)
    return Writer.of(version.cause, "unsure" if is_unsure else "agent")


def _moved_here(
    file: ReviewedFile, history: FileVersions, lines: dict[Line, Writer]
) -> dict[Line, Writer]:
    """Blame looks through a rename. To a review, the lines are new here, and the mover's."""
    pairs = reversed(list(pairwise(history.versions)))
    arrived = next((new for old, new in pairs if old.path != new.path), None)
    if arrived is None or not (mover := _maker(history, arrived)).id:
        return {}
    then = set(history.store.lines(arrived.state) or ())
    older = (line for line, writer in lines.items() if writer.time < mover.time)
    return {line: mover for line in older if _text(file.new[line[1]]) in then}


def _removers(history: FileVersions, sought: set[bytes]) -> dict[bytes, Version]:
    """For each text, the latest version that has lost it."""
    removers: dict[bytes, Version] = {}
    for older, newer in reversed(list(pairwise(history.versions))):
        if len(removers) == len(sought):
            break
        old, new = (Counter(history.store.lines(version.state)) for version in (older, newer))
        for text in (old - new).keys() & sought:
            removers.setdefault(text, newer)
    return removers


def _text(line: bytes) -> bytes:
    return line.rstrip(b"\r\n").removeprefix(BOM_UTF8)
