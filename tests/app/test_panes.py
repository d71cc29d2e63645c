"""Moving around the main screen."""

import re
import shutil

import pytest

from tests.storage.test_reading import REAL
from tests.support.driver import running


async def test_it_opens_on_this_directorys_latest_session_and_the_panes_follow(shop):
    async with running() as app:
        await app.see("└─● Fork prompt", "@1", "fork reply")
        await app.press("k", see="make all")
        await app.see("↳1")
        await app.press("K", see="A bold <tag> reply")


async def test_the_lists_share_a_column_and_the_one_in_focus_grows(edited):
    async with running((80, 24)) as app:
        panes = app.browser.panes
        lists = [panes.sessions, panes.turns, panes.changes]
        for pane in lists:
            others = [other for other in lists if other is not pane]
            await app.until(
                lambda p=pane, o=others: p.size.height > 1.5 * max(x.size.height for x in o)
            )
            assert pane.has_focus
            wide = panes.diff if pane is panes.changes else panes.transcript
            assert {other.region.right for other in lists} == {wide.region.x}
            if pane is panes.changes:
                await app.settle()
            await app.press("tab")
        assert panes.diff.has_focus
        await app.press("tab")
        assert panes.transcript.has_focus


async def test_changes_lists_the_selected_turns_files(edited):
    async with running() as app:
        await app.press("d", see="Changes · turn 2")
        await app.until(lambda: re.search(r"┃ M b.txt +(≈ )?\+1 -1 ┃.*\n┃ . c.txt", app.screen))
        await app.press("K", see="┃ M a.txt")
        assert "b.txt" not in app.screen
        await app.press("escape", "g", see="Timeline")
        await app.see("M b.txt")
        assert "M a.txt" not in app.screen


async def test_a_long_path_in_changes_keeps_its_name(lab, world):
    s = world.session()
    s.user("Go")
    s.tool("Write", file_path=str(lab.project / ("深/" * 30 + "[b]end.py")), content="x")
    s.save()
    async with running((80, 24)) as app:
        await app.see("│ M …", "深/[b]end.py ", " ≈ +1 ")


async def test_new_sessions_and_turns_appear_without_moving_the_cursor(world, shop):
    async with running(start_at=shop.id) as app:
        await app.press("K", see="Turn 1 of 2")
        shop.turn("Third prompt").save()
        world.session().turn("Brand new").save()
        await app.see("Third prompt", "Brand new")
        assert (app.branch.id, app.browser.context.turn_number) == (shop.id, 1)


async def test_an_empty_folder_offers_the_demo_and_fills_live(world):
    async with running() as app:
        await app.press("u", see="There are no sessions yet")
        world.session().turn("At last").save()
        await app.see("❯ At last")
    shutil.rmtree(world.claude)
    async with running() as app:
        await app.pilot.press("enter")
    assert app.app.return_value == "demo"


async def test_an_empty_list_of_stopped_runs_says_so_and_escape_leaves_it(shop):
    async with running(start_at=shop.id) as app:
        await app.do("stopped")
        await app.press("u", see="esc shows every session again")
        await app.press("escape", see="Fork prompt")
        assert app.branch.id == shop.id


async def test_looking_for_stopped_runs_keeps_the_place(shop):
    async with running(start_at=shop.id) as app:
        await app.do("stopped", see="No run has stopped early")
        await app.do("stopped", see="❯ Second prompt")


async def test_panes_collapse_zoom_and_take_the_mouse(shop):
    async with running((80, 24)) as app:
        await app.press("full_stop", see="Newest elsewhere")
        await app.pilot.click(app.browser.panes.sessions, offset=(8, 2))
        await app.see("❯ Newest elsewhere")
        await app.pilot.click(app.browser.key_bar, offset=(76, 0))
        await app.see("Type what you want")
        await app.press("escape", "z")
        await app.until(lambda: "Turns" not in app.screen)
        await app.press("z", "h", see="❯ Newest elsewhere")
        assert "Sessions" not in app.screen


async def test_markup_and_escapes_stay_text_everywhere(world):
    text = "[bold]x[/oops] [@click=app.quit]y \x1b[2J"
    s = world.session(f"/x/{text}").turn(text, text).save()
    s.offline_fork().turn(text).save()
    async with running() as app:
        shown = {
            "r": "Resume “#2 [bold]x",
            "w": "Rewind to",
            "equals_sign c": "Ranking",
            "m y": "Copy",
        }
        for pressed, text in shown.items():
            await app.press(*pressed.split(), see=text)
            await app.see("[bold]x[/oops]")
            assert "\x1b" not in app.screen
            await app.press("escape")
            await app.settle()


@pytest.mark.skipif(not REAL.is_dir(), reason="the public transcripts are not beside the checkout")
async def test_every_real_session_opens_on_screen(lab):
    shutil.copytree(REAL, lab.folders.claude, copy_function=shutil.copyfile)
    async with running() as app:
        await app.until(lambda: len(app.browser.catalog.branches) > 20)
        for branch in list(app.browser.catalog.branches.values()):
            await app.browser.context.go_to(branch.id)
            await app.until(
                lambda b=branch: (
                    getattr(app.browser.panes.transcript.page, "key", None) == (b.id, b.turns)
                )
            )
            await app.see("❯")


async def test_a_turn_shows_one_caveat_and_the_rest_a_key_away(lab, world):
    s = world.session()
    s.user("Go")
    s.tool("Write", file_path=str(lab.project / "a"), content="x")
    s.tool("Bash", command="make")
    s.save()
    async with running() as app:
        await app.see("! Shell changes may be missing")
        assert "Known only" not in app.screen
        await app.press("i", see="• Known only from the transcript")
