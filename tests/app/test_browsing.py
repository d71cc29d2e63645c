"""Looking around in the app."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.storage.test_reading import REAL
from tests.support.driver import running
from turnback.tui.screens.help import keys_page


@pytest.fixture
def shop(world):
    s = world.session().turn("First prompt", "A **bold** <tag> reply")
    first = s.tip
    s.user("Second prompt")
    s.reply({"type": "thinking", "thinking": "private thought"})
    s.tool("Bash", "hidden output", command="make all")
    s.reply("```python\nprint('code')\n```")
    s.save()
    s.offline_fork(first).turn("Fork prompt", "fork reply").save()
    world.session("/elsewhere/site").turn("Newest elsewhere").save()
    return s


async def test_it_opens_on_this_directorys_latest_session_and_the_panes_follow(shop):
    async with running() as app:
        await app.see("└─● Fork prompt", "@1", "fork reply")
        await app.press("k", see="make all")
        await app.see("↳1")
        await app.press("K", see="A bold <tag> reply")
        await app.press("h", "G", "j", see="make all")
        assert "hidden output" not in app.screen
        assert "private thought" not in app.screen
        await app.press("j", "j", "enter", see="private thought")
        await app.press("j", "j", "enter", see="hidden output")


async def test_new_sessions_and_turns_appear_without_moving_the_cursor(world, shop):
    async with running(start_at=shop.id) as app:
        shop.turn("Third prompt").save()
        world.session().turn("Brand new").save()
        await app.see("Third prompt", "Brand new")
        assert (app.branch.id, app.browser.context.turn_number) == (shop.id, 2)


async def test_an_empty_folder_offers_the_demo_and_fills_live(world):
    async with running() as app:
        await app.press("u", see="There are no sessions yet")
        world.session().turn("At last").save()
        await app.see("❯ At last")
    shutil.rmtree(world.claude)
    async with running() as app:
        await app.pilot.press("d")
    assert app.app.return_value == "demo"


async def test_a_subagent_opens_in_place(world):
    s = world.session()
    s.user("Delegate")
    call = s.call("Task", prompt="Look around", description="Look")
    s.records += [
        r | {"isSidechain": True} for r in world.session().turn("Look around", "Found it").records
    ]
    s.result(call)
    s.save()
    async with running() as app:
        await app.press("h", "]", "enter", see="│ Found it")
        await app.press("enter", "/", "ctrl+t", *"found it", see="1 hit")
        await app.press("enter", see="│ Found it")


async def test_search_lands_on_the_match_and_find_steps_through_them(shop):
    async with running() as app:
        await app.press("/", *"prompt", see="3 hits")
        await app.press(*["backspace"] * 6, *"hidden", see="0 hits")
        await app.press("ctrl+t", see="1 hit")
        await app.press("enter", see="│ hidden output")
        assert (app.branch.id, app.browser.context.turn_number) == (shop.id, 2)
        await app.press("ctrl+f", *"prompt", "enter")
        await app.settle()
        await app.press("n", see="❯ First prompt")
        await app.see("match 1 of 1 in this turn")
        await app.press("N", see="❯ Second prompt")
        await app.press("ctrl+f", *"prx", "enter", see="No match in this branch")
        await app.press("end", "backspace", "enter", see="match 1 of 3")
        await app.press("n", see="match 2 of 3")
        await app.press("escape")
        await app.until(lambda: "in this turn" not in app.screen)


async def test_search_opens_again_on_the_hit_that_was_chosen(world):
    s = world.session()
    for number in range(60):
        s.turn(f"Needle {number}")
    s.save()
    async with running() as app:
        await app.press("/", *"needle", see="40 hits")
        for _ in range(5):
            await app.press("pagedown")
            await app.settle()
        await app.press("enter", see="❯ Needle 11")
        await app.press("/", see="60 hits")
        await app.press("down", "enter", see="❯ Needle 10")


async def test_the_line_being_read_stays_in_view_when_the_pane_narrows(world):
    s = world.session()
    s.user("Go")
    s.reply("long " * 2000)
    s.tool("Bash", "ok", command="make " + "all " * 30)
    s.reply("\n\n".join(["the needle", *["short"] * 200]))
    s.save()
    async with running((80, 24)) as app:
        await app.press("/", *"needle", "enter", see="match 1 of 1")
        await app.press("escape", "escape", see="Sessions")
        await app.settle()
        assert "the needle" in app.screen


async def test_an_empty_list_of_stopped_runs_says_so_and_escape_leaves_it(shop):
    async with running(start_at=shop.id) as app:
        await app.press("s", "u", see="s shows every session again")
        await app.press("escape", see="Fork prompt")
        assert app.branch.id == shop.id


async def test_a_long_line_of_wide_characters_in_an_edit_is_shown_whole(lab, world):
    s = world.session()
    s.user("Translate")
    s.tool("Write", file_path=str(lab.project / "zh.txt"), content="字" * 70 + "终")
    s.save()
    async with running((80, 24)) as app:
        await app.see("终")
        assert app.screen.count("字") == 70


async def test_markup_and_escapes_stay_text_everywhere(world):
    text = "[bold]x[/oops] [@click=app.quit]y \x1b[2J"
    s = world.session(f"/x/{text}").turn(text, text).save()
    s.offline_fork().turn(text).save()
    async with running() as app:
        for key in ("r", "w", "c", "y"):
            await app.press(
                key,
                see="Copy"
                if key == "y"
                else {"r": "Resume “[bold]x", "w": "Rewind to", "c": "Figures"}[key],
            )
            await app.see("[bold]x[/oops]")
            assert "\x1b" not in app.screen
            await app.press("escape")
            await app.settle()


async def test_a_key_that_cannot_act_says_why_and_is_not_in_the_bar(shop):
    async with running(start_at=shop.id) as app:
        assert "c compare" not in app.screen
        await app.press("c", see="Mark another branch")
        await app.more("Put this archived", see="nothing to put back")
        await app.press("j", see="c compare")
        await app.settle()
        await app.press("c", see="Figures")
        await app.press("?", see="Adopt one side")
        await app.press("escape", "escape")
        await app.press("g", "r", see="Choose a session first")


async def test_panes_collapse_zoom_and_take_the_mouse(shop):
    async with running((80, 24)) as app:
        await app.pilot.click(app.browser.panes.sessions, offset=(8, 2))
        await app.see("❯ Newest elsewhere")
        await app.pilot.click(app.browser.key_bar, offset=(76, 0))
        await app.see("Keys and symbols")
        await app.press("escape", "z")
        await app.until(lambda: "Turns" not in app.screen)
        await app.press("z", "h", see="❯ Newest elsewhere")
        assert "Sessions" not in app.screen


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


async def test_ctrl_c_backs_out_keeping_a_draft_and_then_quits(shop):
    async with running() as app:
        await app.press("r", *"draft", see="draft")
        await app.press("ctrl+c", see="r resume")
        await app.press("r", see="draft")
        await app.press("escape", see="r resume")
        await app.pilot.press("ctrl+c")
    assert app.app.return_code == 0


async def test_looking_for_stopped_runs_keeps_the_place(shop):
    async with running(start_at=shop.id) as app:
        await app.press("s", see="No run has stopped early")
        await app.press("s", see="❯ Second prompt")


async def test_the_palette_runs_actions(shop):
    async with running() as app:
        await app.press("ctrl+p", *"Tag this", see="Tag this session")
        await app.settle()
        await app.press("enter", see="empty clears the tag")
        await app.send("keep", see="#keep")


async def test_copying(lab, shop):
    async with running(start_at=shop.id) as app:
        for key, copied in (
            ("5", "print('code')\n"),
            ("4", f"cd -- {lab.project} && claude --resume {shop.id}"),
        ):
            await app.press("y", see="Code block 1")
            await app.press(key)
            await app.settle()
            assert app.app.clipboard == copied
        await app.see("If nothing pastes")
        program(lab, "wl-copy", f"cat > {lab.root}/copied")
        os.environ["WAYLAND_DISPLAY"] = "none"
        await app.press("y", see="The id")
        await app.press("3", see="Copied.")
        assert (lab.root / "copied").read_text() == shop.id


def program(lab, name, body):
    path = lab.root / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    os.environ["PATH"] = f"{path.parent}:{lab.path}"


async def test_the_terminal_goes_to_claude_and_to_the_editor_and_comes_back(lab, world, shop):
    size = len(shop.data())
    shop.user("Typed in claude")
    shop.tool("Write", file_path=str(lab.put("-a b", "")), content="x")
    (lab.root / "appended").write_bytes(shop.data()[size:])
    program(
        lab, "claude", f'echo "$PWD $*" > {lab.root}/called; cat {lab.root}/appended >> {shop.path}'
    )
    program(lab, "edit", 'printf edited >> "$2"')
    os.environ["EDITOR"] = "edit --wait"
    os.chdir(lab.root)
    async with running(start_at=shop.id) as app:
        await app.press("R", see="❯ Typed in claude")
        assert (lab.root / "called").read_text() == f"{lab.project} --resume {shop.id}\n"
        await app.settle()
        await app.press("o")
        await app.settle()
        assert lab.text("-a b") == "edited"
        await app.press("n", *"un", "ctrl+g", see="unedited")


async def test_claude_gets_the_guard_for_a_worktree_fork(lab, shop):
    program(lab, "claude", f'printf %s "$4" > {lab.root}/settings; pwd > {lab.root}/cwd')
    async with running(start_at=shop.id) as app:
        await app.press("F", "enter", see="only partly known")
        await app.press("1", see="⎇")
        await app.settle()
        await app.press("R")
        await app.settle()
        assert (lab.root / "cwd").read_text().strip() == app.branch.cwd != str(lab.project)
        assert "turnback.engine.guard" in str(
            json.loads((lab.root / "settings").read_text())["hooks"]["PreToolUse"]
        )
        await app.more("Remove this fork's worktree", see="Remove this worktree?")
        await app.press("1", see="Removed the worktree")
        await app.more("Remove this fork's worktree", see="Restored")


async def test_keeping_is_reachable_in_the_app(lab, shop):
    os.utime(shop.path, (0, 0))
    async with running(start_at=shop.id, offer_hooks=True) as app:
        await app.see("press m then H", "†0d")
        await app.more("Record turns", see="Install the hooks")
        await app.press("1", see="Installed.")
        await app.more("Rename", see="Name this session")
        await app.send("Better", see="● Better")
        await app.more("Hand off", see="Open tasks")
        await app.press("1", see="Saved in")
        await app.more("Export", see="A bundle")
        await app.press("5", see="not masked: it holds")
        await app.send("one.zip", see="Wrote")
        await app.more("Archive this", see="Archived 1 session")
        await app.see("□")
        shop.path.unlink()
        await app.see("▣")
        await app.more("Put this archived", see="Claude has “Better” again")
        await app.more("Delete", see="holds a copy")
        await app.press("2", see="Deleted.")
        assert not shop.path.exists()
        await app.more("Import", see="The bundle's path")
        await app.send("one.zip", see="Where its project is")
        await app.press("enter", see="● Better")
    async with running(offer_hooks=True) as app:
        await app.settle()
        assert "m then H" not in app.told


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


def test_the_keys_page_is_current():
    assert (Path(__file__).parents[2] / "docs" / "keys.md").read_text() == keys_page(), (
        "run `make docs`"
    )
