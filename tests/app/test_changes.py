"""Seeing what changed, and taking out part of it."""

import asyncio
import re
import shutil

import pytest

from tests.support.driver import running
from tests.support.lab import bash
from tests.support.recorded import Meanwhile, recorded

NUMBERS = "".join(f"line {n}\n" for n in range(1, 41))
THREE_HUNKS = "sed -i '2s/line/first/;20s/line/second/;38s/line/third/' a.txt"


def with_words(*words):
    text = NUMBERS
    for word, number in (("first", 2), ("second", 20), ("third", 38)):
        text = text.replace(f"line {number}\n", f"{word} {number}\n") if word in words else text
    return text


@pytest.fixture
def two_turns(lab):
    lab.put("a.txt", NUMBERS)
    name = recorded(lab, THREE_HUNKS, "mkdir docs; echo note > docs/b.txt", prompt="Three hunks")
    recorded(lab, "echo later > c.txt", on=name, prompt="Later")
    return lab.cli("show", name)["id"]  # indexed, so that the app opens on the last turn


async def open_first_turn(app):
    await app.press("K", "d", see="hunk 1 of 3")
    await app.settle()


async def planned(app):
    """Waits for a preview's plan and its diff."""
    await app.pilot.pause()
    await app.until(lambda: all(w.is_finished or w.node is app.browser for w in app.app.workers))


async def test_the_wide_pane_shows_the_diff_of_the_file_under_the_cursor(two_turns):
    async with running() as app:
        await open_first_turn(app)
        await app.see("M a.txt", "A docs/b.txt", "+ first 2", "x undo file")
        await app.press("j", see="+ note")
        assert app.browser.panes.changes.path == "docs/b.txt"
        await app.press("enter", "[", see="+ third 38")
        assert app.browser.panes.diff.hunk.edits[0].old_start == 37
        await app.press("escape", "escape", see="❯ Three hunks")


@pytest.fixture
def with_another_session(lab):
    lab.put("a", "old\n")
    other = Meanwhile(lambda: recorded(lab, "echo log > logs.py", prompt="Add logging"))
    recorded(lab, "echo 1 > a", other, "echo 2 > a", prompt="Fix pricing")
    lab.cli("list")


async def test_another_sessions_file_is_named_as_such(with_another_session):
    async with running(size=(80, 24)) as app:
        await app.see("Fix pricing")
        await app.press("d", see="other session")
        await app.press("j", see="by Add logging · 1")
        await app.press("escape", "w", see="[ ] logs.py")
        assert "Add logging · 1" in app.screen


@pytest.fixture
def three_turns(lab, two_turns):
    lab.put("mine.txt", "by hand\n")
    recorded(lab, "echo last > d.txt", on=two_turns)
    lab.cli("list")


async def test_one_key_widens_to_the_branch_or_to_a_marked_turn(lab, three_turns):
    async with running() as app:
        await app.press("D")
        await app.see("Changes · whole session", "M a.txt", "A c.txt", "A d.txt")
        assert "mine.txt" not in app.screen
        await app.press("D", "v", "K", "D")
        await app.see("Changes · turns 2 to 3", "A c.txt", "A mine.txt", "you +1", "»3")
        assert "a.txt" not in app.screen
        await app.press("G", "x", see="not known to be the agent")
        await app.press("g", "x")
        await app.until(lambda: re.search(r"A c.txt +undone", app.screen))
    assert sorted(lab.tree()) == ["a.txt", "d.txt", "docs", "docs/b.txt", "mine.txt"]


async def test_a_hunk_of_a_past_turn_goes_alone_and_comes_back(lab, two_turns):
    lab.put("a.txt", lab.text("a.txt") + "by hand\n")
    before = lab.tree()
    async with running() as app:
        await open_first_turn(app)
        await app.press("enter", "]", "x")
        await app.see("hunk 2 of 3 undone", "turn 1 · part undone")
        assert lab.text("a.txt") == with_words("first", "third") + "by hand\n"
        assert lab.text("c.txt") == "later\n"
        await app.settle()
        await app.press("x", see="undone already")
        await app.settle()
        await app.press("U")
        await app.until(lambda: "undone" not in app.screen)
    assert lab.tree() == before


async def test_a_file_goes_with_the_folder_that_was_made_for_it(lab, two_turns):
    async with running() as app:
        await open_first_turn(app)
        await app.press("j", "x")
        await app.until(lambda: re.search(r"docs/b.txt +undone", app.screen))
    assert sorted(lab.tree()) == ["a.txt", "c.txt"]
    assert lab.text("a.txt") == with_words("first", "second", "third")


def test_the_agent_is_told_and_a_later_undo_takes_the_rest(lab):
    lab.put("a.txt", NUMBERS)
    name = lab.run("Three hunks", bash(THREE_HUNKS))

    async def press(*keys, see):
        async with running() as app:
            await app.press("d", see="hunk 1 of 3")
            await app.press(*keys, see=see)

    asyncio.run(press("enter", "x", see="part undone"))
    lab.run("Go on", on=name)
    assert re.search(r"no longer hold what you last saw[^\"]*a\.txt", lab.sent)
    assert lab.text("a.txt") == with_words("second", "third")

    async def undo():
        async with running() as app:
            await app.press("u", see="brings it back")

    asyncio.run(undo())
    assert lab.text("a.txt") == NUMBERS


