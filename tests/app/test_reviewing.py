"""The review screen."""

import asyncio
import os

import pytest

from tests.support.driver import running
from tests.support.interfering import open_in_claude
from tests.support.lab import bash, git
from tests.support.recorded import recorded

BASE = "".join(f"line {n}\n" for n in range(1, 21))


@pytest.fixture
def project(lab):
    lab.set_git_identity()
    lab.put("a", BASE)
    lab.commit()


@pytest.fixture
def work(lab, project):
    recorded(lab, r"sed -i '2s/.*/two\ndebug/' a", prompt="Fix two")
    recorded(lab, "sed -i '11s/.*/ten/' a; echo x > uv.lock", prompt="Fix ten")
    lab.put("a", lab.text("a").replace("line 18", "mine"))


def committed(lab):
    lines = git(lab.project, "show", "-U0", "--format=").splitlines()
    return [line[1:] for line in lines if line[:1] == "+" and line[:3] != "+++"]


async def test_from_opening_to_a_commit_and_back(lab, work):
    async with running((80, 24)) as app:
        await app.see("2 to review")
        await app.press("A", see="○ Fix two · 1")
        await app.press(*"jjjj", "v", "x", see="Rejected lines of a")
        assert "debug" not in lab.text("a")
        await app.see("0 of 4 kept")
        await app.press("space", see="1 of 4 kept")
        await app.press("space", see="○ you")
        await app.press("x", see="may be your own")
        await app.press("escape", see="2 of 4 kept")
        await app.press("J", see="A generated file")
        await app.press("t", see="only what is kept")
        await app.press(*"grep", "space", *"mine", "space", "a", "enter", see="✗ exit 1")
        await app.press("escape", see="2 of 4 kept")
        await app.press("C", see="Commit what is kept of a")
        await app.press("enter", see="Committed")
        assert committed(lab) == ["two", "ten"]
        await app.press("U", see="2 of 4 kept")
        assert git(lab.project, "log", "--format=%s") == "start"


async def test_only_selected_lines_are_kept_and_the_place_outlasts_a_visit_to_the_turn(lab, work):
    async with running() as app:
        await app.press("A", see="○ Fix two · 1")
        await app.press("z", "z", "z", "]", "enter", see="❯ Fix ten")
        await app.press("escape", see="0 of 4 kept")
        await app.press("space", see="✓ Fix ten")
        await app.press("g", "j", "j", "v", "space", see="partly kept")
        await app.press("C", see="Commit what is kept")
        await app.press("enter", see="Committed")
    assert committed(lab) == ["two", "ten"]


async def test_my_line_in_a_kept_hunk_is_marked_and_can_be_left_out_again(lab, project):
    await asyncio.to_thread(recorded, lab, r"sed -i '9a one\ntwo' a")
    lab.put("a", lab.text("a").replace("one\n", "one\nmine\n"))
    async with running() as app:
        await app.press("A", see="+•mine")
        await app.see("you (lines with •)")
        await app.press("space", "C", see="lines that seem to be your own")
        await app.press("escape", "g", *"jjjjj", "v", see="space do not keep these lines")
        await app.press("space", see="✓ two")
        await app.press("C", see="Commit what is kept")
        assert "your own" not in app.screen
        await app.press("enter", see="Committed")
    assert committed(lab) == ["one", "two"]


async def test_it_follows_the_disk_narrows_and_splits(lab, work):
    async with running() as app:
        await app.press("A", see="0 of 4 kept")
        lab.put("b", "new\n")
        await app.see("0 of 5 kept")
        await app.press("backslash", see="What is unread")
        await app.press("3", see="only “Fix two”")
        assert "mine" not in app.screen
        await app.press("S", see="Make 2 commits")
        await app.press("enter", see="Committed")
    assert git(lab.project, "log", "--format=%s").split("\n") == ["Fix ten", "Fix two", "start"]


@pytest.fixture
def real_sessions(lab, project):
    for prompt, line in (("ONE", 2), ("TWO", 10)):
        lab.run(prompt, bash(f"sed -i '{line}s/.*/edited/' a"))


async def test_comments_go_through_the_composer_to_each_author(lab, real_sessions):
    async with running() as app:
        await app.press("A", see="○ TWO · 1")
        await app.press("j", "j", "c", see="Comment on a:2")
        await app.press(*"first", "enter", see="✎ first")
        await app.press("]", "c", see="Comment on a:10")  # from the hunk's heading
        await app.press(*"second", "enter", see="✎ second")
        await app.press("s", see="To the sessions that wrote the lines")
        await app.press("enter", see="Send 1 comment to “ONE”")
        assert len((await asyncio.to_thread(lab.cli, "review"))["comments"]) == 2
        await app.press("enter", see="Send 1 comment to “TWO”")
        await app.press("enter")
        await app.until(lambda: sum("Address my" in str(r) for r in lab.model.requests) >= 2)
        await app.settle()
    sent = [text for text in map(str, lab.model.requests) if "Address my" in text]
    assert {("```\\nfirst" in text, "a:10" in text) for text in sent} == {
        (True, False),
        (False, True),
    }
    comments = (await asyncio.to_thread(lab.cli, "review"))["comments"]
    assert [comment["state"] for comment in comments] == ["answered", "answered"]


