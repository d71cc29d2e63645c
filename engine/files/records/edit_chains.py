"""Working out a file's bytes before and after each of a turn's edits, where there is no snapshot.

An edit tool's call can be replayed on Claude's backup. A command has no backup, and its patch has
only a few lines of the file. The rest comes from any known state of the file that the patch fits,
from which the patches are played backwards and forwards:

    the turn's edits    `sed`: b → B      Edit: c → C
    known               aBc               Claude backed the file up for the Edit, after the `sed`
    the chain           abc  aBc  aBC
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

from turnback.storage.claude.backups import replayed
from turnback.storage.claude.replay import DoesNotFit, replay
from turnback.storage.claude.shell_edits import patched
from turnback.storage.snapshots.objects import LostObject, ObjectStore
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import ANY_MODE, State
from turnback.storage.transcripts.entries import ToolCall
from turnback.storage.transcripts.tool_names import EDITING


class Chain(NamedTuple):
    """A turn's edits of one file, with the file's states around them."""

    edits: Sequence[ToolCall]
    states: Sequence[State | None]  # before the first edit, and after each

    @property
    def before(self) -> State | None:
        """The file as the turn's first edit found it, or None if that edit created it."""
        return self.states[0]

    @property
    def starts_with_edit_tool(self) -> bool:
        """Whether an edit tool, and not a shell command, was the first to change the file."""
        return self.edits[0].name in EDITING


class KnownState(NamedTuple):
    """A state that a file may have had around a turn, to which its patches can be fitted."""

    state: State | None
    lines_may_have_moved: bool = False  # between the turn and this state


def by_edit_tools(edits: Iterable[ToolCall]) -> list[ToolCall]:
    """Keeps the calls of tools such as Edit and Write, and drops those of shell commands."""
    return [edit for edit in edits if edit.name in EDITING]


def replayed_chain(store: ObjectStore, backup: State | None, edits: Sequence[ToolCall]) -> Chain:
    """Replays edit tools' calls on Claude's backup of a file, to get its state after each.

    From the first call that does not fit, the states are unknown.
    """
    states = [backup]
    for edit in edits:
        states.append(replayed(store, states[-1], edit))
    return Chain(edits, states)


def fitted_chain(
    scratch: Scratch, edits: Sequence[ToolCall], known_states: Iterable[KnownState]
) -> Chain | None:
    """Works out a file's state around each edit, from the first known state that all edits fit.

    This is how a command's patch, which has only a few lines, gives whole files. A known state is
    tried in two places: after the commands that came ahead of any edit tool, and before all edits.
    None if no state fits.
    """
    leading_commands = list(takewhile(lambda edit: edit.name not in EDITING, edits))
    for known in known_states:
        for edits_made in (len(leading_commands), 0):
            with suppress(DoesNotFit, LostObject):
                return _chain_through(scratch, edits, known, edits_made)
    return None


def _chain_through(
    scratch: Scratch, edits: Sequence[ToolCall], known: KnownState, edits_made: int
) -> Chain:
    """Builds a file's states around all edits, if `known` is its state after the first few.

    The first `edits_made` edits are played backwards from there, and the others forwards. Raises
    `DoesNotFit` if one cannot be, which shows that the guess was wrong.
    """
    states = [known.state._replace(mode=ANY_MODE) if known.state else None]
    shift = known.lines_may_have_moved
    for edit in reversed(edits[:edits_made]):
        states.insert(0, _state_across_edit(scratch, states[0], edit, backwards=True, shift=shift))
    for edit in edits[edits_made:]:
        states.append(_state_across_edit(scratch, states[-1], edit, backwards=False, shift=shift))
    return Chain(edits, [scratch.save(state) for state in states])


def _state_across_edit(
    scratch: Scratch, state: State | None, edit: ToolCall, *, backwards: bool, shift: bool
) -> State | None:
    """Applies an edit from the transcript to a file's state, or raises `DoesNotFit`.

    Only a command's patch can be applied `backwards`, to get the file as it was before. With
    `shift`, its lines may be found elsewhere than it says. None stands for no file.
    """
    if state and state.kind != "file":
        raise DoesNotFit
    content = scratch.get(state.blob) if state else None
    if edit.name in EDITING:
        content = replay(content, edit)
    else:
        content = patched(content, edit, backwards=backwards, shift=shift)
    return None if content is None else State("file", ANY_MODE, scratch.put(content))