async def test_a_shell_call_lists_its_files_and_the_files_rewind_to_before_it(lab, two_turns):
    async with running() as app:
        await app.press("K", "enter", "enter")
        await app.until(lambda: re.search(r"sed -i.*\n.*± a.txt +\+3 -3", app.screen))
        await app.do("rewind_step", see="Go to a tool call")
        await app.press("]", "]")
        await app.press("w", see="This tool call")
        await app.press("c")
        await app.see("before step 2 of turn 1", "[x] c.txt")
        await planned(app)
        await app.press("enter", see="brings it back")
    assert sorted(lab.tree()) == ["a.txt"]
    assert lab.text("a.txt") == with_words("first", "second", "third")


async def test_hunks_are_ticked_in_the_rewind_preview(lab, two_turns):
    lab.put("a.txt", "by hand\n" + lab.text("a.txt"))
    async with running() as app:
        await app.press("K", "w", see="Files only")
        await app.press("3", see="[x] hunk 1 of 3")
        for keys, seen in (
            ("x", "[ ] hunk 1 of 3"),
            ("]x", "[ ] hunk 2 of 3"),
            ("]x", "[ ] a.txt"),
            ("[x", "[~] a.txt"),
        ):
            await planned(app)
            await app.press(*keys, see=seen)
        await planned(app)
        await app.press("enter", see="brings it back")
    assert lab.text("a.txt") == "by hand\n" + with_words("first", "third")


def test_adopt_takes_one_part_from_each_of_two_forks(lab):
    lab.put("a.txt", NUMBERS)
    parent = recorded(lab, "true")
    forks = [lab.cli("fork", parent, "--worktree")["id"] for _ in range(2)]
    recorded(lab, "sed -i '2s/line/first/;20s/line/wrong/' a.txt", on=forks[0])
    recorded(lab, "sed -i '2s/line/clashes/;38s/line/third/' a.txt", on=forks[1])

    async def adopt(fork, keys, clashes=False):
        async with running(start_at=fork) as app:
            await app.press("a", see="x hunk in/out")
            await app.press(*"x" * clashes, see="[x] hunk 2 of 2")
            await planned(app)
            await app.press(*keys, see="[~] a.txt")
            await planned(app)
            await app.press("enter", see="takes this back")

    asyncio.run(adopt(forks[0], "]x"))
    asyncio.run(adopt(forks[1], "x", clashes=True))
    assert lab.text("a.txt") == with_words("first", "third")


async def test_a_transcript_alone_tells_its_edits_though_the_project_is_gone(lab, world):
    session = world.session()
    session.user("Go")
    session.tool("Edit", file_path=str(lab.project / "a.py"), old_string="old", new_string="new")
    session.tool("Bash", command="make")
    session.save()
    shutil.rmtree(lab.project)
    async with running((80, 24)) as app:
        await app.press("d")
        await app.see("≈ +1 -1", "- old", "+ new", "! Shell changes may be missing")
        await app.press("x", see="not exact enough")


@pytest.fixture
def long_lines(lab):
    lab.put("a.txt", f"{'深' * 50}\told\n{NUMBERS}")
    recorded(lab, "sed -i 's/old/newer/;s/line 30/other/' a.txt")


async def test_long_lines_wrap_and_the_cursor_keeps_its_hunk(long_lines):
    async with running((80, 24)) as app:
        await app.press("d", see="newer")
        assert app.screen.count("深") == 100
        await app.press("enter", "]", "escape", see="Changes")
        await app.settle()
        assert app.browser.panes.diff.hunk.edits[0].old_start == 30


async def test_a_moved_file_is_one_entry_whose_hunks_and_move_are_undone(lab):
    lab.put("a.txt", NUMBERS)
    start = lab.tree()
    name = await asyncio.to_thread(recorded, lab, THREE_HUNKS, "mkdir d; mv a.txt d/b.txt")
    async with running(start_at=name) as app:
        await app.press("d", see="moved from a.txt")
        await app.see("R a.txt → d/b.txt", "+3 -3")
        assert "+40" not in app.screen
        await app.press("enter", "]", "x", see="hunk 2 of 4 undone")
        assert lab.text("d/b.txt") == with_words("second", "third")
        await app.press("[", "x", see="hunk 1 of 4 undone")
        assert (list(lab.tree()), lab.text("a.txt")) == (["a.txt"], with_words("second", "third"))
        await app.press("escape", "x")
        await app.until(lambda: re.search(r"b.txt +undone", app.screen))
    assert lab.tree() == start


@pytest.mark.parametrize("key", "dD")
async def test_undoing_a_moved_file_takes_back_both_paths(lab, key):
    lab.put("a.txt", NUMBERS)
    start = lab.tree()
    name = await asyncio.to_thread(recorded, lab, "mv a.txt b.txt")
    if key == "D":
        await asyncio.to_thread(recorded, lab, "echo more >> b.txt", on=name)
    async with running(start_at=name) as app:
        await app.press(key, see="moved from a.txt")
        await app.press("x")
        await app.until(lambda: re.search(r"b.txt +undone", app.screen))
    assert lab.tree() == start
