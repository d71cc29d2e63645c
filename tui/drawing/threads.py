"""A thread of comments: its row in the list, its notes in the diff, and all of it to read."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from os.path import basename
from typing import NamedTuple

from rich.text import Text

from turnback.engine.review.threads import Thread
from turnback.storage.strings import one_line
from turnback.storage.transcripts.model import Branch
from turnback.tui.drawing.lines import plain, spread, wrapped
from turnback.tui.drawing.notes import Note, Tone
from turnback.tui.themes import Palette

NO_REPLY = "No reply to this comment."


class _Look(NamedTuple):
    """How a thread in some state is shown."""

    sign: str
    word: str
    tone: Tone


_LOOKS = {
    "draft": _Look("✎", "draft", "primary"),
    "sent": _Look("→", "sent", "muted"),
    "answered": _Look("↳", "changed", "good"),
    "resolved": _Look("✓", "resolved", "muted"),
}
_PASSED_OVER = _Look("!", "not changed", "warning")
_WAITING = _Look("…", "waiting", "muted")


def _look(thread: Thread) -> _Look:
    """Choose the sign, word and colour that show how far a thread of comments has got."""
    if thread.is_waiting:
        return _WAITING
    return _PASSED_OVER if thread.is_passed_over else _LOOKS[thread.state]


def list_title(threads: Sequence[Thread]) -> str:
    """Title the list of comments with a count for each state, such as "Comments !1 ↳2".

    On a narrow screen few of the list's rows show, so the title has to tell what waits.
    """
    counts = Counter(_look(thread) for thread in threads)
    looks = (_PASSED_OVER, _LOOKS["answered"], _LOOKS["sent"], _WAITING, _LOOKS["draft"])
    return " ".join(["Comments", *(f"{one.sign}{counts[one]}" for one in looks if counts[one])])


def thread_row(
    thread: Thread, branches: Mapping[str, Branch], width: int, palette: Palette
) -> Text:
    """Draw a thread in the list of comments: its place, text, state, and who is yet to get it."""
    look = _look(thread)
    ink = getattr(palette, look.tone)
    names = [one_line(branches[name].title, 24) for name in thread.unsent_to if name in branches]
    left = Text.assemble(
        plain(f" {look.sign} {basename(thread.place)} ", ink),
        plain(one_line(thread.comment.text), palette.muted if thread.comment.resolved else ""),
        plain(f" → {', '.join(names)}" if names else "", palette.muted),
    )
    if thread.state == "draft":
        return spread(
            left, Text(" outdated " if thread.is_outdated else "", palette.warning), width
        )
    return spread(left, Text(f" {look.word} ", ink), width)


def notes_of(
    threads: Sequence[Thread], path: str, shown: range, *, is_first_hunk: bool
) -> tuple[Note, ...]:
    """Make the notes to draw in a hunk, of the open threads that end on the lines that it shows.

    A thread on the whole file goes into the file's first hunk.
    """
    notes: list[Note] = []
    for thread in threads:
        if thread.path != path or thread.state == "resolved":
            continue
        is_on_lines = bool(thread.shown.line)
        belongs_here = (thread.shown.end - 1 in shown) if is_on_lines else is_first_hunk
        if belongs_here:
            notes += _notes(thread)
    return tuple(notes)


def _notes(thread: Thread) -> Iterator[Note]:
    """Yield a thread's notes for the diff: its latest comment, and the reply if it is answered."""
    line, text, look = thread.shown.end - 1, thread.comment.text, _look(thread)
    if thread.state == "answered":
        yield Note(line, thread.id, "✎", text)
        yield Note(line, thread.id, "↳", thread.reply or NO_REPLY, look.word, look.tone)
    else:
        is_stale = thread.state == "draft" and thread.is_outdated
        yield Note(line, thread.id, "✎", text, "outdated" if is_stale else look.word)


def thread_title(thread: Thread) -> str:
    """Title a thread with its place and its state, such as "cart.py:4 · sent"."""
    return f"{thread.place} · {_look(thread).word}"


def whole_thread(thread: Thread, palette: Palette, width: int) -> list[Text]:
    """Draw a thread in full: the lines that it began on, and then every message and reply."""
    messages = thread.comment.messages
    rows = wrapped("\n".join(messages[0].quoted), width, palette.muted) if thread.spot.line else []
    for message in messages:
        rows += [Text(), *wrapped(f"✎ {message.text}", width, palette.primary)]
        for answer in thread.answers if message is thread.comment else message.answers:
            rows += wrapped(f"↳ {answer.reply or NO_REPLY}", width)
    return rows
