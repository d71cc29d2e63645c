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
    """Formats a comment's place as `a.py:3-5` or `a.py:3`, or as `a.py` for the whole file."""
    if not line:
        return path
    return f"{path}:{line}-{end}" if end > line else f"{path}:{line}"


def prompt_of(passages: Sequence[str], paths: Iterable[str]) -> str:
    """Builds the prompt that asks a session to address comments, from a passage for each.

    It opens with the files' names, since lists of turns show only how a prompt begins.
    """
    names = some(list(dict.fromkeys(map(os.path.basename, paths))), 3)
    return "\n\n".join([f"Address my comments on {names}. {_ASKING}", *passages])


def passage_for(comment: Comment, place: str, *, is_outdated: bool) -> str:
    """Words one comment for a prompt: its tag, place and code, its thread so far, and its text."""
    warning = " (these lines have changed since)" if is_outdated else ""
    lines = [f"{comment.tag} {place}{warning}", *_fenced(comment.quoted)]
    if comment.removed:
        lines += ["Removed there:", *_fenced(comment.removed)]
    for earlier in comment.messages[:-1]:
        lines.append(f"I wrote earlier: {earlier.text}")
        lines += [f"The reply was: {answer.reply}" for answer in earlier.answers if answer.reply]
    lines.append(f"Now: {comment.text}" if comment.previous else comment.text)
    return "\n".join(lines)


def is_carried_by(comment: Comment, prompt: str) -> bool:
    """Whether a prompt in a transcript contains this comment, which shows that it arrived.

    The comment's tag decides. If the person has taken all tags out, its file and its words do.
    """
    if comment.tag in prompt:
        return True
    if re.search(rf"\[{_ID}", prompt):
        return False
    has_words = " ".join(comment.text.split()) in " ".join(prompt.split())
    names_file = re.search(rf"(?<![\w/]){re.escape(comment.path)}(:\d|$)", prompt, re.MULTILINE)
    return has_words and bool(names_file)


def reply_to(comment: Comment, prompt: str, said: Sequence[str]) -> str:
    """Picks the reply to one comment out of the messages that the agent `said` after a prompt.

    That is what stands under the comment's tag. If the agent used no tag, it is the last message.
    If it used only other comments' tags, it is empty.
    """
    ids = {comment.id, *re.findall(rf"(?<=\[){_ID}", prompt)}
    heading = re.compile(_HEADING.format(ids="|".join(ids)), re.MULTILINE)
    for message in reversed(said):
        if comment.id in message:
            return _part_about(comment.id, message, heading)
    return "" if not said or heading.search(said[-1]) else said[-1].strip()


def _part_about(name: str, message: str, heading: re.Pattern[str]) -> str:
    """Returns the parts of an agent's message that answer the comment whose id is `name`.

    `heading` matches the tags, such as `[c1a2b3]`, with which the agent opens each answer. If no
    heading has this comment's tag, it returns the lines that mention it.
    """
    headings = list(heading.finditer(message))
    ends = [*(found.start() for found in headings), len(message)][1:]
    parts = [
        message[found.end() : end].strip()
        for found, end in zip(headings, ends, strict=True)
        if name in found["tags"]
    ]
    return "\n".join(parts or [line.strip() for line in message.split("\n") if name in line])


def _fenced(lines: Sequence[str]) -> list[str]:
    """Quotes lines of code in a Markdown fence, cut short if many. No lines give no fence."""
    if not lines:
        return []
    shown = list(lines[:_MOST_QUOTED])
    if len(lines) > _MOST_QUOTED:
        shown.append("…")
    longest_run = max(map(len, re.findall("`+", "".join(shown))), default=0)
    fence = "`" * max(3, longest_run + 1)
    return [fence, *shown, fence]
