"""Replacing the original's path with the copy's, in text and in shell commands."""

import os
import re
import shlex
from collections.abc import Mapping
from urllib.parse import quote


class Renaming:
    """Replaces the original's paths with the copy's. `new_names` has each new path by its old.

    Only whole paths match: with /a/shop, neither /a/shop2 nor /b/a/shop does.
    """

    def __init__(self, new_names: Mapping[str, str]) -> None:
        # A new name maps to itself, so nothing is renamed twice if the copy lies in the original.
        self.new_names = {new: new for new in new_names.values()} | dict(new_names)
        names = "|".join(map(re.escape, sorted(self.new_names, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?:(?<![\w.~-])|(?<=\s-[A-Z]))(?:{names})(?![\w.+@-])")

    def text(self, text: str) -> str:
        """Plain text with each of the original's paths replaced by the copy's."""
        return self._pattern.sub(lambda old: self.new_names[old[0]], text)

    def finds(self, text: str) -> bool:
        """Whether a text has any of the original's paths, or any of the copy's."""
        return self._pattern.search(text) is not None

    def urls(self, text: str) -> str:
        """Text with the original's paths replaced where they are percent-encoded, as in a URL."""
        names = {quote(os.fsencode(a)): quote(os.fsencode(b)) for a, b in self.new_names.items()}
        return Renaming(names).text(text)

    def shell(self, text: str) -> str:
        """Shell code with the original's paths replaced, each new one quoted to suit its place."""

        def quoted(old: re.Match[str]) -> str:
            """The new path for one match, escaped for the quotes that are open there."""
            new = self.new_names[old[0]]
            line_start = text.rfind("\n", 0, old.start()) + 1
            match _open_quote(text[line_start : old.start()]):
                case "'":
                    return new.replace("'", "'\\''")
                case '"':
                    return re.sub(r'["$`\\]', r"\\\g<0>", new)
            return shlex.quote(new)

        return self._pattern.sub(quoted, text)

    def command(self, command: str) -> str:
        """A typed command with the original's paths replaced, even as `~/shop` or `my\\ shop`."""
        names, home = dict(self.new_names), os.path.expanduser("~")
        for old, new in self.new_names.items():
            if old.startswith(f"{home}/"):
                names |= {name + old[len(home) :]: new for name in ("~", "$HOME", "${HOME}")}
        escaped = {old.replace(" ", "\\ "): new for old, new in names.items()}
        return Renaming(names | escaped).shell(command)


def _open_quote(line: str) -> str:
    """The quote character that is still open at the end of a piece of shell, or ""."""
    rest = re.sub(r"""^(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^'"\\])*""", "", line)
    return rest[:1]
