"""Running a bisect's checks, each set of files once."""

from collections.abc import Callable, Sequence

from turnback.engine.files.tree import Tree
from turnback.engine.trials.bisect_result import Bisection, Trial
from turnback.engine.trials.bisect_sightings import changes_between
from turnback.engine.trials.check import check_tree
from turnback.storage.threads import reading

Watcher = Callable[[Bisection, str], None]  # also gets what the running check is doing


class Aborted(Exception):
    """A check gave no verdict, so the search cannot go on."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial


class Checker:
    """Runs a bisect's command on sets of files, and keeps the result and its watcher up to date."""

    def __init__(self, result: Bisection, timeout: float | None, watch: Watcher) -> None:
        self.result, self._timeout, self._watch = result, timeout, watch
        self._tried: list[tuple[Tree, Trial]] = []

    async def judge(self, name: str, tree: Tree, turns: Sequence[int] = ()) -> Trial:
        """Checks a set of files as `check` does, but raises `Aborted` if there is no verdict."""
        trial = await self.check(name, tree, turns)
        if trial.verdict == "abort":
            raise Aborted(trial)
        return trial

    async def check(self, name: str, tree: Tree, turns: Sequence[int] = ()) -> Trial:
        """Runs the command on a copy of `tree`, and adds the trial to the bisect's result.

        Files that were checked before under another name get that earlier trial. `turns` are the
        numbers of the session's turns that ended with these files.
        """
        if known := await reading(self._trial_of, tree):
            return known
        result = self.result
        result.checking = (name, turns)
        self._watch(result, "")
        try:
            # Never a remembered result: the command is often a script outside the project, which
            # is edited between one bisect and the next.
            checked = await check_tree(
                result.place,
                tree,
                result.command,
                progress=lambda doing: self._watch(result, doing.text),
                timeout=self._timeout,
                again=True,
            )
            trial = Trial(name, turns, checked)
            result.trials.append(trial)
            self._tried.append((tree, trial))
        finally:
            result.checking = None
            self._watch(result, "")
        return trial

    def _trial_of(self, tree: Tree) -> Trial | None:
        """Returns the trial that the same files have had in this bisect, if there is one."""
        same = (trial for tried, trial in self._tried if not changes_between(tried, tree))
        return next(same, None)
