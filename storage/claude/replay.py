"""What a file held after Claude's edit tools ran on it, worked out from their inputs."""

import codecs
import re
from collections.abc import Sequence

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


def replay(before: bytes | None, calls: Sequence[ToolCall]) -> list[bytes]:
    """The bytes that today's CLI leaves, then those that older ones would have."""
    data = before or b""
    mark, encoding = next(((m, name) for m, name in _MARKS if data.startswith(m)), (b"", "utf-8"))
    try:
        text = data[len(mark) :].decode(encoding, "surrogateescape" if not mark else "strict")
        results = [text]
        for call in calls:
            results = list(dict.fromkeys(r for text in results[:4] for r in _after(text, call)))
            if not results:
                raise DoesNotFit
        if "\r\n" in text:
            results.append(re.sub(r"\r?\n", "\r\n", results[0]))
        if mark:
            results = [result.removeprefix("\ufeff") for result in results]
        return [mark + result.encode(encoding, "surrogateescape") for result in results]
    except UnicodeError as error:
        raise DoesNotFit from error


def _after(text: str, call: ToolCall) -> list[str]:
    outcome, arguments = call.outcome, call.arguments
    if call.name == "NotebookEdit":
        return [] if outcome.updated_file is None else [outcome.updated_file]
    if call.name == "Write":  # the result has what was written, which may be a tidied input
        content = outcome.content if isinstance(outcome.content, str) else arguments.content
        return [] if content is None else [content]
    edits = arguments.replacements
    if len(edits) == 1 and outcome.old_string is not None and outcome.new_string is not None:
        new = outcome.new_string
        if outcome.old_string != edits[0].old_string:
            new = _with_curly_quotes(new, outcome.old_string)
        edits = (Replacement(outcome.old_string, new, edits[0].replace_all),)
    results = [text]
    for edit in edits:
        results = [result for text in results[:4] for result in _replaced(text, edit)]
    return results if edits else []


def _replaced(text: str, edit: Replacement) -> list[str]:
    old, new = edit.old_string.replace("\r\n", "\n"), edit.new_string.replace("\r\n", "\n")
    if not old:
        return [] if text.strip() else [edit.new_string]
    pattern = r"\r?\n".join(map(re.escape, old.split("\n")))
    matches = len(re.findall(pattern, text))
    if not matches or (matches > 1 and not edit.replace_all):
        return []

    def substitute(match: re.Match[str]) -> str:
        line_end = text.find("\n", match.start())
        line_end = text.rfind("\n") if line_end < 0 else line_end
        return new.replace("\n", "\r\n") if line_end > 0 and text[line_end - 1] == "\r" else new

    plain = re.sub(pattern, substitute, text)
    if matches == 1 and new and (match := re.search(pattern + r"([^\r\n]*)\r?\n", text)):
        # In a file with mixed line ends, the last line touched takes those of the first.
        line_end = "\r\n" if match[0].partition("\n")[0].endswith("\r") else "\n"
        return [
            text[: match.start()] + substitute(match) + match[1] + line_end + text[match.end() :],
            plain,
        ]
    with_line_end = pattern + r"\r?\n"
    if new or old.endswith("\n") or not re.search(with_line_end, text):
        return [plain]
    joined = re.sub(with_line_end, "", text)  # deleting a line takes its line end too
    whole_line = re.search(f"^{with_line_end}", text, re.MULTILINE)
    return [joined, plain] if whole_line else [plain, joined]


def _with_curly_quotes(new: str, matched: str) -> str:
    """The CLI matches straight quotes to a file's curly ones, and then writes curly ones."""
    for straight, opening, closing in (('"', "“", "”"), ("'", "‘", "’")):
        if opening in matched or closing in matched:
            new = re.sub(rf"(?<![^\s(\[{{—–]){straight}", opening, new).replace(straight, closing)
    return new
