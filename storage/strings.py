"""Keeping text from transcripts harmless, and wording small things."""

import os
import re
from collections.abc import Sequence

_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*m")
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def harmless(text: str) -> str:
    """Drop colour codes, and show every other control character as a symbol."""
    if _UNSAFE.search(text) is None:
        return text
    return _UNSAFE.sub(_symbol, _COLOUR_CODES.sub("", text).replace("\r\n", "\n"))


def _symbol(match: re.Match[str]) -> str:
    """The visible symbol that stands for a matched control character, such as ␛."""
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def one_line(text: str, limit: int = 200) -> str:
    """A text as one harmless line of at most `limit` characters, with "…" where it is cut."""
    line = text.lstrip()[: limit * 4]
    if not line.isprintable():
        line = harmless(line)
    elif "  " not in line:  # the usual case, and far quicker than splitting it
        return line.rstrip() if len(line.rstrip()) <= limit else line[: limit - 1] + "…"
    line = " ".join(line.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def split_lines(text: str) -> list[str]:
    """Split at newlines alone, as git does."""
    lines = text.split("\n")
    return lines if lines[-1] else lines[:-1]


def from_home(path: str) -> str:
    """A path with `~` in place of the home folder, for display."""
    home = os.path.expanduser("~")
    return f"~{path.removeprefix(home)}" if path.startswith(f"{home}/") else path


def count(number: int, noun: str) -> str:
    """A number with its noun, such as "1 file" or "1,200 files"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def some(names: Sequence[str], most: int = 4) -> str:
    """The first few names as a list in words, such as "a, b and 3 more"."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def dollars(amount: float) -> str:
    """A cost such as "$1.25", or "<$0.01" if it rounds to nothing."""
    return f"${amount:.2f}".replace("$0.00", "<$0.01")


def size(length: float) -> str:
    """A number of bytes in words, such as "12 KB" or "1.5 GB"."""
    for unit in ("B", "KB", "MB"):
        if length < 1000:
            return f"{length:.0f} {unit}"
        length /= 1000
    return f"{length:.1f} GB"
