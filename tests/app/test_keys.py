"""The key bar, the palette, and what the config changes."""

from pathlib import Path

from textual import events

from tests.support.driver import running
from turnback.tui import keys
from turnback.tui.commands.reference import pages
from turnback.tui.screens.note_editor import NoteEditor


def test_no_two_actions_of_the_review_share_a_key():
    together = (*keys.REVIEW, *keys.COMMITS, *keys.FILES, *keys.CLOSE)
    pressed = [name for key in together for name in key.keys.split(",") if name]
    assert sorted(pressed) == sorted(set(pressed))


async def test_a_config_that_uses_d_keeps_it(lab, shop):
    lab.configure('[keys]\nrename = "d"')
    async with running() as app:
        assert "config" not in app.told
        assert "d changes" not in app.screen
        await app.press("d", see="Name this session")


async def test_moving_an_action_leaves_the_one_that_shared_its_key(lab, shop):
    lab.configure('[keys]\nnext_match = "x"')
    async with running() as app:
        await app.press("n", see="New session")


async def test_a_dialogs_border_stays_true_when_keys_are_moved(lab, shop):
    lab.configure('[keys]\nclose = "ctrl+x"\nchoose = "ctrl+y"\nsend = "ctrl+s"')
    async with running(start_at=shop.id) as app:
        for opener, hint in (("?", "esc closes"), ("i", "esc closes"), ("m", "esc cancels")):
            await app.press(opener, see=hint)
            await app.press("escape")
            assert app.app.screen is app.browser
        await app.press("m", "enter", see="Name this session")
        await app.press("ctrl+c")
        assert app.app.screen is app.browser
        await app.app.push_screen(NoteEditor("", "A note"))
        await app.see("ctrl+s ok")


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
        assert "= compare" not in app.screen
        await app.press("equals_sign", "c", see="Mark another")
        await app.more("Put this archived", see="nothing to put back")
        await app.press("j", see="= compare")
        await app.settle()
        await app.press("equals_sign", "enter", see="Ranking")
        await app.press("x", see="That works on the Ranking tab")
        await app.press("?", see="one of the two sides")
        await app.press("escape", "escape")


async def test_keys_and_theme_come_from_the_config_and_mistakes_are_named(lab, shop):
    lab.configure(
        'theme = "turnback-light"\n[keys]\n'
        'help = "x"\nrename = "ctrl+r"\nfly = "f"\nundo = "banana"\nfork = "ctl+f"\n'
        'search = "r"\ntag = "ctrl+r"'
    )
    async with running() as app:
        await app.see("keys.fly", "keys.undo", "keys.fork", "x keys", "u undo", "f fork")
        await app.see("keys.tag in the config uses ctrl+r, and so does rename", "r search")
        assert app.app.theme == "turnback-light"
        await app.press("x", see="Type what you want")
        await app.press("escape", "ctrl+r", see="Name this session")


async def test_a_chosen_theme_is_kept_and_the_rest_of_the_config_stays_as_saved(lab, shop):
    saved = "\ufeff# mine\r\ntheme = '{}'  # was dark\r\n[run]\r\nmodel = 'x'\r\n"
    lab.configure(saved.format("nord"))
    async with running() as app:
        await app.press("ctrl+p", *"theme", see="Change the theme")
        await app.press("enter", see="Search for themes")
        await app.press(*"turnback-light")
        await app.settle()
        await app.press("enter")
        await app.until(lambda: app.app.theme == "turnback-light")
        await app.settle()
    kept = saved.format("turnback-light")
    assert (lab.folders.config / "config.toml").read_bytes() == kept.encode()


async def test_ctrl_c_backs_out_keeping_a_draft_and_then_quits(shop):
    async with running() as app:
        await app.press("r", *"draft", see="draft")
        await app.press("ctrl+c", see="r resume")
        await app.press("r", see="draft")
        await app.press("escape", see="r resume")
        await app.pilot.press("ctrl+c")
    assert app.app.return_code == 0


async def test_the_menu_starts_with_this_panes_keys_and_runs_one(shop):
    async with running(start_at=shop.id) as app:
        await app.press("h", "?", see="Here")
        assert app.screen.index("Next tool call") < app.screen.index("Review and undo")
        await app.press(*"next tool", "enter")
        await app.until(lambda: app.browser.panes.transcript.place)
        await app.press("?", *"put back", "up", "enter", see="nothing to put back")
        await app.press("ctrl+u", *"tag", "enter", see="empty clears the tag")
        await app.send("keep", see="#keep")


async def test_what_is_typed_right_after_a_choice_is_text_and_not_keys(lab, edited):
    async with running() as app:
        for letter in "ffundo":
            app.app.post_message(events.Key(letter, letter))
        await app.see("Fork after turn 2")
        await app.until(lambda: app.draft == "undo")
    assert lab.text("b.txt") == "new\n"


async def test_names_that_lost_their_key_can_be_given_one(lab, shop):
    lab.configure('[keys]\nfork = "f"\nby_time = "l"')
    async with running() as app:
        await app.press("l", see="by time")
        await app.press("tab", see="┢━ Turns")
        await app.press("f", see="Fork after turn")
        assert "config" not in app.told


def test_the_main_screen_has_few_keys():
    assert sum(bool(key.keys) for key in keys.MAIN if key not in keys.MOVE) <= 25


def test_the_generated_pages_are_current(monkeypatch):
    monkeypatch.setattr(keys, "custom", {})
    for name, text in pages().items():
        assert (Path(__file__).parents[2] / "docs/reference" / name).read_text() == text, (
            "make docs"
        )
