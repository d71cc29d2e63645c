"""What was seen of a workspace during one prompt: a line of JSON for each observation."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from turnback.storage.errors import explain, require_version
from turnback.storage.files import append_private, is_plain_name
from turnback.storage.git.repository import Head
from turnback.storage.snapshots.objects import is_name
from turnback.storage.snapshots.state import Change, State

FORMAT = 1
Occasion = Literal["start", "open", "look", "close", "end", "error"]


class Observation(NamedTuple):
    """One look at a workspace, at a turn's start or end or around one of its tool calls."""

    moment: Occasion  # "open" and "close" frame one tool call, and a "look" is in its midst
    time: float
    workspace: str
    call: str = ""
    tree: str = ""  # a snapshot of the whole workspace
    files: dict[str, State | None] | None = None  # or only an edit tool's file and its folders
    head: Head | None = None
    not_by_call: tuple[str, ...] = ()  # paths last changed before the call really began
    reason: str = ""  # why there is no snapshot, for an "error"
    elsewhere: str = ""  # the workspace that a command really ran in, if the snapshot lacks it
    changed_at: dict[str, float] | None = None  # files' times, where they may tell the author
    private: str = ""  # `tree` with the ignored files in it
    git: str = ""  # the id of the repository's stored state
    # Of the call that it closes:
    took: float | None = None  # seconds
    brought: tuple[Change, ...] = ()  # by git, from commits or the stash, in order
    thrown: tuple[str, ...] = ()  # paths that it had git put back as they are committed
    made: tuple[str, ...] = ()  # the commits that it made
    is_late: bool = False  # no hook marked that moment, and this is the next look after it
    permission_mode: str = ""  # the session's, as Claude told the hook

    @property
    def whole(self) -> str:
        """The snapshot with the ignored files in it, or the plain one if there is no other."""
        return self.private or self.tree


def log_path(data: Path, prompt_id: str) -> Path:
    return data / f"turns/{prompt_id}.jsonl"


def append(data: Path, prompt_id: str, observation: Observation) -> None:
    """Add an observation to a prompt's turn log. Fields that are empty are left out."""
    fields = {name: value for name, value in observation._asdict().items() if value}
    # The leading newline keeps this line whole even if the last writer was killed mid-line.
    line = "\n" + json.dumps({"version": FORMAT, **fields}, separators=(",", ":"))
    append_private(log_path(data, prompt_id), line.encode())


def read_log(path: Path) -> list[Observation]:
    """The observations in a turn log, or none if there is no log.

    What cannot be read becomes an "error" observation that says so, and has no workspace.
    """
    try:
        lines = path.read_bytes().split(b"\n")
    except FileNotFoundError:
        return []
    except OSError as error:
        return [Observation("error", 0, "", reason=f"its record cannot be read: {explain(error)}")]
    return [_parse(line, path) for line in lines if line] or [_damaged(path)]


def is_damaged(observations: Iterable[Observation]) -> bool:
    """Whether any of these observations stands for a line or a log that could not be read."""
    return not all(seen.workspace for seen in observations)


def objects_of(observations: Iterable[Observation]) -> set[str]:
    """The ids of the snapshots, git states and single files that observations refer to."""
    names = set()
    for seen in observations:
        names |= {seen.tree, seen.private, seen.git}
        names |= {state.blob for state in _states_in(seen) if state.kind != "unknown"}
    return names - {""}


def has_log(data: Path, prompt_ids: Iterable[str]) -> bool:
    """Whether any of these prompts has a turn log."""
    return any(is_plain_name(name) and log_path(data, name).exists() for name in prompt_ids)


def read_logs(data: Path, prompt_ids: Iterable[str]) -> list[Observation]:
    """The observations of several prompts as one list, in order of time."""
    logs = [read_log(log_path(data, name)) for name in prompt_ids if is_plain_name(name)]
    found = [observation for log in logs for observation in log]
    return sorted(found, key=lambda seen: seen.time) if len(logs) > 1 else found


def _parse(line: bytes, path: Path) -> Observation:
    """The observation on one line of a turn log, or an "error" one if the line is damaged."""
    try:
        fields = json.loads(line.decode())
        require_version(fields["version"], FORMAT, path)
        files = fields.get("files")
        seen = Observation(
            fields["moment"],
            fields["time"],
            fields["workspace"],
            fields.get("call", ""),
            fields.get("tree", ""),
            files and {name: _state_from(state) for name, state in files.items()},
            Head(*fields["head"][: len(Head._fields)]) if "head" in fields else None,
            tuple(fields.get("not_by_call", ())),
            fields.get("reason", ""),
            fields.get("elsewhere", ""),
            fields.get("changed_at"),
            fields.get("private", ""),
            fields.get("git", ""),
            fields.get("took"),
            tuple(
                Change(name, _state_from(before), _state_from(after))
                for name, before, after in fields.get("brought", ())
            ),
            tuple(fields.get("thrown", ())),
            tuple(fields.get("made", ())),
            bool(fields.get("is_late")),
            str(fields.get("permission_mode", "")),
        )
        return seen if _is_well_formed(seen) else _damaged(path)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return _damaged(path)


def _state_from(stored: Any) -> Any:
    """The `State` that a list in a turn log stands for. Null, for an absent path, stays None."""
    return stored and State(*stored)


def _is_well_formed(seen: Observation) -> bool:
    """Whether an observation from a log has values of the right types, and ids that are ids."""
    times = (seen.time, seen.took or 0, *(seen.changed_at or {}).values())
    texts = (seen.workspace, seen.call, seen.reason, seen.elsewhere, seen.tree, *seen.not_by_call)
    return (
        seen.moment in ("start", "open", "look", "close", "end", "error")
        and set(map(type, times)) <= {int, float}
        and set(map(type, texts)) == {str}
        and all(map(is_name, filter(None, (seen.tree, seen.private, seen.git))))
        and all(name.isalnum() for name in seen.made)
        and all(map(_is_state, _states_in(seen)))
    )


def _states_in(seen: Observation) -> list[State]:
    """The states of single files that an observation holds, apart from its snapshots."""
    states = list(seen.files.values()) if seen.files else []
    for change in seen.brought:
        states += (change.before, change.after)
    return list(filter(None, states))


def _is_state(state: State) -> bool:
    """Whether a state from a turn log has a known kind, a mode and a well-formed id."""
    has_name = state.kind == "unknown" or state.blob == "" or is_name(state.blob)
    is_known = state.kind in ("file", "link", "folder", "unknown")
    return is_known and has_name and isinstance(state.mode, int)


def _damaged(path: Path) -> Observation:
    """The observation that stands for a damaged line of a turn log."""
    return Observation("error", 0, "", reason=f"its record {path} is damaged")
