"""A turn of the demo with three hunks, one of them not asked for, and a shell change."""

from pathlib import Path
from typing import Any

from turnback.engine.demo.model import tool

PROMPT = "Show the code on the receipt"
FILES = {
    "receipt.py": '''"""A basket, as the customer sees it."""

from pricing import total

WIDTH = 28


def money(amount):
    return f"{amount:,.2f} EUR"


def row(label, value):
    return label + value.rjust(WIDTH - len(label))


def receipt(items, code=None):
    rows = [row(f"{n} x", money(price)) for price, n in items]
    rows.append("-" * WIDTH)
    rows.append(row("Total", money(total(items, code))))
    return "\\n".join(rows)


if __name__ == "__main__":
    print(receipt([(50, 2)]))
''',
}

_RULE = '    rows.append("-" * WIDTH)\n'
_CODE_ROW = '    if code:\n        rows.append(row("Code", code))\n'


def scripts(shop: Path) -> dict[str, list[Any]]:
    receipt = str(shop / "receipt.py")

    def edit(old: str, new: str) -> Any:
        return tool("Edit", file_path=receipt, old_string=old, new_string=new)

    return {
        PROMPT: [
            tool("Read", file_path=receipt),
            edit(_RULE, _CODE_ROW + _RULE),
            edit("[(50, 2)]", '[(50, 2)], "VIP"'),
            edit('f"{amount:,.2f} EUR"', 'f"${amount:,.0f}"'),
            tool("Bash", command="mkdir -p docs && python3 receipt.py > docs/sample.txt"),
            "The receipt names the code, and `docs/sample.txt` has a sample. I also made prices "
            "whole dollars.\n\nYou did not ask for that. To undo just that hunk, press `d`, "
            "go to `receipt.py`, and press `enter` and `x`.",
        ]
    }
