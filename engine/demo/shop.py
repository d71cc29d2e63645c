"""The demo's project, and what the scripted model says about it."""

import json
import re
from pathlib import Path
from typing import Any

from turnback.engine.demo import blog, receipt, recipes, units
from turnback.engine.demo.model import Json, ScriptedModel, step_for, tool

FILES = {
    ".gitignore": "__pycache__/\n.env\n",
    ".env": "SHOP_CURRENCY=EUR\n",
    "README.md": "# shop\n\nPrices a basket: items, a discount code, then tax.\n",
    "pricing.py": '''"""What a basket costs."""

TAX_RATE = 0.20
CODES = {"WELCOME": 0.10, "VIP": 0.25}


def total(items, code=None):
    amount = sum(price * quantity for price, quantity in items)
    discount = amount * CODES.get(code, 0)
    amount -= discount
    tax = amount * TAX_RATE
    return amount + tax - discount
''',
    "test_pricing.py": """import unittest

from pricing import total


class Pricing(unittest.TestCase):
    def test_tax(self):
        self.assertEqual(total([(50, 2)]), 120)

    def test_discount(self):
        self.assertEqual(total([(50, 2)], "WELCOME"), 108)
""",
}

FIND = "Find the pricing bug"
PATCH = "Try the quick patch"
TEST = "Add a test for VIP"
REFACTOR = "Refactor it into small steps"
DOCUMENT = "Document the discount codes"
LOG = "Add logging"
MIGRATE = "Migrate the tests to pytest"
ATTEMPTS = ("Fix it: discount after tax", "Fix it: discount before tax", "Fix it, and round")
CHECK = "python3 -m unittest -q"

_ANALYSIS = """The discount is **applied twice** in `total()`:

```python
amount -= discount               # once, before tax
return amount + tax - discount   # and again
```

A 100.00 basket with `WELCOME` costs 98.00, not 108.00. Two ways out:

1. Drop the second subtraction.
2. Split `total()` into steps, so that each rule has one place.
"""
_REFACTORED = '''"""What a basket costs."""

TAX_RATE = 0.20
CODES = {"WELCOME": 0.10, "VIP": 0.25}


def subtotal(items):
    return sum(price * quantity for price, quantity in items)


def discounted(amount, code):
    return amount * (1 - CODES.get(code, 0))


def total(items, code=None):
    amount = discounted(subtotal(items), code)
    return round(amount * (1 + TAX_RATE), 2)
'''
_VIP_TEST = """    def test_vip(self):
        self.assertEqual(total([(100, 1)], "VIP"), 90)

    def test_tax(self):"""
_LOGGED = 'logging.debug("%d items for %.2f", len(items), amount)'
_MOVE = re.compile(r"(?:own copy of the|back in the real) project, (.+?)\. Earlier")
_RUN_TESTS = tool("Bash", command=CHECK, description="Run the tests")


class ShopModel(ScriptedModel):
    def __init__(self, shop: Path) -> None:
        super().__init__()
        self.shop = shop

    def next_step(self, request: Json) -> Any:
        """Like a real model, it uses a worktree's paths once it has been told of the move."""
        moves = _MOVE.findall(json.dumps(request["messages"], ensure_ascii=False))
        shop = Path(moves[-1]) if moves else self.shop
        scripts = _scripts(shop) | receipt.scripts(shop) | blog.scripts(self.shop.with_name("blog"))
        scripts |= recipes.SCRIPTS | units.scripts(self.shop.with_name("units"))
        return step_for(request, scripts, lambda prompt: _improvise(shop, prompt))


def _scripts(shop: Path) -> dict[str, list[Any]]:

    def read(name: str) -> Any:
        return tool("Read", file_path=str(shop / name))

    def edit(name: str, old: str, new: str) -> Any:
        return tool("Edit", file_path=str(shop / name), old_string=old, new_string=new)

    def write(name: str, content: str) -> Any:
        return tool("Write", file_path=str(shop / name), content=content)

    rounded = "tax = round(amount * TAX_RATE, 2)\n    return round(amount + tax, 2)"
    codes = "then tax.\n\n| code | off |\n|---|---|\n| WELCOME | 10% |\n| VIP | 25% |\n"
    return {
        FIND: [
            [{"thinking": "A failing test would narrow this down quickest."}, _RUN_TESTS],
            ["`test_discount` is 10.00 short. I'll read the code.", read("pricing.py")],
            _ANALYSIS,
        ],
        PATCH: [
            read("pricing.py"),
            edit("pricing.py", "amount + tax - discount", "amount + tax"),
            _RUN_TESTS,
            "One line changed, and both tests pass.",
        ],
        TEST: [
            read("test_pricing.py"),
            edit("test_pricing.py", "    def test_tax(self):", _VIP_TEST),
            _RUN_TESTS,
            "Added `test_vip`. All three pass.",
        ],
        REFACTOR: [
            read("pricing.py"),
            ["Each rule gets its own function.", write("pricing.py", _REFACTORED)],
            _RUN_TESTS,
            "`total()` is now three steps, and rounds to cents. Both tests pass.",
        ],
        DOCUMENT: [
            read("README.md"),
            edit("README.md", "then tax.\n", codes),
            tool("Bash", command="mkdir -p docs && echo '- List the codes' >> docs/changes.md"),
            "The README lists both codes, and `docs/changes.md` notes that.",
        ],
        ATTEMPTS[0]: [
            read("pricing.py"),
            edit("pricing.py", "    amount -= discount\n", ""),
            "The discount now comes off once, at the end.",
        ],
        ATTEMPTS[1]: [
            read("pricing.py"),
            edit("pricing.py", "amount + tax - discount", "amount + tax"),
            "The discount now comes off once, so tax is paid on the lower price.",
        ],
        ATTEMPTS[2]: [
            read("pricing.py"),
            edit(
                "pricing.py", "tax = amount * TAX_RATE\n    return amount + tax - discount", rounded
            ),
            "The discount comes off once, and the total is rounded to cents.",
        ],
        LOG: [
            read("pricing.py"),
            edit("pricing.py", "TAX_RATE = 0.20", "import logging\n\nTAX_RATE = 0.20"),
            edit("pricing.py", "in items)", f"in items)\n    {_LOGGED}"),
            "`total()` now logs each basket, at the level `debug`.",
        ],
        MIGRATE: [
            read("test_pricing.py"),
            write("pytest.ini", "[pytest]\naddopts = -q\n"),
            _RUN_TESTS,
        ],
        "Continue from where you stopped": [_RUN_TESTS, "pytest runs these tests as they are."],
        "Write a summary of": ["`total()` in pricing.py took the discount off twice."],
    }


def _improvise(shop: Path, prompt: str) -> list[Any]:
    """Returns a script for an unknown prompt: a small real change, to have one to undo."""
    words = "".join(c if c.isalnum() else " " for c in prompt.lower()).split()
    name = f"notes/{'-'.join(words[:4])[:40] or 'note'}.md"
    return [
        [
            "I am a **scripted** model, so I cannot really do that. I'll write it down instead.",
            tool("Write", file_path=str(shop / name), content=f"# To do\n\n{prompt}\n"),
        ],
        _RUN_TESTS,
        f"That was a real turn through the real CLI. If you allowed `{name}`, undo removes it.",
    ]
