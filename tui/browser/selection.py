"""What the main screen is pointed at."""

from typing import TYPE_CHECKING, NamedTuple

from turnback.storage.transcripts.model import Branch

if TYPE_CHECKING:
    from turnback.engine.files.timeline.entries import Entry


class Selection(NamedTuple):
    """What is under the cursors.

    in Sessions    below it                  what is set
    a session      one of its turns          branch, turn
    a project      a turn in its timeline    timeline_of, entry, branch, turn
    a project      any other row there       timeline_of, entry
    a project      nothing yet               timeline_of
    """

    branch: Branch | None = None
    turn: int = 0  # from 1. A prompt that is running counts, though no file holds it yet
    timeline_of: str = ""  # the project's directory
    entry: "Entry | None" = None

    def is_on(self, branch_id: str) -> bool:
        return self.branch is not None and self.branch.id == branch_id
