"""Giving an end to the commands that never returned, so that what they did can be undone."""

from collections.abc import Callable, Mapping, Sequence

from turnback.storage.snapshots.turn_log import Observation

_TIME_TO_DIE = 1.0  # seconds for which a command may still write once it is told to stop


def with_every_command_closed(
    observations: Sequence[Observation], end_times: Callable[[], Mapping[str, float]]
) -> list[Observation]:
    """Adds to a turn's log a close for each command whose end no hook saw, as after an interrupt.

    Without a close, what the command did would have no author, and undo would leave it. The next
    snapshot stands in, marked as late. `end_times` gives the ids of the calls that ran, each with
    the time it ended or else 0. A call that was denied has no close either, and needs none.

        start  open(rm)                       end, late     as the hooks wrote it
        start  open(rm)  close(rm), late      end, late     as it is returned
    """
    observations = _with_looks_as_closes(observations, end_times)
    unclosed = _unclosed_commands(observations)
    ended_at = end_times() if unclosed else {}
    closes: dict[int, list[Observation]] = {}
    for call, opened in unclosed.items():
        index = _next_look(observations, opened, ended_at[call]) if call in ended_at else None
        if index is not None:
            closes.setdefault(index, []).append(
                _as_close(observations[index], call, ended_at[call])
            )

    completed = []
    for index, seen in enumerate(observations):
        completed += closes.get(index, [])
        # A late end that closes nothing was a false alarm, as when the command did return.
        if not seen.is_late or index in closes:
            completed.append(seen)
    return completed


def _with_looks_as_closes(
    observations: Sequence[Observation], end_times: Callable[[], Mapping[str, float]]
) -> Sequence[Observation]:
    """Turns the last look at each command that still runs into a close, and drops other looks.

    A "look" is an observation taken in the midst of a command. As a close, it lets the record show
    what the command has done so far.
    """
    if all(seen.moment != "look" for seen in observations):
        return observations
    running = {call for call, ended in end_times().items() if not ended}
    last = _last_of_each(observations, running)
    kept = []
    for seen in observations:
        if seen.moment != "look":
            kept.append(seen)
        elif seen is last.get(seen.call):
            kept.append(seen._replace(moment="close"))
    return kept


def _last_of_each(observations: Sequence[Observation], calls: set[str]) -> dict[str, Observation]:
    """The newest observation that was taken for each of these tool calls, by the call's id."""
    return {seen.call: seen for seen in observations if seen.call in calls}


def _unclosed_commands(observations: Sequence[Observation]) -> dict[str, int]:
    """Finds the commands that opened and never closed, each with the index of its last open.

    A command's open is a whole snapshot, which tells it from an edit tool's.
    """
    closed = {seen.call for seen in observations if seen.moment == "close"}
    return {
        seen.call: index
        for index, seen in enumerate(observations)
        if seen.moment == "open" and seen.tree and seen.call not in closed
    }


def _next_look(observations: Sequence[Observation], opened: int, ended: float) -> int | None:
    """The index of the snapshot that stands in for the close of a command that never returned.

    It is the first after the time `ended`, or failing that, the last end of the turn. `opened` is
    the index of the command's open. None if there is no such snapshot.
    """
    later = [index for index in range(opened + 1, len(observations)) if observations[index].tree]
    for index in later:
        if ended and observations[index].time >= ended:
            return index
    ends = [index for index in later if observations[index].moment == "end"]
    return ends[-1] if ends else None


def _as_close(look: Observation, call: str, ended: float) -> Observation:
    """Makes a late close for a stopped command out of the next snapshot after it.

    Files that were written after the command had stopped are marked as not its doing. What the
    snapshot says of git's work is dropped, unless it was taken for this very call.
    """
    written = (look.changed_at or {}) if ended else {}
    afterwards = [path for path, time in written.items() if time > ended + _TIME_TO_DIE]
    close = look._replace(
        moment="close", call=call, is_late=True, not_by_call=(*look.not_by_call, *afterwards)
    )
    is_about_call = look.call == call
    return close if is_about_call else close._replace(brought=(), thrown=(), made=())
