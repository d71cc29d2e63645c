"""What the catalog adds to the branches in transcripts, from fork records and processes."""

from collections.abc import Mapping

from msgspec.structs import replace

from turnback.storage.claude.processes import Process
from turnback.storage.forks import Fork
from turnback.storage.transcripts.model import Branch


def forks_without_transcript(forks: Mapping[str, Fork], stored: list[Branch]) -> list[Branch]:
    """Returns a stand-in branch for each fork that must be listed though it has no transcript.

    One that has had no prompt has none yet, and a worktree must stay within reach, whatever became
    of its transcript.
    """
    must_show = [fork for fork in forks.values() if fork.unstarted or fork.worktree]
    if not must_show:
        return []
    ids = {branch.id for branch in stored}
    missing = [fork for fork in must_show if fork.id not in ids]
    ids.update(fork.id for fork in missing)
    return [_without_file(fork, has_parent=fork.parent in ids) for fork in missing]


def with_damage(branch: Branch, damaged: Mapping[str, str]) -> Branch:
    """Marks a branch whose fork record is damaged, and takes away its directory, now in doubt."""
    if branch.session not in damaged:
        return branch
    return replace(branch, cwd="", damage=damaged[branch.session])


def mark_running(branches: dict[str, Branch], processes: Mapping[str, Process]) -> None:
    """Marks, in place, each session whose process is amid a turn, and what it waits for."""
    for session, process in processes.items():
        if session in branches and process.is_amid_turn:
            need = (process.waiting_for or "input needed") if process.status == "waiting" else ""
            branches[session] = replace(branches[session], status="running", waiting_for=need)


def _without_file(fork: Fork, *, has_parent: bool) -> Branch:
    """Makes a branch with no turns from a fork's record, for a fork that has no transcript."""
    return Branch(
        id=fork.id,
        session=fork.id,
        file="",
        title="(no prompt yet)" if fork.unstarted else "(a worktree with no transcript)",
        cwd=fork.cwd,
        parent=fork.parent if has_parent else None,
        shared_turns=0,
        turns=0,
        status="done",
        started=fork.created,
        updated=fork.created,
        worktree=fork.worktree is not None,
    )
