"""The demo's second project, whose session has a break for bisect to find."""

from pathlib import Path
from typing import Any

from turnback.engine.demo.model import tool

CHECK = "python3 -m unittest -q"
FILES = {
    ".gitignore": "__pycache__/\n",
    "slugs.py": '''"""Titles as parts of a URL."""

import re


def slug(title):
    text = title.lower()
    words = re.findall(r"[a-z0-9]+", text)
    return "-".join(words)
''',
    "test_slugs.py": """import unittest

from slugs import slug


class Slugs(unittest.TestCase):
    def test_words(self):
        self.assertEqual(slug("Hello, world!"), "hello-world")

    def test_numbers(self):
        self.assertEqual(slug("Top 10 tips"), "top-10-tips")
""",
}
PROMPTS = ("Tidy the slugs", "Drop accents", "Add a README")

_ACCENTS = 'normalize("NFKD", title).encode("ascii", "ignore").decode().lower()'


def scripts(blog: Path) -> dict[str, list[Any]]:
    slugs = str(blog / "slugs.py")
    read = tool("Read", file_path=slugs)

    def edit(old: str, new: str) -> Any:
        return tool("Edit", file_path=slugs, old_string=old, new_string=new)

    readme = "# blog\n\n`slug(title)` makes a title into a part of a URL.\n"
    return {
        PROMPTS[0]: [
            read,
            edit('"-".join(words)', '"-".join(words[:8])'),
            "A slug now has eight words at most.",
        ],
        PROMPTS[1]: [
            read,
            edit("import re\n", "import re\nfrom unicodedata import normalize\n"),
            edit("[a-z0-9]+", "[a-z]+"),
            edit("title.lower()", _ACCENTS),
            "`Café` now gives `cafe`. I also simplified the pattern.",
        ],
        PROMPTS[2]: [
            tool("Write", file_path=str(blog / "README.md"), content=readme),
            "The README says what `slug` does. A test fails now: **Bisect**, under `?`, finds "
            "out why.",
        ],
    }
