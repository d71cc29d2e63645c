"""The demo's fourth project: a git branch on which two sessions have committed as they went."""

from pathlib import Path
from typing import Any

from turnback.engine.demo.model import tool

BRANCH = "more-units"
CHECK = "python3 -m unittest -q"
FILES = {
    ".gitignore": "__pycache__/\n",
    "units.py": '"""Converting units."""\n\n\ndef inches(cm):\n    return cm / 2.54\n',
    "test_units.py": """import unittest

import units


class Units(unittest.TestCase):
    def test_inches(self):
        self.assertEqual(units.inches(254), 100)
""",
}
PROMPTS = ("Add miles and pounds", "Add temperatures")

_MILES = "\n\ndef miles(km):\n    return km / 1.6\n"
_POUNDS = "\n\ndef pounds(kg):\n    return kg * 2.2046\n"
_FAHRENHEIT = '"""Temperatures."""\n\n\ndef fahrenheit(celsius):\n    return celsius * 1.8 + 32\n'
_ZERO_TEST = """import unittest

import units


class Zero(unittest.TestCase):
    def test_inches(self):
        self.assertEqual(units.inches(0), 0)
"""


def scripts(project: Path) -> dict[str, list[Any]]:
    def commit(name: str, added: str, message: str) -> Any:
        appending = f"cat >> {name} <<'END'\n{added}END\n"
        return tool("Bash", command=f"{appending}git add {name} && git commit -qm '{message}'")

    units = str(project / "units.py")
    return {
        PROMPTS[0]: [
            commit("units.py", _MILES, "Convert to miles"),
            commit("units.py", _POUNDS, "Convert to pounds"),
            "Miles and pounds each have a commit.",
        ],
        PROMPTS[1]: [
            commit("heat.py", _FAHRENHEIT, "Convert to Fahrenheit"),
            commit("scratch.txt", "20 C is 68 F\n", "wip"),
            tool("Read", file_path=units),
            tool("Edit", file_path=units, old_string="km / 1.6", new_string="km / 1.609344"),
            "Done, and I made miles exact, which is not committed. Press **A** and then **D** to "
            "read the commits. Keep that fix, and **F** folds it into its commit.",
        ],
        "] units.py:": [  # as a prompt names a comment on that file
            tool("Write", file_path=str(project / "test_zero.py"), content=_ZERO_TEST),
            "I am a **scripted** model, so whatever the comment, I add a test. Keep it, and **F** "
            "folds it into the commit that you commented on.",
        ],
    }
