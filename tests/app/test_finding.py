"""Searching every project, and finding within a branch."""

from tests.support.driver import running


async def test_search_looks_in_tool_output_when_asked_and_lands_on_the_match(shop):
    async with running() as app:
        await app.press("/", *"prompt", see="3 hits")
        await app.press("ctrl+u", *"hidden", see="0 hits")
        await app.press("ctrl+t", see="1 hit")
        await app.press("enter", see="│ hidden output")
        assert (app.branch.id, app.browser.context.turn_number) == (shop.id, 2)


async def test_find_steps_through_the_turns(shop):
    async with running(start_at=shop.id) as app:
        await app.press("ctrl+f", *"prompt", "enter")
        await app.settle()
        await app.press("n", see="❯ First prompt")
        await app.see("match 1 of 1 in this turn")
        await app.press("N", see="❯ Second prompt")


async def test_a_find_that_misses_can_be_corrected(shop):
    async with running(start_at=shop.id) as app:
        await app.press("ctrl+f", *"prx", "enter", see="No match in this branch")
        await app.press("end", "backspace", "enter", see="match 1 of 3")
        await app.press("n", see="match 2 of 3")
        await app.press("escape")
        await app.until(lambda: "in this turn" not in app.screen)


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