async def test_in_changes_a_line_comes_out_and_the_editor_opens_at_the_cursor(lab, project):
    await asyncio.to_thread(recorded, lab, r"sed -i '9a one\ndebug\nthree' a")
    (editor := lab.root / "vi").write_text(f'#!/bin/sh\necho "$1" > {lab.root}/opened\n')
    editor.chmod(0o755)
    os.environ["EDITOR"] = str(editor)
    async with running() as app:
        await app.see("M a")
        await app.press("d", see="hunk 1 of 1")
        await app.press("enter", *"jjjjj", "o")
        await app.until((lab.root / "opened").exists)
        await app.settle()
        await app.press("v", "x", see="Undid lines of turn 1")
    assert (lab.root / "opened").read_text() == "+11\n"
    assert lab.text("a") == BASE.replace("line 9\n", "line 9\none\nthree\n")


async def test_comments_for_a_session_that_is_open_elsewhere_are_copied(lab, project):
    session = await asyncio.to_thread(recorded, lab, "sed -i 2s/.*/two/ a")
    await asyncio.to_thread(lab.cli, "comment", "a:2", "Why?")
    open_in_claude(lab, session, lab.project, "idle")
    async with running() as app:
        await app.press("A", see="✎ Why?")
        await app.press("s", see="To the sessions that wrote the lines")
        await app.press("enter", see="open in your own claude")
        assert app.app.clipboard.endswith("a:2\n```\ntwo\n```\nWhy?")
        prompt, tag = app.app.clipboard, app.app.clipboard.split("\n\n")[1].split()[0]
        await app.press("enter", see="Sessions")
        await app.settle()
        await app.press("A", see="Comments ✎1")
        await asyncio.to_thread(recorded, lab, on=session, prompt=prompt, reply=f"{tag} Because.")
        await app.see("↳ Because.")
        assert "not changed" in app.screen
        await app.press("X", see="resolved")
        assert "Because." not in app.screen
        await app.press("tab", "tab", "X", see="↳ Because.")
        await app.press("c", see="Answer on a:2")
        await app.press(*"No", "enter", see="✎ No")
        await app.press("enter", see="a:2 · draft")
        assert "↳ Because." in app.screen
    assert lab.model.requests == []


async def test_one_key_widens_to_what_this_git_branch_has_committed(lab, project):
    git(lab.project, "switch", "-qc", "feature")
    await asyncio.to_thread(recorded, lab, "sed -i 2s/.*/two/ a; git commit -qam two", prompt="Fix")
    async with running((80, 24)) as app:
        await app.press("A", see="Nothing to review")
        await app.press("D", see="○ Fix · 1")
        await app.press("space", see="1 of 1 kept")
        await app.press("D", see="Nothing to review")


async def test_a_line_with_a_key_is_shown_and_needs_an_answer(lab, project):
    await asyncio.to_thread(recorded, lab, f"echo 'token = ghp_{'Zq7xK3mW9' * 4}' >> a")
    async with running() as app:
        await app.press("A", see="0 of 1 kept")
        await app.press("space", "C", see="Commit what is kept")
        await app.press("enter", see="a:21 seems to hold")
        await app.press("enter", see="1 of 1 kept")
        await app.settle(but="action")
        assert git(lab.project, "log", "--format=%s") == "start"
        await app.press("C", see="Commit what is kept")
        await app.press("enter", see="a:21 seems to hold")
        await app.press("x", see="Committed")


async def test_a_refusing_hook_is_quoted_and_a_slow_one_can_be_cancelled(lab, work):
    os.mkfifo(gate := lab.root / "gate")
    hook = lab.put(".git/hooks/pre-commit", "#!/bin/sh\necho No way; exit 1\n")
    hook.chmod(0o755)
    async with running() as app:
        await app.press("A", see="0 of 4 kept")
        await app.press("S", see="Make 2 commits")
        await app.press("enter", see="No way")
        await app.press("escape", see="0 of 4 kept")
        await app.settle(but="action")
        hook.write_text(f"#!/bin/sh\necho > {gate}; cat {gate}\n")
        await app.press("S", see="Make 2 commits")
        await app.press("enter")
        await asyncio.to_thread(gate.read_text)
        await app.press("x", "escape")
        await app.until(lambda: not (lab.project / ".git/index.lock").exists())
        await app.settle(but="action")
    assert git(lab.project, "log", "--format=%s") == "start"
    assert "two" in lab.text("a")
