"""What was seen of a workspace during one prompt: a line of JSON for each observation."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from turnback.storage.errors import explain, require_version
from turnback.storage.files import append_private, is_plain_name
from turnback.storage.git.repository import Head
from turnback.storage.snapshots.objects import is_name
from turnback.storage.snapshots.state import Change, State

FORMAT = 1
Occasion = Literal["start", "open", "look", "close", "end", "error"]


class Observation(NamedTuple):
    moment: Occasion  # "open" and "close" frame one tool call, and a "look" is in its midst
    time: float
    workspace: str
    call: str = ""
    tree: str = ""  # the whole workspace, or else
    files: dict[str, State | None] | None = None  # the file of an edit tool and its folders
    head: Head | None = None
    not_by_call: tuple[str, ...] = ()  # paths last changed before the call really began
    reason: str = ""  # of an error
    elsewhere: str = ""  # the workspace that a command really ran in, if the snapshot lacks it
    changed_at: dict[str, float] | None = None  # of files whose author may depend on that
    private: str = ""  # `tree` with the ignored files in it
    git: str = ""  # the state of the repository
    # Of the call that it closes:
    took: float | None = None  # seconds
    brought: tuple[Change, ...] = ()  # by git, from commits or the stash, in order
    thrown: tuple[str, ...] = ()  # paths that it had git put back as they are committed
    made: tuple[str, ...] = ()  # commits
    is_late: bool = False  # no hook marked that moment, and this is the next look after it
    permission_mode: str = ""  # the session's, as Claude told the hook

    @property
    def whole(self) -> str:
        """The tree with all that was seen."""
        return self.private or self.tree


def log_path(data: Path, prompt_id: str) -> Path:
    return data / f"turns/{prompt_id}.jsonl"


def append(data: Path, prompt_id: str, observation: Observation) -> None:
    fields = {name: value for name, value in observation._asdict().items() if value}
    # The leading newline keeps this line whole even if the last writer was killed mid-line.
    line = "\n" + json.dumps({"version": FORMAT, **fields}, separators=(",", ":"))
    append_private(log_path(data, prompt_id), line.encode())


def read_log(path: Path) -> list[Observation]:
    """What cannot be read becomes an error that names the file, and has no workspace."""
    try:
        lines = path.read_bytes().split(b"\n")
    except FileNotFoundError:
        return []
    except OSError as error:
        return [Observation("error", 0, "", reason=f"its record cannot be read: {explain(error)}")]
    return [_parse(line, path) for line in lines if line] or [_damaged(path)]


def is_damaged(observations: Iterable[Observation]) -> bool:
    return not all(seen.workspace for seen in observations)


def objects_of(observations: Iterable[Observation]) -> set[str]:
    """The snapshots and single files that observations name."""
    names = set()
    for seen in observations:
        states = list((seen.files or {}).values())
        states += [state for change in seen.brought for state in (change.before, change.after)]
        names |= {seen.tree, seen.private, seen.git}
        names |= {state.blob for state in states if state and state.kind != "unknown"}
    return names - {""}


def has_log(data: Path, prompt_ids: Iterable[str]) -> bool:
    return any(is_plain_name(name) and log_path(data, name).exists() for name in prompt_ids)


def read_logs(data: Path, prompt_ids: Iterable[str]) -> list[Observation]:
    logs = [read_log(log_path(data, name)) for name in prompt_ids if is_plain_name(name)]
    found = [observation for log in logs for observation in log]
    return sorted(found, key=lambda seen: seen.time) if len(logs) > 1 else found


def _parse(line: bytes, path: Path) -> Observation:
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
            files and {name: state and State(*state) for name, state in files.items()},
            Head(*fields["head"][:2]) if "head" in fields else None,
            tuple(fields.get("not_by_call", ())),
            fields.get("reason", ""),
            fields.get("elsewhere", ""),
            fields.get("changed_at"),
            fields.get("private", ""),
            fields.get("git", ""),
            fields.get("took"),
            tuple(
                Change(name, *(state and State(*state) for state in sides))
                for name, *sides in fields.get("brought", ())
            ),
            tuple(fields.get("thrown", ())),
            tuple(fields.get("made", ())),
            bool(fields.get("is_late")),
            str(fields.get("permission_mode", "")),
        )
        return seen if _is_well_formed(seen) else _damaged(path)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return _damaged(path)


def _is_well_formed(seen: Observation) -> bool:
    times = (seen.time, seen.took or 0, *(seen.changed_at or {}).values())
    texts = (seen.workspace, seen.call, seen.reason, seen.elsewhere, seen.tree, *seen.not_by_call)
    return (
        seen.moment in ("start", "open", "look", "close", "end", "error")
        and set(map(type, times)) <= {int, float}
        and set(map(type, texts)) == {str}
        and all(map(is_name, filter(None, (seen.tree, seen.private, seen.git))))
        and all(name.isalnum() for name in seen.made)
        and all(_is_state(s) for c in seen.brought for s in (c.before, c.after) if s)
        and (not seen.files or all(map(_is_state, filter(None, seen.files.values()))))
    )


def _is_state(state: State) -> bool:
    has_name = state.kind == "unknown" or state.blob == "" or is_name(state.blob)
    is_known = state.kind in ("file", "link", "folder", "unknown")
    return is_known and has_name and isinstance(state.mode, int)


def _damaged(path: Path) -> Observation:
    return Observation("error", 0, "", reason=f"its record {path} is damaged")
