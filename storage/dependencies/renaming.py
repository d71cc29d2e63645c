"""Replacing the original's path with the copy's, in text and in shell commands."""

import os
import re
import shlex
from collections.abc import Mapping
from urllib.parse import quote


class Renaming:
    """Only whole paths match: with /a/shop, neither /a/shop2 nor /b/a/shop does."""

    def __init__(self, new_names: Mapping[str, str]) -> None:
        # A new name maps to itself, so nothing is renamed twice if the copy lies in the original.
        self.new_names = {new: new for new in new_names.values()} | dict(new_names)
        names = "|".join(map(re.escape, sorted(self.new_names, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?:(?<![\w.~-])|(?<=\s-[A-Z]))(?:{names})(?![\w.+@-])")

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda old: self.new_names[old[0]], text)

    def finds(self, text: str) -> bool:
        return self._pattern.search(text) is not None

    def urls(self, text: str) -> str:
        names = {quote(os.fsencode(a)): quote(os.fsencode(b)) for a, b in self.new_names.items()}
        return Renaming(names).text(text)

    def shell(self, text: str) -> str:
        """The new path is quoted to suit its place, since it may hold a space."""

        def quoted(old: re.Match[str]) -> str:
            new = self.new_names[old[0]]
            match _open_quote(text[text.rfind("\n", 0, old.start()) + 1 : old.start()]):
                case "'":
                    return new.replace("'", "'\\''")
                case '"':
                    return re.sub(r'["$`\\]', r"\\\g<0>", new)
            return shlex.quote(new)

        return self._pattern.sub(quoted, text)

    def command(self, command: str) -> str:
        """Also knows the ways in which a person types a path."""
        names, home = dict(self.new_names), os.path.expanduser("~")
        for old, new in self.new_names.items():
            if old.startswith(f"{home}/"):
                names |= {name + old[len(home) :]: new for name in ("~", "$HOME", "${HOME}")}
        return Renaming(names | {a.replace(" ", "\\ "): b for a, b in names.items()}).shell(command)


def _open_quote(line: str) -> str:
    """The quote character that is still open at the end of a piece of shell, or ""."""
    rest = re.sub(r"""^(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^'"\\])*""", "", line)
    return rest[:1]
