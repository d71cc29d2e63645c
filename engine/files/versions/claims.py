"""Whose a line is when two sessions ran at once, and the records of both show it as added."""

from dataclasses import replace

from turnback.engine.files.versions.origins import Writing
from turnback.engine.files.versions.writer import Writer


def claimant(earlier: Writing, later: Writing, path: str, later_began: float) -> Writing:
    """Decides which of two overlapping writes to a file gets a line that both records show.

    Sessions that run at once each see the other's work as their own. `later` ended after `earlier`.
    An edit tool's claim beats a command's. A command that names the file beats one that does not.
    Otherwise `earlier` saw the line first and is the likelier, so it gets the line, marked as
    unsure.
    """
    if not (owned := earlier.writer.owned):
        return earlier
    if earlier.by_edit_tool or earlier.writer.turn_key == later.writer.turn_key:
        return earlier
    if later.by_edit_tool:
        return later
    if earlier.time <= later_began:
        return earlier
    naming = [writing for writing in (earlier, later) if _command_names(writing, path)]
    if len(naming) == 1:
        return naming[0]
    return replace(earlier, writer=Writer.of(owned, "unsure"))


def _command_names(writing: Writing, path: str) -> bool:
    """Whether the shell command behind a writing mentions the file, and so likely wrote it."""
    its_turn = writing.writer.owned
    return its_turn is not None and its_turn.files.record(its_turn.turn).is_named_by_command(
        path, writing.time
    )
