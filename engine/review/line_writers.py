"""Who made each changed line of a reviewed file. Blame tells of those that were added."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from turnback.engine.files.records.authors import Author
from turnback.engine.files.versions.edits import OwnedTurn
from turnback.engine.files.versions.reading import FileVersions
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.storage.text.hunks import Hunk
from turnback.storage.text.picked_lines import Line, lines_of


class Writer(NamedTuple):
    by: Author = "unknown"
    id: str | None = None  # of the branch
    turn: int | None = None
    owned: OwnedTurn | None = None

    @classmethod
    def of(cls, owned: object, by: Author = "agent") -> "Writer":
        if not isinstance(owned, OwnedTurn):
            return YOU
        return cls(by, owned.branch.id, owned.turn.number, owned)

    @property
    def time(self) -> float:
        return self.owned.turn.started if self.owned else 0


YOU = Writer()


class Writers(NamedTuple):
    lines: dict[Line, Writer]  # for the file's change from the base, and all of today's lines
    last: Writer  # of the file's latest version

    def of(self, hunk: Hunk) -> list[Writer]:
        """Oldest first, and a person last."""
        found = [self.lines.get(line, YOU) for line in lines_of(hunk.edits)] or [self.last]
        once = {(writer.id, writer.turn): writer for writer in found}
        return sorted(once.values(), key=lambda writer: (not writer.id, writer.time))


def writers_of(file: ReviewedFile, history: FileVersions) -> Writers:
    now, lines = history.now, dict[Line, Writer]()
    if file.change.after and now.state and now.state.blob == file.change.after.blob:
        lines = {(1, at): Writer.of(o.by, o.author) for at, o in enumerate(now.origins)}

    edits = [edit for hunk in file.whole.hunks for edit in hunk.edits]
    sought = {file.old[at].rstrip(b"\r\n") for side, at in lines_of(edits) if side == 0}
    removers: dict[bytes, object] = {}
    for older, newer in reversed(list(pairwise(history.versions))):
        if len(removers) == len(sought):
            break
        old, new = (Counter(history.store.lines(v.state)) for v in (older, newer))
        for text in (old - new).keys() & sought:
            removers.setdefault(text, newer.cause)

    for edit in edits:
        causes = {at: removers.get(file.old[at].rstrip(b"\r\n")) for at in range(*edit[:2])}
        # Text that says little, or that an adopt removed, goes with the lines around it.
        telling = {
            at: Writer.of(cause)
            for at, cause in causes.items()
            if len(file.old[at].strip()) > 2 and (cause is None or isinstance(cause, OwnedTurn))
        }
        beside = [*telling.values(), *(lines.get((1, at), YOU) for at in range(*edit[2:]))]
        for at, cause in causes.items():
            lines[0, at] = telling.get(at) or next(iter(beside), Writer.of(cause))
    return Writers(lines, Writer.of(now.cause))
