"""Plans made straight from snapshots, for tests that need no session."""

import subprocess

from tests.support.killing import run_until
from tests.support.lab import tree
from turnback.storage.capture.walk import take_snapshot
from turnback.storage.snapshots.limits import Limits
from turnback.storage.snapshots.state import Change
from turnback.storage.snapshots.trees import Trees
from turnback.storage.workspace.apply import apply, recover
from turnback.storage.workspace.directory import Workspace
from turnback.storage.workspace.journal import Journal
from turnback.storage.workspace.plan import Choice
from turnback.storage.workspace.planner import Planner


class Bench:
    def __init__(self, lab, root=None):
        self.workspace = Workspace(lab.folders.data, str(root or lab.project))

    def tree(self):
        return tree(self.workspace.root)

    def shell(self, command):
        subprocess.run(["sh", "-ec", command], check=True, cwd=self.workspace.root)

    def changes_by(self, work):
        """`work` is a function or a shell command."""
        before = take_snapshot(self.workspace, Limits())
        self.shell(work) if isinstance(work, str) else work()
        after = take_snapshot(self.workspace, Limits())
        return list(Trees(self.workspace.store).diff(before, after))

    def plan(self, changes, on_conflict="stop"):
        planner = Planner(self.workspace, Choice(on_conflict), Journal(self.workspace))
        for change in changes:
            planner.add(change)
        return planner.finish("undo", "test", [])

    def reversal(self, changes, on_conflict="stop"):
        return self.plan([Change(c.path, c.after, c.before) for c in changes], on_conflict)

    def apply(self, plan):
        return apply(self.workspace, plan)

    def apply_through_kills(self, plan, wrap=lambda action: action):
        """Kill it before each write in turn, until it gets through. Returns how often that was.

        Each rollback is killed too, somewhere, and the next one must still bring everything back.
        """
        start, length = self.tree(), Journal(self.workspace).length
        for step in range(1000):
            run_until(step, wrap(lambda: self.apply(plan)))
            if Journal(self.workspace).length > length:
                return step
            for rollback_step in (step * 5 % 11, None):
                run_until(rollback_step, wrap(lambda: recover(self.workspace)))
            assert self.tree() == start, f"after a kill before write {step}"
        raise AssertionError("It never got through.")


def kinds(plan):
    return {(notice.kind.name.lower(), *notice.paths) for notice in plan.notices}
