"""Reading a whole branch as one scroll."""

import re

import pytest

from tests.support.driver import running
from turnback.engine.sessions.history import History
from turnback.tui.drawing.headings import fitted_title, turn_time


def long_session(world, turns, paragraphs=12):
    s = world.session()
    for n in range(1, turns + 1):
        s.turn(
            f"Ask {n}", "\n\n".join(f"word{n}x{k} " + "and so on " * 9 for k in range(paragraphs))
        )
    return s.save()


def at_cursor(app):
    pane = app.browser.panes.transcript
    return pane.draw(pane.cursor, pane.width).plain, pane.cursor - pane.scroll_offset.y


async def test_paging_shows_every_line_and_the_turn_list_follows(world):
    long_session(world, 4, paragraphs=7)
    async with running((80, 24)) as app:
        await app.press("h", "g", see="Turn 1 of 4")
        seen = set()
        for _ in range(5):
            await app.settle()
            seen |= set(re.findall(r"word\w+", app.screen))
            await app.press("pagedown")
        assert seen == {f"word{n}x{k}" for n in range(1, 5) for k in range(7)}
        assert app.browser.context.turn_number == 4


async def test_only_turns_near_the_view_are_read_and_the_wheel_selects(world):
    long_session(world, 200)
    async with running() as app:
        await app.settle()
        pane = app.browser.panes.transcript
        assert set(pane._sheets.laid) == {200}
        pane.scroll_row_to_top(0)
        await app.see("word1x0")
        await app.settle()
        assert app.browser.context.turn_number == pane.number <= 2
        assert max(pane._sheets.laid) < 20


async def test_the_place_holds_on_a_resize_another_detail_and_an_append(world):
    s = long_session(world, 3)
    async with running((120, 24)) as app:
        await app.press("K", "h", see="Turn 2 of 3")
        await app.press(*"jjjjjj")
        text, row = at_cursor(app)
        assert "word2x1 " in text
        await app.pilot.resize_terminal(50, 24)
        await app.do("detail")
        s.turn("Ask 4").save()
        await app.see("Turn 2 of 4")
        await app.settle()
        assert at_cursor(app)[0].startswith(" word2x1 ")
        assert at_cursor(app)[1] == row


async def test_one_key_goes_through_answers_only_and_everything_unfolded(world):
    s = world.session()
    s.user("# Plan\n" + "".join(f"line **{n}**\n" for n in range(20)))
    s.reply("Let me look")
    s.tool("Bash", "the output", command="make -j9", description="Build it")
    s.reply("All done")
    s.save()
    parts = ("┃ line 0", "┃ line 19", "Let me look", "Bash Build it", "make -j9", "the output")
    async with running((160, 50)) as app:

        async def shown():
            await app.settle()
            await app.see("All done")
            return [part for part in parts if part in app.screen]

        assert await shown() == ["┃ line 0", "Let me look", "Bash Build it"]
        await app.do("detail", see="answers only")
        assert await shown() == ["┃ line 0"]
        await app.do("detail", see="unfolded")
        assert await shown() == list(parts)


async def test_the_facts_and_a_turns_commit_are_on_screen(world):
    s = world.session()
    s.user("Ship it")
    s.tool("Bash", "[main 1234567] x", command="git commit -m x")
    s.reply("Shipped")
    for record in s.records:
        record["gitBranch"] = "release"
    s.save()
    async with running() as app:
        await app.until(lambda: re.search(r"Ship it ·.* release", app.screen))
        await app.see("⊙")
        await app.press("i", see="Git branches   release")


@pytest.mark.parametrize(
    ("later", "form"), [(20, r"\+20s"), (120, r"\d\d:\d\d"), (86400, r"\w{3} [ \d]\d")]
)
def test_a_turns_time_differs_from_the_one_before(later, form):
    start = 1_700_000_040 + 5 * 60
    assert re.fullmatch(form, turn_time(start + later, start))


def test_a_long_title_is_cut_before_its_facts_go():
    assert fitted_title("t" * 50, ["opus", "main"], 36) == "t" * 21 + "… · opus · main"
    assert fitted_title("t" * 50, ["opus", "main"], 30) == "t" * 22 + "… · opus"


async def test_the_cursor_stays_in_view_when_the_pane_shrinks_during_a_scroll(world):
    long_session(world, 1)
    async with running((80, 24)) as app:
        await app.press("h", "G")
        await app.settle()
        pane, screen = app.browser.panes.transcript, app.browser
        pane.styles.height = 8
        pane.parent._clear_arrangement_cache()
        screen._compositor.reflow_visible(screen, screen.size)  # what a scroll does
        assert pane.region.height == screen._compositor.full_map[pane].region.height == 8
        await app.until(lambda: pane.container_size.height == 6)
        await app.settle()
        assert 0 <= at_cursor(app)[1] < 6


async def test_a_move_never_spells_out_the_whole_branch(world, monkeypatch):
    long_session(world, 3)
    spelled = []
    monkeypatch.setattr(History, "__repr__", lambda history: spelled.append(history) or "")
    async with running() as app:
        await app.press("tab", "up", see="Turn 2 of 3")
        await app.settle()
        assert not spelled
