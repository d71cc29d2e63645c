"""What a file held after Claude's edit tools ran on it, worked out from their inputs."""

import codecs
import re
from functools import reduce

from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.mask import MASK
from turnback.storage.transcripts.tools import Replacement

_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"))


class DoesNotFit(Exception):
    pass


def is_masked(call: ToolCall) -> bool:
    """Whether a secret was taken out of what a replay would go by."""
    outcome, given = call.outcome, call.arguments
    texts = [outcome.updated_file, outcome.content, outcome.old_string, outcome.new_string]
    texts += [given.content, *(t for e in given.replacements for t in (e.old_string, e.new_string))]
    return any(isinstance(text, str) and MASK in text for text in texts)


def replay(before: bytes | None, call: ToolCall) -> bytes:
    data = before or b""
    mark, encoding = next(((m, name) for m, name in _MARKS if data.startswith(m)), (b"", "utf-8"))
    try:
        text = data[len(mark) :].decode(encoding, "surrogateescape" if not mark else "strict")
        result = _after(text, call)
        result = result.removeprefix("\ufeff") if mark else result
        return mark + result.encode(encoding, "surrogateescape")
    except UnicodeError as error:
        raise DoesNotFit from error


def _after(text: str, call: ToolCall) -> str:
    outcome, arguments = call.outcome, call.arguments
    if call.name == "NotebookEdit" and outcome.updated_file is not None:
        return outcome.updated_file
    content = outcome.content if isinstance(outcome.content, str) else arguments.content
    if call.name == "Write" and content is not None:  # the result has it as it was tidied
        return content
    edits = arguments.replacements
    if len(edits) == 1 and outcome.old_string is not None and outcome.new_string is not None:
        new = outcome.new_string
        if outcome.old_string != edits[0].old_string:
            new = _with_curly_quotes(new, outcome.old_string)
        edits = (Replacement(outcome.old_string, new, edits[0].replace_all),)
    if not edits:
        raise DoesNotFit
    return reduce(_replaced, edits, text)


def _replaced(text: str, edit: Replacement) -> str:
    old, new = edit.old_string.replace("\r\n", "\n"), edit.new_string.replace("\r\n", "\n")
    if not old and not text.strip():
        return edit.new_string
    pattern = r"\r?\n".join(map(re.escape, old.split("\n")))
    matches = len(re.findall(pattern, text))
    if not old or not matches or (matches > 1 and not edit.replace_all):
        raise DoesNotFit

    def substitute(match: re.Match[str]) -> str:
        line_end = text.find("\n", match.start())
        line_end = text.rfind("\n") if line_end < 0 else line_end
        return new.replace("\n", "\r\n") if line_end > 0 and text[line_end - 1] == "\r" else new

    if matches == 1 and new and (match := re.search(pattern + r"([^\r\n]*)\r?\n", text)):
        # In a file with mixed line ends, the last line touched takes those of the first.
        line_end = "\r\n" if match[0].partition("\n")[0].endswith("\r") else "\n"
        return text[: match.start()] + substitute(match) + match[1] + line_end + text[match.end() :]
    with_line_end = pattern + r"\r?\n"
    if not new and not old.endswith("\n") and re.search(f"^{with_line_end}", text, re.MULTILINE):
        return re.sub(with_line_end, "", text)  # deleting a line takes its line end too
    return re.sub(pattern, substitute, text)


def _with_curly_quotes(new: str, matched: str) -> str:
    """The CLI matches straight quotes to a file's curly ones, and then writes curly ones."""
    for straight, opening, closing in (('"', "“", "”"), ("'", "‘", "’")):
        if opening in matched or closing in matched:
            new = re.sub(rf"(?<![^\s(\[{{—–]){straight}", opening, new).replace(straight, closing)
    return new
