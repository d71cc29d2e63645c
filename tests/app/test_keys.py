"""The key bar, the palette, and what the config changes."""

from pathlib import Path

from tests.support.driver import running
from turnback.tui import keys
from turnback.tui.browser.keyboard import load_action
from turnback.tui.screens.help import keys_page


async def test_every_key_names_an_action_that_exists():
    for key in keys.BY_ID.values():
        if key.does not in ("", keys.VIEW):
            assert callable(await load_action(key))


async def test_a_config_that_uses_d_keeps_it(lab, shop):
    lab.configure('[keys]\nrename = "d"')
    async with running() as app:
        assert "config" not in app.told
        assert "d changes" not in app.screen
        await app.press("d", see="Name this session")


async def test_moving_an_action_leaves_the_one_that_shared_its_key(lab, shop):
    lab.configure('[keys]\ndemo = "x"')
    async with running() as app:
        await app.press("d", see="┢━ Changes")


async def test_a_config_may_use_an_actions_other_name(lab, shop):
    lab.configure('[keys]\nboard = "Y"\ncheck_all = "e"\ncheck = "E"\nadopt_side = "A"')
    async with running(start_at=shop.id) as app:
        assert "config" not in app.told
        await app.press("Y", see="A adopt")
        for key in "eE":
            await app.press(key, see="Command to rank")
            await app.press("escape", see="A adopt")


async def test_a_key_that_cannot_act_says_why_and_is_not_in_the_bar(shop):
    async with running(start_at=shop.id) as app:
        assert "c compare" not in app.screen
        await app.press("c", see="Mark another branch")
        await app.more("Put this archived", see="nothing to put back")
        await app.press("j", see="c compare")
        await app.settle()
        await app.press("c", see="Ranking")
        await app.press("?", see="one of the two sides")
        await app.press("escape", "escape")
        await app.press("g", "r", see="Choose a session first")


async def test_keys_and_theme_come_from_the_config_and_mistakes_are_named(lab, shop):
    lab.configure(
        'theme = "turnback-light"\n[keys]\n'
        'help = "x"\nrename = "ctrl+r"\nfly = "f"\nundo = "banana"\nfork = "ctl+f"\nsearch = "r"'
    )
    async with running() as app:
        await app.see("keys.fly", "keys.undo", "keys.fork", "x help", "u undo", "f fork")
        await app.see("keys.search in the config uses r, and so does resume", "/ search")
        assert app.app.theme == "turnback-light"
        await app.press("x", see="Keys and symbols")
        await app.press("escape", "ctrl+r", see="Name this session")


async def test_a_chosen_theme_is_kept_and_the_rest_of_the_config_stays_as_saved(lab, shop):
    saved = "\ufeff# mine\r\ntheme = '{}'  # was dark\r\n[run]\r\nmodel = 'x'\r\n"
    lab.configure(saved.format("nord"))
    async with running() as app:
        await app.press("ctrl+p", *"theme", see="Change the theme")
        await app.settle()
        await app.press("enter", see="Search for themes")
        await app.press(*"turnback-light")
        await app.settle()
        await app.press("enter")
        await app.until(lambda: app.app.theme == "turnback-light")
        await app.settle()
    kept = saved.replace("'{}'", '"turnback-light"')
    assert (lab.folders.config / "config.toml").read_bytes() == kept.encode()


async def test_ctrl_c_backs_out_keeping_a_draft_and_then_quits(shop):
    async with running() as app:
        await app.press("r", *"draft", see="draft")
        await app.press("ctrl+c", see="r resume")
        await app.press("r", see="draft")
        await app.press("escape", see="r resume")
        await app.pilot.press("ctrl+c")
    assert app.app.return_code == 0


async def test_the_palette_runs_actions(shop):
    async with running() as app:
        await app.press("ctrl+p", *"Tag this", see="Tag this session")
        await app.settle()
        await app.press("enter", see="empty clears the tag")
        await app.send("keep", see="#keep")


def test_the_keys_page_is_current():
    assert (Path(__file__).parents[2] / "docs" / "keys.md").read_text() == keys_page(), (
        "run `make docs`"
    )
