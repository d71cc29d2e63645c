"""The rewind menu, and the list of operations."""

from tests.support.driver import running


async def test_a_rewind_settles_a_conflict_plans_again_and_can_be_taken_back(lab, edited):
    lab.put("b.txt", "mine\n")
    async with running() as app:
        await app.press("w", see="Conflict in b.txt")
        await app.see("- mine", "[?] b.txt")
        await app.press("enter", see="Keep the file as it is")
        await app.press("o", see="[x] b.txt")
        lab.put("b.txt", "mine, again\n")
        await app.press("enter", see="This is the new plan")
        await app.see("- mine, again")
        await app.press("enter", see="Go on from before turn 2")
        assert lab.text("b.txt") == "old\n"
        await app.press("escape")
        await app.do("operations", see="  1  now  rewind to before turn 2 · ‘ONE’")
        await app.press("enter", see="[x] b.txt")
        await app.press("enter", see="updated b.txt")
        assert lab.text("b.txt") == "mine, again\n"


async def test_a_rewind_forks_offers_the_prompt_and_can_leave_a_file_out(lab, edited):
    async with running() as app:
        await app.press("w", see="[x] c.txt")
        await app.press("J", "space", see="[ ] c.txt")
        await app.press("enter", see="Go on from before turn 2")
        assert (app.branch.parent, app.branch.turns, app.draft) == (edited.id, 1, "TWO")
    assert (lab.text("b.txt"), lab.text("c.txt")) == ("old\n", "new\n")


async def test_summarizing_makes_a_new_branch(lab, edited):
    lab.model.scripts["Write a summary"] = ["the gist"]
    async with running() as app:
        await app.press("w", see="Files only")
        await app.press("5", see="with a summary in place of this turn")
        await app.press("enter", see="should keep")
        await app.press("enter", see="Summarized")
        assert app.branch.id != edited.id


async def test_claudes_own_rewind(lab, session):
    async with running() as app:
        await app.press("w", see="Files only")
        await app.press("7", see="overwrites later edits")
        await app.press("enter", see="restored a.txt")
    assert lab.text("a.txt") == "zero\n"
