"""The review's list of commits, with its keys."""

import asyncio
import os

from tests.cli.test_folding import BASE, added, committing, edit
from tests.support.driver import running
from tests.support.lab import git
from tests.support.recorded import recorded


async def test_commits_are_read_folded_reworded_and_dropped(lab):
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    lab.put("a", BASE)
    lab.commit()
    os.chdir(lab.project)
    git(lab.project, "switch", "-qc", "work")
    one, two = committing(f"{edit(5, 'one')}; {edit(9, 'bad')}", "One"), edit(15, "two")
    steps = [one, committing(two, "Two"), f"{edit(5, 'ONE')}; echo new > n"]
    await asyncio.to_thread(recorded, lab, *steps, prompt="Fix")
    async with running((80, 24)) as app:
        await app.press("A", see="0 of 2 kept")
        await app.press("D", see="Commits · work, since main")
        await app.press("space", "space", "F", see="1 of 2 hunks into commits")
        await app.see("that commit wrote the lines that it changes")
        await app.press("j", "space", see="Send n:1 to")
        await app.press("2", see="n:1 goes into")
        await app.until(lambda: "planning" not in app.screen)
        await app.press("enter", see="Folded changes into 2 commits")
        assert (added(lab, "HEAD~"), added(lab, "HEAD")) == (["ONE", "bad"], ["two", "new"])

        await app.press("right_curly_bracket", "right_curly_bracket", see="One · 0 of 2 kept")
        await app.press("space", see="1/2")
        await app.press("x", see="you rejected it in that commit")
        await app.until(lambda: "planning" not in app.screen)
        await app.press("enter", see="Rejected changes to a in")
        assert added(lab, "HEAD~") == ["ONE"] and "bad" not in lab.text("a")

        await app.press("e", see="Reword")
        await app.send(" more", see="One more · 1 of 1 kept")
        await app.press("minus", see="undoes its changes in the files")
        await app.press("enter", see="Dropped")
        assert git(lab.project, "log", "--format=%s") == "Two\nstart" and "ONE" not in lab.text("a")
        await app.press("U", see="Brought back the dropped commit")
        assert added(lab, "HEAD~") == ["ONE"] and git(lab.project, "status", "-s") == ""
