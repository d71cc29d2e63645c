"""Reading a review: its layout, moving through it, and its views."""

import pytest

from tests.support.driver import running
from tests.support.recorded import recorded

BASE = "".join(f"line {n}\n" for n in range(1, 41))
PROMPT = "Number the lines in words, " + "and mind the spelling, " * 3 + "to the very end"


@pytest.fixture
def work(lab):
    """Three hunks in `a`, and one in `b`."""
    lab.put("a", BASE)
    lab.put("b", BASE)
    lab.commit()
    edits = "sed -i '2s/.*/two/; 12s/.*/twelve/; 22s/.*/TWENTY-two/' a; sed -i '9s/.*/nine two/' b"
    recorded(lab, edits, prompt=PROMPT)


async def test_the_diff_has_the_room_and_a_heading_has_the_width(lab, work):
    async with running((80, 24)) as app:
        await app.press("A", see="0 of 4 kept")
        await app.press("c", see="Comment on")
        await app.press(*"why", "enter", see="✎ why")
        screen = app.app.screen
        assert screen.diff.size.height >= 17
        await app.press("tab")
        await app.until(lambda: screen.files.size.height >= 6)
        await app.pilot.resize_terminal(220, 40)
        await app.see("to the very end”")
