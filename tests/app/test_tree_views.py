"""The views of the Sessions list."""

import pytest

from tests.support.driver import running


@pytest.fixture
def two_projects(world):
    for directory, prompt in [
        ("/code/blog", "Mend the feed"),
        ("/code/shop", "Mend the cart"),
        ("/code/blog", "Write a post"),
        ("/code/shop/.worktrees/3", "Add a coupon"),
    ]:
        world.session(directory).turn(prompt).save()


def rows(app):
    tree = app.browser.panes.sessions
    return [" ".join(tree.draw(at, 60).plain.split()[1:-1]) for at in range(tree.count)]


TREE = ["shop", "Add a coupon", "Mend the cart", "blog", "Write a post", "Mend the feed"]


async def test_the_filter_narrows_the_tree_while_it_is_typed(two_projects):
    async with running() as app:
        assert rows(app) == TREE
        await app.press("backslash", *"end", see="“end” 2 of 4")
        assert rows(app) == ["shop", "Mend the cart", "blog", "Mend the feed"]
        await app.press(*" blog", "enter", see="❯ Mend the feed")
        assert rows(app) == ["blog", "Mend the feed"]
        await app.press("escape", see="Add a coupon")
        assert (rows(app), app.branch.title) == (TREE, "Mend the feed")


async def test_a_filter_that_finds_nothing_says_so_and_leads_back(two_projects):
    async with running() as app:
        await app.press("j", "backslash", *"[/x]", see="No session matches")
        await app.press("escape", see="❯ Mend the cart")


async def test_escape_takes_a_view_off_and_leaves_the_project(two_projects):
    async with running() as app:
        await app.do("by_time", see="Sessions: by time")
        by_time = ["Add a coupon shop", "Write a post blog", "Mend the cart shop"]
        assert rows(app)[:3] == by_time
        await app.press("j", "full_stop", see="in blog · by time")
        assert rows(app) == ["Write a post", "Mend the feed"]
        await app.press("escape", see="▾ blog")
        await app.press("escape", "full_stop", see="▾ shop")
        assert (rows(app), app.branch.title) == (TREE, "Write a post")


async def test_unfolding_all_returns_to_the_session_or_enters_the_chosen_project(two_projects):
    async with running() as app:
        await app.press("j")
        await app.do("fold_all", see="Sessions: folded")
        assert rows(app) == ["shop", "blog"]
        await app.press("escape", see="❯ Mend the cart")
        await app.do("fold_all", see="folded")
        await app.press("j")
        await app.do("fold_all", see="❯ Write a post")


async def test_a_search_leaves_a_view_that_hides_its_hit(two_projects):
    async with running() as app:
        await app.press("full_stop", see="in shop")
        await app.press("/", *"feed", "enter", see="❯ Mend the feed")
        await app.until(lambda: rows(app) == TREE)


async def test_a_new_session_starts_in_the_worktree_of_the_selected_one(two_projects):
    async with running() as app:
        await app.press("n", see="/code/shop/.worktrees/3 is gone")


async def test_the_project_stays_in_view_and_never_covers_the_cursor(world):
    for number in range(30):
        world.session("/code/shop").turn(f"Task {number}.").save()
    async with running((80, 16)) as app:
        await app.press("G", see="❯ Task 0.")
        await app.press(*"k" * 8, see="❯ Task 8.")
        assert "▾ shop" in app.screen.splitlines()[1]
        assert "● Task 8." in app.screen
