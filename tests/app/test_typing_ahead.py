"""Keys that arrive together, as over a slow link, act in the order that they were typed."""

import pytest

from tests.support.driver import running


@pytest.mark.parametrize("opener", ["r", "question_mark", "slash", "backslash", "ctrl+f"])
async def test_a_correction_acts_where_it_was_typed(shop, opener):
    async with running() as app:
        app.type_ahead(opener, *"abx", "backspace", "d", "left", "c")
        await app.see("abcd")


async def test_a_key_after_enter_is_not_typed_into_the_field(shop):
    async with running(start_at=shop.id) as app:
        app.type_ahead("backslash", *"shop", "enter")
        app.type_ahead("question_mark", *"rename", "enter", *"Other", "enter")
        await app.see("“shop”", "Other")
        await app.until(lambda: app.branch.title == "Other")


async def test_a_name_typed_right_after_its_key_is_whole(shop):
    async with running(start_at=shop.id) as app:
        app.type_ahead("m", "r", *"New name", "enter")
        await app.see("● New name")
        await app.settle()
        app.type_ahead("m", "t", *"keep", "enter")
        await app.see("#keep")


async def test_a_key_after_leaving_the_composer_is_not_text(shop):
    async with running(start_at=shop.id) as app:
        app.type_ahead("r", *"draft", "tab", "i")
        await app.see("Started by")
        await app.press("escape", "r", see="draft")
        assert app.draft == "draft"


async def test_a_refusal_shows_once_however_often_its_key_comes(shop):
    async with running(start_at=shop.id) as app:
        app.type_ahead("p", "p", "p")
        await app.until(lambda: app.told)
        await app.settle()
        assert len(app.told.splitlines()) == 1
