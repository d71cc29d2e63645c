"""The search screen's groups and preview, and the way back to them."""

from tests.support.driver import running


async def test_hits_are_grouped_by_session_and_previewed(world):
    first, second = world.session().turn("Apples"), world.session().turn("Pears")
    first.turn("Needle one", "Reply of one")
    second.turn("Needle two", "Reply of two").save()
    first.turn("Needle three", "Reply of three").save()
    async with running((80, 24)) as app:
        await app.press("/", *"needle", see="3 hits in 2 sessions")
        await app.see("Reply of three")
        order = ["Apples", "3 Needle three", "2 Needle one", "Pears", "2 Needle two"]
        assert sorted(order, key=app.screen.index) == order
        await app.press("down", "down", see="Reply of two")
        await app.press("tab", see="Reply of three")


async def test_escape_from_a_hit_returns_to_it_among_the_hits(world):
    s = world.session()
    for number in range(60):
        s.turn(f"Needle {number}.")
    s.save()
    async with running() as app:
        await app.press("/", *"needle", see="60 hits")
        await app.press(*["pagedown"] * 5, "enter", see="esc hits")
        await app.see("❯ Needle 10.")
        await app.press("escape", see="▸ 11 Needle 10.")
        await app.press("down", "enter", see="esc hits")
        await app.see("❯ Needle 9.")
        await app.press("escape", see="60 hits")
        await app.press("escape", "escape")
        assert app.app.focused is app.browser.panes.sessions


async def test_the_hits_of_a_deep_search_are_kept_too(shop):
    async with running() as app:
        await app.press("/", *"hidden", "ctrl+t", see="1 hit")
        await app.press("enter", see="esc hits")
        await app.press("escape", see="1 hit")
