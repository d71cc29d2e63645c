"""The prompt that takes comments to a session, and the part of a reply that is about each."""

import os
import re
from collections.abc import Iterable, Sequence

from turnback.storage.strings import some
from turnback.storage.workspace.review_notes import Comment

_MOST_QUOTED = 40  # lines
_ASKING = (
    "End with a short reply to each, on a new line that starts with its tag in brackets: what you "
    "changed, or why you did not."
)
_ID = r"\bc[0-9a-f]{5}\b"
# A line or a sentence that opens with tags, whatever Markdown they are dressed in.
_HEADING = (
    r"(?:^|(?<=[.!?] ))[^\w\n]*(?:\d+\.[^\w\n]*)?"
    r"(?P<tags>(?:[\[*`]*\b(?:{ids})\b(?:\.\d+)?[\]*`]*(?:[ ,&/]+|and )*)+)[*:.—–-]*"
)


def place_of(path: str, line: int, end: int) -> str:
    """Such as `a.py:3-5`."""
    return f"{path}:{line}" + f"-{end}" * (end > line) if line else path


def prompt_of(passages: Sequence[str], paths: Iterable[str]) -> str:
    """It opens with the files' names, since lists of turns show only how a prompt begins."""
    names = some(list(dict.fromkeys(map(os.path.basename, paths))), 3)
    return "\n\n".join([f"Address my comments on {names}. {_ASKING}", *passages])


def passage_for(comment: Comment, place: str, *, is_outdated: bool) -> str:
    """One comment's part of a prompt, with what was said before in its thread."""
    told = [f"{comment.tag} {place}" + " (these lines have changed since)" * is_outdated]
    told += _fenced(comment.quoted)
    told += ["Removed there:", *_fenced(comment.removed)] if comment.removed else []
    for earlier in comment.messages[:-1]:
        told.append(f"I wrote earlier: {earlier.text}")
        told += [f"The reply was: {answer.reply}" for answer in earlier.answers if answer.reply]
    return "\n".join([*told, f"Now: {comment.text}" if comment.previous else comment.text])


def is_carried_by(comment: Comment, prompt: str) -> bool:
    """By its tag. If the person has taken the tags out, by its file and its words."""
    if comment.tag in prompt:
        return True
    if re.search(rf"\[{_ID}", prompt):
        return False
    has_words = " ".join(comment.text.split()) in " ".join(prompt.split())
    names_file = re.search(rf"(?<![\w/]){re.escape(comment.path)}(:\d|$)", prompt, re.MULTILINE)
    return has_words and bool(names_file)


def reply_to(comment: Comment, prompt: str, said: Sequence[str]) -> str:
    """Of all that the agent said after a prompt, the part about one of its comments.

    If it used no tag, that is its last message. If it used only other tags, it is nothing.
    """
    ids = {comment.id, *re.findall(rf"(?<=\[){_ID}", prompt)}
    heading = re.compile(_HEADING.format(ids="|".join(ids)), re.MULTILINE)
    for message in reversed(said):
        if comment.id in message:
            return _part_about(comment.id, message, heading)
    return "" if not said or heading.search(said[-1]) else said[-1].strip()


def _part_about(name: str, message: str, heading: re.Pattern[str]) -> str:
    """What stands under its headings, or else the lines that name it."""
    headings = list(heading.finditer(message))
    ends = [*(found.start() for found in headings), len(message)][1:]
    parts = [
        message[found.end() : end].strip()
        for found, end in zip(headings, ends, strict=True)
        if name in found["tags"]
    ]
    return "\n".join(parts or [line.strip() for line in message.split("\n") if name in line])


def _fenced(lines: Sequence[str]) -> list[str]:
    shown = [*lines[:_MOST_QUOTED], *["…"] * (len(lines) > _MOST_QUOTED)]
    fence = "`" * (1 + max([2, *map(len, re.findall("`+", "".join(shown)))]))
    return [fence, *shown, fence] if shown else []
