"""What the main screen is pointed at."""

from typing import NamedTuple

from turnback.storage.transcripts.model import Branch


class Selection(NamedTuple):
    branch: Branch | None = None  # None on a project's heading, and in an empty list
    turn: int = 0  # from 1. A prompt that is running counts, though no file holds it yet

    def is_on(self, branch_id: str) -> bool:
        return self.branch is not None and self.branch.id == branch_id
