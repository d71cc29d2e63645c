"""Searching every project, and finding within a branch."""

from tests.support.driver import running


async def test_search_looks_in_tool_output_when_asked_and_lands_on_the_match(shop):
    async with running() as app:
        await app.press("/", *"prompt", see="3 hits")
        await app.press("ctrl+u", *"hidden", see="0 hits")
        await app.press("ctrl+t", see="1 hit")
        await app.press("enter", see="│ hidden output")
        assert (app.branch.id, app.browser.context.turn_number) == (shop.id, 2)


async def test_find_counts_the_whole_branch_and_goes_round_it(shop):
    async with running(start_at=shop.id) as app:
        await app.press("ctrl+f", *"prompt", see="Turn 2 of 2 · match 2 of 2")
        await app.press("enter", "n", see="Turn 1 of 2 · match 1 of 2")
        assert app.browser.context.turn_number == 1
        await app.press("N", see="match 2 of 2")
        await app.press("escape")
        await app.until(lambda: "match" not in app.screen)


async def test_a_find_that_misses_can_be_corrected_and_cancelled(shop):
    async with running(start_at=shop.id) as app:
        await app.press("K", see="Turn 1 of 2")
        await app.press("ctrl+f", *"hiddex", see="No match in this session")
        await app.press("backspace", see="│ hidden output")
        await app.see("Turn 2 of 2 · match 1 of 1")
        await app.press("escape", see="Turn 1 of 2")
        await app.settle()
        assert "hidden output" not in app.screen


async def test_a_hit_opens_on_its_own_line_whatever_the_width(world):
    s = world.session()
    s.user("A long prompt " * 300)
    s.reply("zebra one\n\n" + "filler\n\n" * 40 + "zebra stripes here\n\n" + "filler\n\n" * 40)
    s.save()
    world.session().turn("The newest, which the app opens on").save()
    async with running((80, 24)) as app:
        await app.press("/", *"stripes zebra", see="1 hit")
        await app.press("enter", see="match 2 of 2")
        await app.pilot.resize_terminal(50, 24)
        await app.settle()
        await app.see("zebra stripes here", "match 2 of 2")
        await app.press("/", see="1 hit")


async def test_a_find_does_not_follow_into_another_session(shop):
    async with running(start_at=shop.id) as app:
        await app.press("ctrl+f", *"prompt", "enter", see="match")
        await app.press("tab", "j", see="❯ Fork prompt")
        assert not app.browser.panes.transcript.patterns
