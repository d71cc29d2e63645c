"""What a file held after Claude's edit tools ran on it, worked out from their inputs."""

import codecs
import re
from collections.abc import Sequence
from functools import partial, reduce

from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.mask import MASK
from turnback.storage.transcripts.tools import Replacement

_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"))


class DoesNotFit(Exception):
    """A recorded edit cannot be made exactly on the content at hand."""


def is_masked(call: ToolCall) -> bool:
    """Whether an export masked a secret in an edit call's text, so that it cannot be replayed."""
    outcome, given = call.outcome, call.arguments
    texts = [outcome.updated_file, outcome.content, outcome.old_string, outcome.new_string]
    texts += [given.content, *(t for e in given.replacements for t in (e.old_string, e.new_string))]
    return any(isinstance(text, str) and MASK in text for text in texts)


def replay(before: bytes | None, call: ToolCall) -> bytes:
    """A file's bytes after an edit call, as Claude's tool would write them, or `DoesNotFit`.

    `before` is None for a new file. The encoding and any byte-order mark are kept.
    """
    data = before or b""
    mark, encoding = next(((m, name) for m, name in _MARKS if data.startswith(m)), (b"", "utf-8"))
    try:
        text = data.removeprefix(mark).decode(encoding, "strict" if mark else "surrogateescape")
        result = _after(text, call)
        if mark:
            result = result.removeprefix("\ufeff")
        return mark + result.encode(encoding, "surrogateescape")
    except UnicodeError as error:
        raise DoesNotFit from error


def _after(text: str, call: ToolCall) -> str:
    """A file's text after a call of Write, NotebookEdit, Edit or MultiEdit."""
    outcome, arguments = call.outcome, call.arguments
    if call.name == "NotebookEdit" and outcome.updated_file is not None:
        return outcome.updated_file
    content = outcome.content if isinstance(outcome.content, str) else arguments.content
    if call.name == "Write" and content is not None:  # the result has it as it was tidied
        return content
    edits = _edits_as_made(call)
    if not edits:
        raise DoesNotFit
    return reduce(_replaced, edits, text)


def _edits_as_made(call: ToolCall) -> Sequence[Replacement]:
    """A call's replacements. For a single one, its result says what was really matched."""
    outcome, edits = call.outcome, call.arguments.replacements
    if len(edits) != 1 or outcome.old_string is None or outcome.new_string is None:
        return edits
    (asked,) = edits
    new = outcome.new_string
    if outcome.old_string != asked.old_string:
        new = _with_curly_quotes(new, outcome.old_string)
    return [Replacement(outcome.old_string, new, asked.replace_all)]


def _replaced(text: str, edit: Replacement) -> str:
    """A text after one replacement by Claude's Edit tool, for which LF and CRLF match alike.

    Raises `DoesNotFit` if the old string is not there, or is there twice without `replace_all`.
    """
    old, new = edit.old_string.replace("\r\n", "\n"), edit.new_string.replace("\r\n", "\n")
    if not old and not text.strip():
        return edit.new_string
    pattern = r"\r?\n".join(map(re.escape, old.split("\n")))
    matches = len(re.findall(pattern, text))
    if not old or not matches or (matches > 1 and not edit.replace_all):
        raise DoesNotFit
    if not new:
        return _deleted(text, pattern, has_line_end=old.endswith("\n"))
    if matches == 1:
        return _replaced_once(text, pattern, new)
    return re.sub(pattern, partial(_with_line_ends_at, new), text)


def _deleted(text: str, pattern: str, *, has_line_end: bool) -> str:
    """A text without the matches of a pattern. Deleting whole lines takes their line end too."""
    with_line_end = pattern + r"\r?\n"
    if not has_line_end and re.search(f"^{with_line_end}", text, re.MULTILINE):
        return re.sub(with_line_end, "", text)
    return re.sub(pattern, "", text)


def _replaced_once(text: str, pattern: str, new: str) -> str:
    """A text with the one match of a pattern replaced.

    In a file with mixed line ends, the last line touched takes the ending of the first.
    """
    match = re.search(pattern + r"(?P<rest_of_line>[^\r\n]*)\r?\n", text)
    if match is None:
        return re.sub(pattern, partial(_with_line_ends_at, new), text)
    first_line, _, _ = match[0].partition("\n")
    line_end = "\r\n" if first_line.endswith("\r") else "\n"
    lines = _with_line_ends_at(new, match) + match["rest_of_line"] + line_end
    return text[: match.start()] + lines + text[match.end() :]


def _with_line_ends_at(new: str, match: re.Match[str]) -> str:
    """A replacement with CRLF line ends if the line on which its match begins has one."""
    text = match.string
    line_end = text.find("\n", match.start())
    if line_end < 0:  # the last line has no end, so the one before it counts
        line_end = text.rfind("\n")
    return new.replace("\n", "\r\n") if line_end > 0 and text[line_end - 1] == "\r" else new


def _with_curly_quotes(new: str, matched: str) -> str:
    """A replacement with curly quotes for straight ones, if the text it replaces has them.

    Claude's Edit tool matches straight quotes to a file's curly ones, and then writes curly ones.
    """
    for straight, opening, closing in (('"', "“", "”"), ("'", "‘", "’")):
        if opening in matched or closing in matched:
            new = re.sub(rf"(?<![^\s(\[{{—–]){straight}", opening, new).replace(straight, closing)
    return new
