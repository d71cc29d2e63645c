"""Whose a line is when two sessions ran at once, and the records of both show it as added."""

from dataclasses import replace

from turnback.engine.files.versions.origins import Writing
from turnback.engine.files.versions.writer import Writer


def claimant(theirs: Writing, ours: Writing, path: str, since: float) -> Writing:
    """Decides which of two writings of a file gets a line that both of their records hold.

    `ours` began at `since`, and ended after `theirs`. An edit tool's claim beats a command's. A
    command that names the file beats one that does not. Otherwise `theirs` saw the line first and
    is the likelier, so it gets the line, marked as unsure.
    """
    if not (owned := theirs.writer.owned):
        return theirs
    if theirs.by_edit_tool or theirs.writer.turn_key == ours.writer.turn_key:
        return theirs
    if ours.by_edit_tool:
        return ours
    if theirs.time <= since:
        return theirs
    naming = [writing for writing in (theirs, ours) if _command_names(writing, path)]
    if len(naming) == 1:
        return naming[0]
    return replace(theirs, writer=Writer.of(owned, "unsure"))


def _command_names(writing: Writing, path: str) -> bool:
    """Whether the shell command behind a writing mentions the file, and so likely wrote it."""
    owned = writing.writer.owned
    return owned is not None and owned.files.record(owned.turn).is_named_by_command(
        path, writing.time
    )
