"""A project's timeline, in the place of Turns."""

import asyncio

import pytest

from tests.support.driver import running
from tests.support.lab import git
from tests.support.recorded import recorded

BASE = "".join(f"line {n}\n" for n in range(1, 21))
SMALL = (80, 24)


def edit(line, text, name="a"):
    return f"sed -i '{line}s/.*/{text}/' {name}"


@pytest.fixture
def sessions(lab):
    """Rows: start, Pricing · 1, the commit Priced, Logging · 1, you, Pricing · 2."""
    lab.put("a", BASE)
    lab.commit()
    pricing = recorded(lab, edit(2, "priced"), prompt="Pricing", reply="It is priced.")
    git(lab.project, "commit", "-qam", "Priced")
    logging = recorded(lab, edit(9, "logged"), prompt="Logging", reply="It is logged.")
    lab.put("mine", "my own\n")
    recorded(lab, "echo taxed > tax", on=pricing, prompt="Tax it", reply="It is taxed.")
    return pricing, logging


async def open_timeline(app):
    await app.press("g", see="Timeline · shop")
    await app.settle()
    await app.press("tab")


def rows(app):
    timeline = app.browser.panes.timeline
    return [" ".join(timeline.draw(at, 40).plain.split()[1:]) for at in range(timeline.count)]


async def test_it_lists_everything_and_the_wide_pane_follows_its_cursor(lab, sessions):
    async with running(SMALL) as app:
        await open_timeline(app)
        start, priced = git(lab.project, "log", "--reverse", "--format=%h").split()
        assert rows(app) == [
            f"{start} start",
            "Pricing · 1 +1 -1 ◆",
            f"{priced} Priced",
            "Logging · 1 +1 -1 ◆",
            "you +1",
            "Pricing · 2 +1 ◆",
        ]
        await app.see("It is taxed.", "A tax", "w rewind all")
        await app.press("k", see="Your edits")
        await app.see("A mine")
        await app.press("r", see="That needs a session")
        await app.press("u", see="your own edits")
        await app.press("k", see="It is logged.")
        await app.press("k", see=f"Commit {priced}")
        await app.press("enter", see="+ priced")
        await app.press("J", see="+ logged")
        await app.press("escape", "j", see="Turns ·")
        assert "Timeline" not in app.screen


async def test_u_undoes_the_turn_under_the_cursor_and_takes_back_an_operation(lab, sessions):
    async with running() as app:
        await open_timeline(app)
        before = lab.tree()
        await app.press("k", "k", "u", see="undo turn 1 of ‘Logging’")
        await app.settle()
        assert "logged" not in lab.text("a") and lab.text("tax") == "taxed\n"
        assert "Logging · 1 undone ◆" in rows(app)
        await app.press("U", see="redo turn 1 of")
        await app.settle()
        assert lab.tree() == before
        await app.press("G", "u", see="enter apply")
        await app.see("- now")
        await app.press("enter")
        await app.until(lambda: "logged" not in lab.text("a"))


async def test_u_shows_its_plan_where_the_cursor_moves_by_itself_or_lines_are_committed(
    lab, sessions
):
    async with running() as app:
        await open_timeline(app)
        before = lab.tree()
        await app.press("shift+tab", "u", see="Undo turn 2 of “Pricing”")
        await app.press("escape", see="Timeline")
        await app.settle()
        await app.press("tab", "g", "j", "u", see="have been committed since")
        assert lab.tree() == before


async def test_w_takes_all_sessions_back_and_keeps_my_edits(lab, sessions):
    async with running(SMALL) as app:
        await open_timeline(app)
        await app.press("k", "k", "w", see="Rewind the project to before turn 1 of “Logging”")
        await app.see("tax")
        await app.press("enter", see="rewind the project to")
        await app.settle()
        assert set(lab.tree()) == {"a", "mine"}
        assert lab.text("a") == BASE.replace("line 2\n", "priced\n")


async def test_v_and_d_show_a_span_and_d_alone_all_from_here_on(lab, sessions):
    async with running() as app:
        await open_timeline(app)
        await app.press("k", "v", "k", "k", "k", "D", see="A mine")
        await app.see("+ priced", "+ logged")
        assert "A tax" not in app.screen
        await app.press("x", see="a single turn")
        await app.press("D", "shift+tab", "G", "v", "v", "k", "D", see="A tax")
        assert [file.diff.path for file in app.browser.panes.changes.files] == ["mine", "tax"]


async def test_a_file_that_i_moved_is_one_entry_and_so_it_is_in_its_commit(lab, sessions):
    git(lab.project, "mv", "a", "moved")
    git(lab.project, "commit", "-qam", "Move it")
    async with running() as app:
        await open_timeline(app)
        for key, row in (("G", "Changes · commit"), ("k", "Changes · your edits")):
            await app.press(key, see=row)
            await app.settle()
            listed = app.browser.panes.changes.files
            assert [(file.diff.moved_from, file.diff.path) for file in listed] == [("a", "moved")]


async def test_it_is_live_and_the_cursor_stays_on_its_row(lab, sessions):
    async with running() as app:
        await open_timeline(app)
        await asyncio.to_thread(recorded, lab, "echo new > new", on=sessions[1], prompt="More")
        await app.see("Logging · 2")
        await app.settle()
        lab.put("later", "mine too\n")
        app.browser._sync._tick()
        await app.until(lambda: rows(app)[-1] == "you +1")
        assert app.browser.panes.selection.is_on(sessions[0])


async def test_a_sessions_keys_act_on_the_rows_session(lab, sessions):
    async with running() as app:
        await open_timeline(app)
        await app.press("question_mark", see="Rewind the whole project")
        await app.press("escape", "k", "k", see="It is logged.")
        await app.press("m", "r", see="Name this session")
        await app.press("ctrl+u")
        await app.send("Logs", see="Logs · 1")


async def test_reading_on_in_the_transcript_takes_the_cursor_along(lab, sessions):
    async with running() as app:
        await open_timeline(app)
        await app.press("enter", "g", "g", see="Turn 1 of 2")
        await app.see("M a")
        assert app.browser.panes.timeline.cursor == 1


async def test_bisect_looks_through_all_sessions(lab, sessions):
    async with running(SMALL) as app:
        await open_timeline(app)
        await app.press("k")
        await app.do("bisect", see="through all sessions")
        await app.send("! grep -q logged a", see="+ logged")
        assert "Logging" in app.screen


async def test_a_project_from_another_system_has_a_timeline_too(lab, world):
    world.session("C:\\code\\site").turn("From afar").save()
    async with running() as app:
        await app.press("g", see="From afar · 1")


async def test_only_the_rows_near_the_view_are_counted(lab, world):
    for name in ("Older", "Newer"):
        session = world.session()
        for number in range(60):
            session.turn(f"{name} {number}")
        session.save()
    async with running(SMALL) as app:
        await open_timeline(app)
        await app.settle()
        assert app.browser.panes.timeline.count == 120
        assert len(app.browser._loader.timeline.reading.counts) < 40
        await app.press("g", see="❯ Older 0")
        await app.until(lambda: rows(app)[1] == "Older 0 · 2 ·")
