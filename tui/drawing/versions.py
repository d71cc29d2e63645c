"""How a file's versions, and the authors of its lines, are put into words."""

from collections.abc import Mapping

from rich.style import Style
from rich.text import Text

from turnback.engine.files.branch_files import OwnedTurn
from turnback.engine.files.versions.version import Version
from turnback.engine.files.versions.writer import GIT
from turnback.storage.strings import one_line
from turnback.storage.transcripts.model import Branch
from turnback.tui import wording
from turnback.tui.drawing.lines import plain, spread
from turnback.tui.themes import Palette

NO_AUTHOR = "No recorded turn is known to have written this line."


def turn_ink(by: OwnedTurn, home: str, palette: Palette) -> Style:
    """The colour of a turn in a blame, which tells if it is of the selected session, `home`."""
    return palette.primary if by.branch.id == home else palette.fork


def whose(by: OwnedTurn, now: float) -> str:
    """Say which turn of which session wrote a line, how long ago, and at what prompt."""
    when = wording.age(now - by.turn.started)
    ago = "just now" if when == "now" else f"{when} ago"
    return f"Turn {by.turn.number} of “{one_line(by.branch.title, 30)}”, {ago}: {by.turn.prompt}"


def cause_of(version: Version, branches: Mapping[str, Branch]) -> str:
    """Say how a version of a file came about: a turn's prompt, an operation, git, or no record."""
    cause = version.cause
    if isinstance(cause, OwnedTurn):
        return cause.turn.prompt
    if cause:
        title = cause.title
        for branch in (branches[name] for name in cause.branches if name in branches):
            title = title.replace(branch.id[:8], f"‘{one_line(branch.title, 40)}’")
        return wording.sentence(title)
    if version.writer == GIT:
        return "Brought in by git"
    if version.previous is None:
        return "As it was first found"
    return "Changed outside any recorded turn"


def remark_on(version: Version) -> str:
    """Say "deleted" or "renamed" if that happened to the file in this version, or else nothing."""
    previous = version.previous
    if version.state is None:
        return "deleted"
    if previous and previous.path != version.path:
        return "renamed"
    return ""


def gutter(by: OwnedTurn | None, *, begins: bool, width: int, ink: Style, muted: Style) -> Text:
    """Draw the margin of a blamed line, with the number of the turn that wrote it.

    A line that `begins` a run of lines by one turn also gets that turn's prompt.
    """
    number, prompt = (str(by.turn.number), by.turn.prompt) if by else ("·", "no known turn")
    words = plain(prompt[:width] if begins else "", muted)
    return spread(Text.assemble(Text(f"{number:>4} ", ink), words), Text(" "), width)
