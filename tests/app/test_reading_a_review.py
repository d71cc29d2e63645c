"""Reading a review: its layout, moving through it, and its views."""

import asyncio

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


def shows_the_cursor(screen):
    diff = screen.diff
    y = diff.content_region.y + diff.cursor - diff.scroll_offset.y
    return screen.get_widget_at(60, y)[0] is diff


async def test_the_diff_has_the_room_and_a_heading_has_the_width(lab, work):
    async with running((80, 24), toasts=True) as app:
        await app.press("A", see="0 of 4 kept")
        await app.press("c", see="Comment on")
        await app.press(*"why", "enter", see="✎ why")
        screen = app.app.screen
        assert screen.diff.size.height >= 17
        screen.warn("A long story. " * 60)
        await app.until(lambda: "A long story" in app.screen)
        for row in (0, 7, 8, 12, 99):
            screen.diff.move_to(row)
            await app.until(lambda: shows_the_cursor(screen))
        await app.press("tab")
        await app.until(lambda: screen.files.size.height >= 6)
        await app.pilot.resize_terminal(220, 40)
        await app.see("to the very end”")


async def test_it_opens_on_the_first_unread_hunk_stops_at_the_end_and_finds(lab, work):
    first = (await asyncio.to_thread(lab.cli, "review"))["files"][0]["hunks"][0]["id"]
    await asyncio.to_thread(lab.cli, "review", "--keep", first)
    async with running((80, 24)) as app:
        await app.press("A", see="1 of 4 kept")
        screen = app.app.screen
        await app.until(lambda: screen.diff.line_at_cursor == 12)
        await app.press("J", "space", see="the end. Not kept: 2 hunks in 1 file")
        assert screen.file.path == "b"
        await app.press("p", "plus", see="context 10")
        await app.see("line 17")

        await app.press("slash", *"two", "enter", see="“two”: 3 lines in 2 files")
        stops = []
        for key in "nnN":
            stops.append((screen.file.path, screen.diff.line_at_cursor))
            await app.press(key)
        assert (stops, screen.file.path) == ([("a", 22), ("b", 9), ("a", 2)], "b")


async def test_keys_wait_for_a_rejection_but_not_beyond_the_end(lab, work):
    async with running() as app:
        await app.press("A", see="0 of 4 kept")
        app.type_ahead("x", "space", "c", *"why", "enter", "x", "x", "x")
        await app.see("1 of 1 kept", "1 key that you typed ahead did nothing")
        assert len(app.app.screen.threads) == 1 and "why" in app.screen
    assert (lab.text("a"), lab.text("b")) == (BASE.replace("line 12", "twelve"), BASE)


async def test_keys_that_wait_do_not_answer_the_rejections_question(lab, work):
    lab.put("a", mine := lab.text("a").replace("line 1\n", "mine\n"))
    async with running() as app:
        await app.press("A", see="0 of 4 kept")
        app.type_ahead("x", "enter", "x")
        await app.see("may be your own", "2 keys that you typed ahead did nothing")
        await app.press("escape", see="0 of 4 kept")
        await app.settle(but="action")
    assert lab.text("a") == mine


async def test_white_space_is_hidden_only_with_notice_and_my_lines_stay_out(lab):
    lab.put("a", BASE)
    lab.commit()
    edits = r"sed -i '2s/^/  /; 12s/^/  /; 13s/.*/new/; 30a one\ntwo\nthree' a"
    await asyncio.to_thread(recorded, lab, edits)
    lab.put("a", lab.text("a").replace("one\n", "one\nmine\n"))
    async with running((80, 24)) as app:
        await app.press("A", see="0 of 3 kept")
        await app.press("W", see="white space ignored, 1 hunk hidden")
        await app.see("hides white space in 1 line")
        await app.press("g", "space", see="includes the hidden white space of 1 line")
        await app.press("y", see="This view hides 1 unread hunk")

        await app.press("slash", *"new", "enter", see="1 line in 1 file")
        await app.press("v", "x", see="Rejected lines")
        await app.settle(but="action")
        file = app.app.screen.file
        kept = file.store.get(file.state_with(file.kept).blob).decode()
    expected = BASE.replace("line 12\nline 13\n", "  line 12\n")
    assert kept == expected.replace("line 30\n", "line 30\none\ntwo\nthree\n")
