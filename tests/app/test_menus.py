"""Every screen has the menu of its own keys, and every key in `keys.py` does something."""

import os

import pytest

from tests.cli.test_folding import BASE, committing, edit
from tests.support.driver import running
from tests.support.lab import git
from tests.support.recorded import recorded
from turnback.tui import dispatch, keys
from turnback.tui.browser.actions import by_key
from turnback.tui.screens.keyed import KeyedScreen


@pytest.fixture
def work(lab):
    """A session that made a commit on a git branch, and then broke a file without committing."""
    lab.set_git_identity()
    lab.put("a", BASE)
    lab.commit()
    os.chdir(lab.project)
    git(lab.project, "switch", "-qc", "work")
    session = recorded(lab, committing(edit(5, "one"), "One"), prompt="First")
    return recorded(lab, edit(5, "BUG"), on=session, prompt="Second")


class Walk:
    """Opens the menu wherever it is told to, and notes which screens and handlers it met."""

    def __init__(self, app):
        self.app, self.screens, self.handled = app, set(), set()

    def note_handlers(self):
        screen = self.app.app.screen
        self.handled |= {name for name in keys.BY_ID if dispatch.owner_of(screen, name)}

    async def menu_lists(self, *groups, by="?"):
        """Holds that the menu lists these keys, and that all of its rows can run or say why not."""
        app, screen = self.app, self.app.app.screen
        self.screens.add(type(screen))
        self.note_handlers()
        await app.see(f"{by} keys")
        await app.press(by, see="Type what you want")
        rows = {row.key.id: row for row in app.app.screen._all if row.key}
        assert {key.id for group in groups for key in group} <= rows.keys()
        assert [
            n for n, row in rows.items() if row.can_run and not dispatch.owner_of(screen, n)
        ] == []
        await app.press("escape")
        await app.until(lambda: app.app.screen is screen)

    async def choose(self, words, see, by="?"):
        await self.app.press(by, see="Type what you want")
        await self.app.send(words, see=see)


def screens_under(base):
    """The classes of screens that no other class builds on."""
    children = base.__subclasses__()
    return {screen for child in children for screen in screens_under(child)} or {base}


async def test_every_screen_lists_and_runs_its_keys_and_every_key_has_a_handler(work):
    async with running((80, 24)) as app:
        walk = Walk(app)
        await walk.menu_lists(keys.UNDO, keys.READ, keys.MOVE, keys.LISTS)
        await app.press("h", see="] next call")
        await walk.menu_lists(keys.TRANSCRIPT)
        await app.press("d", see="enter hunks")
        await app.press("enter", see="] next hunk")
        await walk.menu_lists(keys.DIFF)

        await walk.choose("blame and versions of this", see="J older")
        await walk.menu_lists(keys.VERSIONS, keys.CLOSE)
        await walk.choose("an older", see="after turn 1")
        await walk.choose("close", see="] next hunk")

        await walk.choose("rewind to before", see="- now")
        await walk.menu_lists(keys.PREVIEW, keys.FILES, keys.CLOSE)
        await walk.choose("close", see="] next hunk")
        await app.settle()

        await walk.choose("bisect", see="Which turn broke it?")
        await app.send("! grep BUG a", see="broke it.")
        await walk.menu_lists(keys.BISECT, keys.FILES, keys.CLOSE)
        await walk.choose("their output", see="The checks")
        await app.press("escape")
        await app.settle()

        await walk.choose("search every", see="ctrl+t edits")
        await app.press(*"Second", see="1 hit")
        await walk.menu_lists(keys.SEARCH, keys.CLOSE, by="ctrl+p")
        await walk.choose("open this hit", see="esc hits", by="ctrl+p")

        await walk.choose("resume this", see="enter send")
        await app.press(*"why?", see="why?")
        await walk.menu_lists(keys.COMPOSER, by="ctrl+p")
        await walk.choose("new line", see="why?", by="ctrl+p")
        await app.until(lambda: app.draft == "why?\n")
        await app.press("escape")

        await walk.choose("review and commit", see="0 of 1 kept")
        await walk.menu_lists(keys.REVIEW, keys.COMMITS, keys.FILES, keys.CLOSE)
        await walk.choose("split", see="Make 1 commit")
        await walk.menu_lists(keys.SERIES, keys.FILES, keys.CLOSE)
        await walk.choose("edit this commit", see="Message of commit 1")
        walk.note_handlers()
        await app.press("escape", see="e edit")
        await app.press("escape", see="0 of 1 kept")
        await walk.choose("hide this git branch", see="Commits · work")
        await walk.choose("keep this hunk", see="1 of 1 kept")
        await walk.choose("fold what", see="1 of 1 hunk into commits")
        await walk.menu_lists(keys.FOLD, keys.FILES, keys.CLOSE)
        await app.press("escape", see="Commits · work")
        await app.press("escape")
        await app.settle(but="action")

        await walk.choose("try several", see="Try several ways after turn 2")
        await app.send("Go", see="3 at a time")
        walk.note_handlers()
        await app.press("2", "enter", see="Ranking]")
        await app.until(lambda: not app.browser.runs.by_branch)
        await walk.menu_lists(keys.RANKING, keys.RANKING_TAB, keys.FILES_TAB, keys.CLOSE)
        await walk.choose("compare with", see="[2 Conversation]")
        await walk.menu_lists(keys.RANKING, keys.FILES_TAB, keys.FILES)
        await walk.choose("adopt this", see="Adopt which side?")
        await app.press("a", see="e note")
        await walk.menu_lists(keys.PREVIEW, keys.WINNER, keys.FILES, keys.CLOSE)

    assert walk.screens >= screens_under(KeyedScreen)
    assert walk.handled == keys.BY_ID.keys()


async def test_each_key_of_the_main_screen_is_done_in_one_way(shop):
    async with running() as app:
        at_once = app.browser.keyboard.done_at_once()
    names = [key.id for key in (*keys.AT_TIMES, *keys.MAIN)]
    assert sorted(names) == sorted([*at_once, *by_key.ACTIONS, "help"])
    assert keys.IN_TIMELINE.keys() - at_once.keys() == by_key.IN_TIMELINE.keys()


async def test_a_question_mark_in_the_search_is_text(shop):
    async with running() as app:
        await app.press("slash", see="ctrl+p keys")
        await app.pilot.press("w", "question_mark", "q")
        await app.see("w?q")


async def test_a_moved_key_that_cannot_act_does_not_fall_back_on_its_old_job(lab, work):
    lab.configure('[keys]\nreword = "x"')
    async with running() as app:
        await app.press("A", see="0 of 1 kept")
        assert "x reject" not in app.screen
        await app.press("x", see="lists this git branch's commits")
    assert "BUG" in lab.text("a")


async def test_the_config_may_name_a_key_by_its_character(lab, shop):
    lab.configure('[keys]\nrename = "#"')
    async with running() as app:
        await app.press("number_sign", see="Name this session")
