"""Large pastes, which stand in the composer as one short label each."""

import re

from turnback.storage.strings import count

_MOST_LINES, _MOST_CHARACTERS = 8, 1000
_LABEL = re.compile(r"\[paste \d+: \d[\d,]* \w+\]")


class Pastes:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def folded(self, pasted: str) -> str:
        """Returns a small paste as it is. A large one is kept here, and its label is returned."""
        text = pasted.replace("\r\n", "\n").replace("\r", "\n")  # terminals paste line ends as CR
        lines = len(text.splitlines())
        if lines <= _MOST_LINES and len(text) <= _MOST_CHARACTERS:
            return text
        size = count(lines, "line") if lines > 1 else count(len(text), "character")
        label = f"[paste {len(self._texts) + 1}: {size}]"
        self._texts[label] = text
        return label

    def unfolded(self, text: str) -> str:
        """The text with each label replaced by its paste."""
        return _LABEL.sub(lambda label: self._texts.get(label[0], label[0]), text)

    def spans(self, line: str) -> list[tuple[int, int]]:
        """The start and end columns of each paste's label in a line."""
        return [label.span() for label in _LABEL.finditer(line) if label[0] in self._texts]
