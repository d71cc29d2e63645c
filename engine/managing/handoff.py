"""Handoffs: notes of a session's unfinished work, for another session to go on from.

A handoff lists what a restart would leave behind, and is written without a model call.
"""

import asyncio
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from turnback.engine.agent.contract import Unattended
from turnback.engine.files.records.path_mapper import workspace_of
from turnback.engine.managing.masking import masked
from turnback.engine.runs.resume import execute, new_run, resumed_run
from turnback.engine.sessions.catalog import Catalog
from turnback.engine.sessions.fork import make_fork
from turnback.engine.sessions.history import History, load_history
from turnback.engine.sessions.require_directory import require_directory
from turnback.storage.archive.package import remove_paths
from turnback.storage.claude.tasks import give_tasks, open_tasks, task_files, with_texts
from turnback.storage.errors import Failure, Refusal, require_version
from turnback.storage.files import write_private
from turnback.storage.git.repository import git_folder
from turnback.storage.git.status import differing_paths
from turnback.storage.strings import count, one_line
from turnback.storage.threads import reading
from turnback.storage.transcripts.entries import Entry, Said, ToolCall, message_in, prompt_in
from turnback.storage.transcripts.model import Branch
from turnback.storage.transcripts.unfinished import Unfinished

FORMAT = 1
_NOTE_LINES = 10
_MOST_FILES = 100


class Handoff(Struct, frozen=True):
    """A session's latest work and all that it has left open, with secrets masked."""

    id: str
    title: str
    cwd: str
    created: float
    note: tuple[str, ...]
    tasks: tuple[str, ...]
    loops: tuple[str, ...]
    background: tuple[str, ...]
    uncommitted: tuple[str, ...]
    task_files: dict[str, str] = {}
    version: int = FORMAT

    @property
    def sections(self) -> list[tuple[str, tuple[str, ...]]]:
        """The handoff's headings, each with its lines. A long list of files is cut short."""
        files = self.uncommitted[:_MOST_FILES]
        if len(self.uncommitted) > _MOST_FILES:
            files += (f"and {len(self.uncommitted) - _MOST_FILES:,} more",)
        return [
            ("Latest work", self.note),
            ("Open tasks", self.tasks),
            ("Scheduled loops", self.loops),
            ("Background commands that may still run", self.background),
            ("Uncommitted files", files),
        ]

    @property
    def text(self) -> str:
        parts = [f"Handoff from “{self.title}”"]
        for head, lines in self.sections:
            parts.append("\n".join([f"{head}:", *(f"- {line}" for line in lines or ("none",))]))
        return "\n\n".join(parts)


class Restored(Struct, frozen=True):
    """What a session got from a handoff, and what the person has to start again themselves."""

    id: str
    restored: tuple[str, ...]
    restart_by_hand: tuple[str, ...]


async def make_handoff(catalog: Catalog, branch: Branch) -> Handoff:
    return await reading(_make, catalog, await load_history(catalog, branch))


def handoff_folder(catalog: Catalog, branch: Branch) -> Path:
    return catalog.folders.data / "handoffs" / branch.id


def has_saved(catalog: Catalog, branch: Branch) -> bool:
    return (handoff_folder(catalog, branch) / "manifest.json").exists()


def save_handoff(catalog: Catalog, branch: Branch, handoff: Handoff) -> Path:
    """Saves a handoff as a note to read and a manifest to restore, and returns their folder."""
    folder = handoff_folder(catalog, branch)
    write_private(folder / "handoff.md", f"{handoff.text}\n".encode())
    write_private(folder / "manifest.json", msgspec.json.format(msgspec.json.encode(handoff)))
    return folder


