"""Giving an end to the commands that never returned, so that what they did can be undone."""

from collections.abc import Callable, Mapping, Sequence

from turnback.storage.snapshots.turn_log import Observation

_TIME_TO_DIE = 1.0  # seconds for which a command may still write once it is told to stop


def with_every_command_closed(
    observations: Sequence[Observation], end_times: Callable[[], Mapping[str, float]]
) -> list[Observation]:
    """Adds a late close for each command that ran and has none, at the next look after it.

    `end_times` gives the ids of the calls that ran, each with the time it ended or else 0. A call
    that was denied has no close either, and needs none.

        start  open(rm)                       end, late     as the hooks wrote it
        start  open(rm)  close(rm), late      end, late     as it is returned
    """
    observations = _with_looks_as_closes(observations, end_times)
    unclosed = _unclosed_commands(observations)
    ran = end_times() if unclosed else {}
    closes: dict[int, list[Observation]] = {}
    for call in (call for call in unclosed if call in ran):
        at = _next_look(observations, unclosed[call], ran[call])
        if at is not None:
            closes.setdefault(at, []).append(_as_close(observations[at], call, ran[call]))

    completed = []
    for at, seen in enumerate(observations):
        completed += closes.get(at, [])
        # A late end that closes nothing was a false alarm, as when the command did return.
        if not seen.is_late or at in closes:
            completed.append(seen)
    return completed


def _with_looks_as_closes(
    observations: Sequence[Observation], end_times: Callable[[], Mapping[str, float]]
) -> Sequence[Observation]:
    """The last look at a command that still runs closes it for now. Other looks are dropped."""
    if all(seen.moment != "look" for seen in observations):
        return observations
    running = {call for call, ended in end_times().items() if not ended}
    last = {seen.call: seen for seen in observations if seen.call in running}
    return [
        seen._replace(moment="close") if seen.moment == "look" else seen
        for seen in observations
        if seen.moment != "look" or seen is last.get(seen.call)
    ]


def _unclosed_commands(observations: Sequence[Observation]) -> dict[str, int]:
    """Where each last opened."""
    closed = {seen.call for seen in observations if seen.moment == "close"}
    return {
        seen.call: at
        for at, seen in enumerate(observations)
        if seen.moment == "open" and seen.tree and seen.call not in closed
    }


def _next_look(observations: Sequence[Observation], opened: int, ended: float) -> int | None:
    """The first snapshot after the call ended, or if that time is unknown, the turn's last end."""
    later = [at for at in range(opened + 1, len(observations)) if observations[at].tree]
    after_it = [at for at in later if ended and observations[at].time >= ended]
    ends = [at for at in later if observations[at].moment == "end"]
    if after_it:
        return after_it[0]
    return ends[-1] if ends else None


def _as_close(look: Observation, call: str, ended: float) -> Observation:
    """What was written after the call had stopped is not its doing."""
    written = (look.changed_at or {}) if ended else {}
    afterwards = [path for path, time in written.items() if time > ended + _TIME_TO_DIE]
    close = look._replace(
        moment="close", call=call, is_late=True, not_by_call=(*look.not_by_call, *afterwards)
    )
    is_about_call = look.call == call
    return close if is_about_call else close._replace(brought=(), thrown=(), made=())
