import asyncio

from tests.support.driver import running
from tests.support.worktree_forks import commit_in, fork_with_work, small_project, worktrees


async def test_one_dialog_deletes_a_fork_with_its_worktree(lab, world):
    fork, worktree = await asyncio.to_thread(fork_with_work, lab, small_project(lab, world))
    commit_in(worktree, "made here")
    async with running(start_at=fork) as app:
        await app.press("m", "d", see="lose the work that was never adopted")
        await app.see("work.txt")
        await app.press("j", "enter", see=f"turnback/{fork[:8]}")
    assert (worktree.exists(), worktrees(lab)) == (False, set())
