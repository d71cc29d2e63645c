"""A turn's steps: its calls that can write, subagents' included, and what each one changed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnback.engine.files.branch_files import BranchFiles
from turnback.engine.files.deltas.by_checkpoint import recorded_path
from turnback.engine.files.deltas.writers import DEEPEST, writing_calls
from turnback.engine.files.tree import Tree
from turnback.engine.sessions.history import NumberedTurn
from turnback.storage.claude.backups import replayed
from turnback.storage.errors import BadRequest
from turnback.storage.snapshots.carry import carry
from turnback.storage.snapshots.state import Change, State, same
from turnback.storage.snapshots.timeline import call_windows
from turnback.storage.snapshots.turn_log import Observation
from turnback.storage.text import count
from turnback.storage.transcripts.entries import Entry, ToolCall
from turnback.storage.transcripts.tool_names import EDITING


class Step(NamedTuple):
    number: int  # from 1
    call: ToolCall
    changes: dict[str, Change]
    before: Tree | None  # the workspace as it began, if that was recorded


def steps_of(files: BranchFiles, turn: NumberedTurn) -> list[Step]:
    calls = writing_calls(turn.original, open_subagents=True)
    if files.delta(turn).coverage != "workspace":
        return _replayed(files, turn, calls)
    observations, ours = files.reader.observations(turn), files.changes(turn)
    seen, windows = trees_seen(files, observations), call_windows(observations)
    opened = {o.call: index for index, o in enumerate(observations) if o.moment == "open"}
    steps = []
    for number, call in enumerate(calls, 1):
        changes = {}
        if call.id in windows:
            first, last = windows[call.id]
            touched = observations[last].files  # None for a call that may write anywhere
            for change in seen[first].diff(seen[last]):
                if change.path in ours and (not touched or change.path in touched):
                    changes[change.path] = change
        before = seen[opened[call.id]] if call.id in opened else None
        steps.append(Step(number, call, changes, before))
    return steps


def first_step_from(files: BranchFiles, turn: NumberedTurn, place: Sequence[int]) -> int | None:
    """The number of the step at an entry of the turn, or else of the next one.

    `place` is the entry's index, followed by those within subagents.
    """

    def calls(entries: list[Entry], start: Sequence[int], depth: int) -> Iterator[str]:
        first = start[0] if start else 0
        for index, entry in enumerate(entries[first:], first):
            if isinstance(entry, ToolCall) and depth <= DEEPEST:
                yield entry.id
                within = start[1:] if index == first else ()
                yield from calls(turn.steps_of(entry), within, depth + 1)

    numbers = {step.call.id: step.number for step in steps_of(files, turn)}
    return next(
        (numbers[call] for call in calls(turn.entries(), place, 0) if call in numbers), None
    )


def require_step(steps: list[Step], turn: NumberedTurn, number: int) -> None:
    if not 1 <= number <= len(steps):
        raise BadRequest(
            f"There is no step {number}: turn {turn.number} has {count(len(steps), 'step')}. "
            "A step is a tool call that can write."
        )


def without_steps(files: BranchFiles, turn: NumberedTurn, first: int) -> dict[str, State | None]:
    """Each of the turn's paths as it would have left them, had it stopped before step `first`."""
    steps = steps_of(files, turn)
    require_step(steps, turn, first)
    shared = {change.path for change, by_agent in files.delta(turn).changes if not by_agent}
    states = {}
    for path, whole in files.changes(turn).items():
        going = [step.changes[path] for step in steps[first - 1 :] if path in step.changes]
        if not any(path in step.changes for step in steps[: first - 1]):
            states[path] = whole.before
        elif going and path not in shared:  # which keeps what a formatter did after earlier steps
            states[path] = going[0].before
        else:
            states[path] = whole.after
            for change in reversed(going):
                states[path], _ = carry(
                    files.store, states[path], change.after, change.before, yielding=True
                )
    return states


def trees_seen(files: BranchFiles, observations: list[Observation]) -> list[Tree]:
    """The workspace at each observation. Around an edit tool only its own file is looked at."""
    head = observations[0].head
    seen = [Tree(files.trees, None)]
    for observation in observations:
        if observation.tree:
            seen.append(Tree(files.trees, observation.tree, commit=head.commit if head else ""))
        else:
            seen.append(seen[-1].holding(observation.files or {}))
    return seen[1:]


def _replayed(files: BranchFiles, turn: NumberedTurn, calls: list[ToolCall]) -> list[Step]:
    """Without snapshots, only the edits that a checkpoint covers are known."""
    whole = files.changes(turn)
    own = {call.id for call in writing_calls(turn.original, open_subagents=False)}
    states = {path: change.before for path, change in whole.items()}
    edits: dict[str, list[ToolCall]] = {}
    steps = []
    for number, call in enumerate(calls, 1):
        changes = {}
        if call.name in EDITING and call.state == "done" and call.id in own:
            recorded = recorded_path(call.outcome.file_path or call.arguments.file, turn)
            if (path := files.reader.place(recorded, turn.original)) in whole:
                edits.setdefault(path, []).append(call)
                after = replayed(files.store, path, whole[path].before, edits[path]).after
                if not same(states[path], after):
                    changes[path] = Change(path, states[path], after)
                states[path] = after
        steps.append(Step(number, call, changes, None))
    return steps
