"""A thread of comments: its row in the list, its notes in the diff, and all of it to read."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.text import Text

from turnback.engine.review.threads import Thread
from turnback.storage.strings import one_line
from turnback.storage.transcripts.model import Branch
from turnback.tui.drawing.lines import plain, spread, wrapped
from turnback.tui.drawing.notes import Note, Tone
from turnback.tui.themes import Palette

NO_REPLY = "No reply to this one."


class _Look(NamedTuple):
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
    if thread.is_waiting:
        return _WAITING
    return _PASSED_OVER if thread.is_passed_over else _LOOKS[thread.state]


def list_title(threads: Sequence[Thread]) -> str:
    """Such as `Comments !1 ↳2`, since on a narrow screen few of their rows show."""
    counts = Counter(_look(thread) for thread in threads)
    looks = (_PASSED_OVER, _LOOKS["answered"], _LOOKS["sent"], _WAITING, _LOOKS["draft"])
    return " ".join(["Comments", *(f"{one.sign}{counts[one]}" for one in looks if counts[one])])


def thread_row(
    thread: Thread, branches: Mapping[str, Branch], width: int, palette: Palette
) -> Text:
    look = _look(thread)
    ink = getattr(palette, look.tone)
    names = [one_line(branches[name].title, 24) for name in thread.unsent_to if name in branches]
    left = Text.assemble(
        plain(f" {look.sign} {thread.place.rpartition('/')[2]} ", ink),
        plain(one_line(thread.comment.text), palette.muted if thread.comment.resolved else ""),
        plain(f" → {', '.join(names)}" if names else "", palette.muted),
    )
    if thread.state == "draft":
        return spread(left, Text(" outdated " * thread.is_outdated, palette.warning), width)
    return spread(left, Text(f" {look.word} ", ink), width)


def notes_of(
    threads: Sequence[Thread], path: str, shown: range, *, is_first_hunk: bool
) -> tuple[Note, ...]:
    """Of the open threads that end on a hunk's lines. Those on the file go in its first hunk."""
    here = (t for t in threads if t.path == path and t.state != "resolved")
    inside = (t for t in here if (t.shown.end - 1 in shown if t.shown.line else is_first_hunk))
    return tuple(note for thread in inside for note in _notes(thread))


def _notes(thread: Thread) -> Iterator[Note]:
    line, text, look = thread.shown.end - 1, thread.comment.text, _look(thread)
    if thread.state == "answered":
        yield Note(line, thread.id, "✎", text)
        yield Note(line, thread.id, "↳", thread.reply or NO_REPLY, look.word, look.tone)
    else:
        is_stale = thread.state == "draft" and thread.is_outdated
        yield Note(line, thread.id, "✎", text, "outdated" if is_stale else look.word)


def thread_title(thread: Thread) -> str:
    return f"{thread.place} · {_look(thread).word}"


def whole_thread(thread: Thread, palette: Palette, width: int) -> list[Text]:
    """The lines that it began on, then every message and reply."""
    messages = thread.comment.messages
    rows = wrapped("\n".join(messages[0].quoted), width, palette.muted) if thread.spot.line else []
    for message in messages:
        rows += [Text(), *wrapped(f"✎ {message.text}", width, palette.primary)]
        for answer in thread.answers if message is thread.comment else message.answers:
            rows += wrapped(f"↳ {answer.reply or NO_REPLY}", width)
    return rows
