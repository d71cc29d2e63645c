"""Finding the turn and the step after which a command fails, away from the workspace."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from turnback.engine.files.branch_files import open_files
from turnback.engine.files.compare import file_changes
from turnback.engine.files.moments import Now, resolve
from turnback.engine.files.tree import Tree
from turnback.engine.operations.undo import plan_without_step
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.trials.bisect_halving import allowance, next_to_check
from turnback.engine.trials.bisect_moments import Candidate, candidates_of, changes_between
from turnback.engine.trials.bisect_result import Bisection, Trial, Verdict
from turnback.engine.trials.check import check_tree
from turnback.engine.trials.check_command import remember_command
from turnback.storage.errors import BadRequest, Refusal, explain
from turnback.storage.notices import Kind
from turnback.storage.strings import some
from turnback.storage.threads import reading, writing
from turnback.storage.transcripts.model import Branch
from turnback.storage.workspace.plan import Choice

_BLIND_SPOTS = (Kind.CALL_NOT_CLOSED, Kind.BACKGROUND_COMMAND)  # the agent's, seen as nobody's
Watcher = Callable[[Bisection, str], None]  # also gets what the running check is doing


async def bisect(
    catalog: Catalog,
    branch: Branch,
    command: str,
    *,
    first: int = 0,
    last: int | None = None,
    timeout: float | None = None,
    watch: Watcher = lambda _, __: None,
) -> Bisection:
    """Looks from the end of turn `first` to that of `last`. Cancelling stops the command."""
    if not command.strip():
        raise BadRequest("Give a command that fails now and passed before, such as pytest -q.")
    await writing(remember_command, catalog, branch, command)
    files = await open_files(catalog, branch)
    if not files.history.turns:
        raise Refusal("This session has no turns yet.")
    last = files.history.turn(len(files.history.turns) if last is None else last).number
    if not 0 <= first < last:
        raise BadRequest(
            f"It must start before turn {last}, where it ends. Choose 0 to {last - 1}."
        )
    candidates, unknown = await reading(candidates_of, files, first, last)
    result = Bisection(files, command, len(candidates))
    if unknown:
        result.notices.append(Kind.PARTLY_KNOWN.about(moments=some([p.name for p in unknown], 12)))
    if not candidates:
        result.ending = "unrecorded"
        return result
    search = _Search(result, candidates, timeout, watch)
    try:
        await search.run()
    except _Aborted:
        result.ending, result.evidence = "aborted", result.trials[-1]
    if skipped := [candidates[index].name for index in sorted(search.skipped)]:
        result.notices.append(Kind.UNTESTABLE.about(moments=some(skipped, 12)))
    if result.step:
        await search.ask_about_today(result.step)
    elif result.ending == "end_passes" and last == len(files.history.turns):
        await search.ask_about_today(None)
    told = (notice for trial in result.trials for notice in trial.checked.notices)
    result.notices = list(dict.fromkeys((*result.notices, *told)))
    return result


class _Aborted(Exception):
    pass


@dataclass
class _Search:
    result: Bisection
    candidates: list[Candidate]
    timeout: float | None
    watch: Watcher
    tried: dict[int, Trial] = field(default_factory=dict)

    @property
    def skipped(self) -> set[int]:
        return {index for index, trial in self.tried.items() if trial.verdict == "skip"}

    async def run(self) -> None:
        result, total = self.result, len(self.candidates)
        result.checks_left = _halvings(total - 1) + 3
        bad = await self._first_testable(range(total - 1, -1, -1))
        if bad is None:
            return
        if self.tried[bad].verdict == "pass":
            result.ending, result.evidence = "end_passes", self.tried[bad]
            result.last_pass = self.candidates[bad].points[-1]
            return
        result.checks_left -= 1
        good = await self._first_testable(range(bad))
        if good is None or self.tried[good].verdict == "fail":
            result.ending, result.evidence = (
                "start_fails",
                self.tried[bad if good is None else good],
            )
            return
        await self._conclude(*await self._narrow(good, bad, allowance(total)))

    async def _first_testable(self, inward: range) -> int | None:
        """An end that is skipped gives way to the next edge of a turn, and those to steps."""
        for index in sorted(
            inward, key=lambda i: i != inward[0] and not self.candidates[i].is_edge
        ):
            if index not in self.tried and await self._verdict(index) != "skip":
                return index
        return None

    async def _narrow(self, good: int, bad: int, left: int) -> tuple[int, int]:
        edges = {index for index, candidate in enumerate(self.candidates) if candidate.is_edge}
        while (index := next_to_check(good, bad, edges, self.skipped, left)) is not None:
            self.result.checks_left = _halvings(bad - good) + 1
            verdict = await self._verdict(index)
            if verdict != "skip":
                good, bad = (index, bad) if verdict == "pass" else (good, index)
                left -= 1
        return good, bad

    async def _conclude(self, good: int, bad: int) -> None:
        result, before, after = self.result, self.candidates[good], self.candidates[bad]
        result.ending = "range" if bad - good > 1 or after.unknown_before else "found"
        result.evidence = self.tried[bad]
        result.last_pass, result.first_fail = before.points[-1], after.points[0]
        differing = await reading(file_changes, before.tree, after.tree)
        result.changes = [change for change in differing if change.is_recorded]
        if result.by == "unknown":
            for turn in result.files.history.turns[
                before.points[-1].turn - 1 : after.points[0].turn
            ]:
                notices = await reading(attrgetter("notices"), result.files.record(turn))
                heading = f"Turn {turn.number}"
                result.notices += [n.under(heading) for n in notices if n.kind in _BLIND_SPOTS]

    async def ask_about_today(self, step: int | None) -> None:
        """Checks the very files that taking the step out would leave."""
        result, files = self.result, self.result.files
        try:
            tree = await reading(resolve, files, Now())
            if step and result.culprit:
                turn = result.culprit.turn
                plan = await plan_without_step(
                    files.catalog, files.branch, turn, step, Choice("merge")
                )
                result.conflicts = plan.conflicts
                result.notices += [n for n in plan.notices if n.kind is Kind.NOTHING_LEFT]
                if plan.undecided:
                    raise Refusal(f"Later edits to {some(list(plan.undecided))} are in the way.")
                tree = tree.with_paths({planned.path: planned.after for planned in plan.steps})
        except (Refusal, OSError) as error:
            result.today_unchecked = explain(error)
            return
        name = "today's files without it" if step else "today's files"
        for index, trial in self.tried.items():
            if not await reading(changes_between, self.candidates[index].tree, tree):
                result.today = Trial(name, (), trial.checked)
                return
        result.checks_left = 1
        result.today = await self._check(name, (), tree)

    async def _verdict(self, index: int) -> Verdict:
        candidate = self.candidates[index]
        trial = await self._check(candidate.name, candidate.turns_ended, candidate.tree)
        self.tried[index] = trial
        if trial.verdict == "abort":
            raise _Aborted
        return trial.verdict

    async def _check(self, name: str, turns: Sequence[int], tree: Tree) -> Trial:
        result = self.result
        result.checking = (name, turns)
        self.watch(result, "")
        try:
            # Never a remembered result: the command is often a script outside the project, which
            # is edited between one bisect and the next.
            checked = await check_tree(
                result.files,
                tree,
                result.command,
                progress=lambda doing: self.watch(result, doing),
                timeout=self.timeout,
                again=True,
            )
            result.trials.append(Trial(name, turns, checked))
        finally:
            result.checking = None
            self.watch(result, "")
        return result.trials[-1]


def _halvings(span: int) -> int:
    return max(0, span - 1).bit_length()