async def restore_handoff(catalog: Catalog, branch: Branch, into: Branch | None) -> Restored:
    """Gives a branch's saved handoff to `into`, or to a fresh session, and then deletes it.

    The note goes into the conversation without a model call, and open tasks go into its task list.
    """
    handoff = _load(handoff_folder(catalog, branch) / "manifest.json")
    if into is None and branch.worktree:  # a fork before turn 1 is fresh, and keeps the worktree
        into = await make_fork(catalog, branch, 0)
    if into:
        spec = await resumed_run(catalog, into, handoff.text, catalog.config.run)
    else:
        require_directory(branch)
        spec = new_run(branch.cwd, handoff.text, catalog.config.run)
    result = await execute(catalog, replace(spec, ask_model=False), Unattended(), asyncio.Event())
    if result.status != "done":
        raise Failure(f"{result.problem} The handoff is still saved.")
    files = {name: text.encode() for name, text in handoff.task_files.items()}
    tasks = give_tasks(catalog.folders.claude, spec.session, files)
    remove_paths([handoff_folder(catalog, branch)])
    restored = ["the note, as context for the next prompt"]
    if tasks:
        restored.append(count(tasks, "open task"))
    if len(handoff.tasks) > tasks:
        restored.append(f"{count(len(handoff.tasks) - tasks, 'open task')}, as text only")
    loops = () if spec.session == branch.session else handoff.loops  # a resume keeps its own
    return Restored(spec.session, tuple(restored), (*loops, *handoff.background))


def _load(path: Path) -> Handoff:
    """Reads a saved handoff's manifest, and raises if it is missing, damaged or too new."""
    try:
        handoff = msgspec.json.decode(path.read_bytes(), type=Handoff)
    except FileNotFoundError as error:
        raise Refusal("No handoff is saved for this session. Save one first.") from error
    except msgspec.DecodeError as error:
        raise Failure(f"{path} is damaged ({error}). Save the handoff again.") from error
    require_version(handoff.version, FORMAT, path)
    return handoff


def _line(text: str) -> str:
    """Masks a text and cuts it to one short line for a handoff."""
    return one_line(masked(text), 160)  # masked first, or the cut could hide a secret's shape


def _make(catalog: Catalog, history: History) -> Handoff:
    """Builds a handoff from a branch's transcript, its task list and its uncommitted files."""
    branch = history.branch
    unfinished, entries = Unfinished(), list[Entry]()
    for turn in history.turns:
        entries = turn.entries()
        unfinished.follow(entries)
    folders = catalog.folders
    home = folders.archived_copies if branch.archived else folders.claude
    files = task_files(home, branch.session)
    tasks = open_tasks(files)
    listed = [f"{task.subject} ({task.status})" for task in tasks.values()]
    root = workspace_of(catalog, branch).root
    return Handoff(
        id=branch.id,
        title=_line(branch.own_title),
        cwd=branch.cwd,
        created=time.time(),
        note=tuple(_note(history, entries)),
        tasks=tuple(map(_line, [*listed, *unfinished.todos])),
        loops=tuple(map(_line, unfinished.loops.values())),
        background=tuple(map(_line, unfinished.background.values())),
        uncommitted=tuple(map(one_line, _uncommitted(root))),
        task_files={name: with_texts(files[name], masked) for name in tasks},
    )


def _uncommitted(root: str) -> list[str]:
    """Returns the paths that differ from git's HEAD, or none if git cannot tell."""
    with suppress(Failure, OSError):  # a handoff is of use without git too
        return sorted(differing_paths(root)) if git_folder(root) else []
    return []


def _note(history: History, entries: list[Entry]) -> list[str]:
    """Sums up the last turn, whose `entries` are given: its prompt, last calls and last reply."""
    if not history.turns:
        return []
    last = history.turns[-1]
    asked = prompt_in(entries) or message_in(entries)
    lines = [f"Turn {last.number} ({last.status}): {_line(asked)}"]
    calls = [entry for entry in entries if isinstance(entry, ToolCall)][-3:]
    for call in calls:
        target = call.target.removeprefix(f"{history.branch.cwd}/")
        lines.append(f"{call.name} {_line(target)} ({call.state})")
    lines += [f"Said: {_line(line)}" for line in _lines_of_last_reply(entries)]
    return lines[:_NOTE_LINES]


def _lines_of_last_reply(entries: list[Entry]) -> list[str]:
    """Returns the agent's last message in a turn, masked, as its lines that are not blank."""
    replies = [entry.text for entry in entries if isinstance(entry, Said) and entry.who == "agent"]
    if not replies:
        return []
    return [line for line in masked(replies[-1]).splitlines() if line.strip()]
