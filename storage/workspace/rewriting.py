"""Replacing the last commits of a git branch, as a rebase would. Only `apply` calls it.

The new commits are made beside the old ones, with no checkout. One write then moves the ref.
"""

import os
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from turnback.storage.errors import Failure, Refusal
from turnback.storage.git import entries
from turnback.storage.git.commit_command import run_hook, run_with_voice
from turnback.storage.git.commit_range import commits_from, require_rewritable
from turnback.storage.git.entries import Differing, mode_of, object_of
from turnback.storage.git.habits import Voice
from turnback.storage.git.index_lock import IndexLock
from turnback.storage.git.repository import Head, read_head
from turnback.storage.git.running import git, git_says
from turnback.storage.git.writing import GitWrite, chained, moving, write_git
from turnback.storage.threads import stop_if_abandoned
from turnback.storage.workspace.committing import require_no_conflicts
from turnback.storage.workspace.journal import Journal, MadeCommit, Operation
from turnback.storage.workspace.plan import Rewrite
from turnback.storage.workspace.replaying import Replay, Step, Version
from turnback.storage.workspace.restaging import NewEntry, following_commit
from turnback.storage.workspace.writing import StalePlan

_SCRATCH_REF = b"refs/turnback/scratch"  # fast-import needs a name, which is never written


def rewrite_commits(
    lock: IndexLock, journal: Journal, operation: Operation, rewrite: Rewrite, voice: Voice
) -> Operation:
    """Replace the git branch's last commits with folded, reworded or dropped ones.

    The commits that the operation has made so far are the fixups to fold. Returns the operation
    with the new commits in their place.
    """
    lock.take()
    root, fixups = lock.root, [made.commit for made in operation.commits]
    head = rewrite.head._replace(commit=fixups[-1]) if fixups else rewrite.head
    if read_head(root) != head:
        raise StalePlan("Someone else has committed meanwhile.")
    commits = commits_from(root, rewrite.oldest, head.commit)
    require_rewritable(root, commits[0], head.ref)
    base = "".join(commits[0].parents)
    run_hook(root, rewrite.habits, ["pre-rebase", base or "--root"], voice)

    steps = _steps_after(lock, list(map(Step.of, commits)), fixups, rewrite, voice)
    made = list(_make_commits(lock, base, steps, rewrite, voice))
    writes = _writes_to_tip(root, head, made[-1].commit if made else base, rewrite)
    old_names = [commit.name for commit in commits if commit.name not in fixups]
    renamed = _new_names(old_names, steps, made)
    done = replace(operation, git=chained(operation.git, writes), renamed=renamed)
    journal.begin(replace(done, commits=(*operation.commits, *made)))  # a kill finds either
    write_git(lock, writes, operation.title)
    return replace(done, commits=tuple(made))


def _writes_to_tip(root: str, head: Head, tip: str, rewrite: Rewrite) -> list[GitWrite]:
    """The writes that move the git branch and the index to a rewrite's last new commit.

    As a last check, only a drop may end in other files than the old commits did.
    """
    if not tip:
        raise Refusal("That would leave this git branch with no commit.")
    changed = entries.between(root, head.commit, tip)
    if changed and not rewrite.drop:
        raise Failure("The rewritten commits would give different files, so the old ones stay.")
    return [*moving(head, tip), *_index_following(root, head, changed)]


def _new_names(
    old_names: Sequence[str], steps: Sequence[Step], made: Sequence[MadeCommit]
) -> dict[str, str]:
    """Map each commit that a rewrite replaced to the one made for it, or to "" if it is gone."""
    renamed = {step.commit.name: new.commit for step, new in zip(steps, made, strict=True)}
    return renamed | {name: "" for name in old_names if name not in renamed}


def tell_of_rewrite(root: str, operation: Operation, rewrite: Rewrite, voice: Voice) -> None:
    """End a rewrite like a rebase: copy git's notes to the new commits and run `post-rewrite`."""
    pairs = "".join(f"{old} {new}\n" for old, new in operation.renamed.items() if new).encode()
    if pairs:
        git(["notes", "copy", "--for-rewrite=rebase"], root, pairs, check=False, as_user=True)
        run_hook(root, rewrite.habits, ["post-rewrite", "rebase"], voice, pairs, may_refuse=False)


def _steps_after(
    lock: IndexLock, steps: list[Step], fixups: Sequence[str], rewrite: Rewrite, voice: Voice
) -> list[Step]:
    """The commits as they are to be, once a rewrite's folds, drop and new message are applied."""
    moved = (step for step in steps if step.commit.name in (*fixups, rewrite.drop))
    replay = Replay(lock.root, steps, (path for step in moved for path in step.changes))
    for fixup, target in zip(fixups, rewrite.targets, strict=False):
        replay.fold(replay.step(fixup), replay.step(target))
    if rewrite.drop:
        replay.drop(replay.step(rewrite.drop))
    if rewrite.message is not None:
        replay.step(rewrite.oldest).message = _message_after_hooks(lock, rewrite, voice)
    return replay.remaining()


def _index_following(root: str, head: Head, changed: Mapping[str, Differing]) -> list[GitWrite]:
    """The writes that take a dropped commit's change out of git's index.

    Whatever else is staged stays. `changed` is how the new last commit differs from the old one,
    and is empty unless a commit was dropped.
    """
    if not changed:
        return []
    staged = entries.staged_over(root, head.commit)
    require_no_conflicts(staged)
    return following_commit(root, changed, staged, dict.fromkeys(changed), {})


def _message_after_hooks(lock: IndexLock, rewrite: Rewrite, voice: Voice) -> str:
    """Pass a reworded commit's message through the user's message hooks, and return the result."""
    root, file = lock.root, lock.message
    file.write_bytes(os.fsencode(f"{rewrite.message}\n"))
    run_hook(root, rewrite.habits, ["prepare-commit-msg", str(file), "message"], voice)
    run_hook(root, rewrite.habits, ["commit-msg", str(file)], voice)
    if message := os.fsdecode(git(["stripspace"], root, file.read_bytes()).stdout):
        return message
    raise Refusal("A commit needs a message.")


def _make_commits(
    lock: IndexLock, base: str, steps: Sequence[Step], rewrite: Rewrite, voice: Voice
) -> Iterator[MadeCommit]:
    """Make the rewritten commits, `steps`, in order on top of `base`, without moving any ref.

    Each keeps its author and its dates. The committer is the user, who signs if they usually do.
    """
    imported = _import_commits(lock.root, base, steps)
    parent = base
    for step, unsigned in zip(steps, imported, strict=True):
        is_signed = rewrite.habits.signs
        parent = _signed(lock, step, unsigned, parent, voice) if is_signed else unsigned
        yield MadeCommit(parent, step.message.partition("\n")[0], tuple(sorted(step.changes)))


def _signed(lock: IndexLock, step: Step, unsigned: str, parent: str, voice: Voice) -> str:
    """Make a signed copy of the rewritten commit `unsigned` on that parent, and return its hash.

    `git fast-import`, which made the unsigned one, cannot sign.
    """
    stop_if_abandoned()
    old = step.commit
    lock.message.write_bytes(os.fsencode(step.message))
    command = ["git", "-c", "i18n.commitEncoding=UTF-8", "commit-tree", "-F", str(lock.message)]
    command += ["-S", f"{unsigned}^{{tree}}", *(["-p", parent] if parent else [])]
    about = {
        "GIT_AUTHOR_NAME": old.author,
        "GIT_AUTHOR_EMAIL": old.email,
        "GIT_AUTHOR_DATE": f"@{old.authored}",
        "GIT_COMMITTER_DATE": f"@{old.committed}",
    }
    return run_with_voice(command, lock.root, about, voice).decode().strip()


def _import_commits(root: str, base: str, steps: Sequence[Step]) -> list[str]:
    """Make the rewritten commits, unsigned, on top of the commit `base`, and return their hashes.

    One run of `git fast-import` does it, with no checkout and no ref moved.
    """
    committer, script = _committer(root), []
    for number, step in enumerate(steps, 1):
        old, message = step.commit, os.fsencode(step.message)
        script.append(b"commit %s\nmark :%d\n" % (_SCRATCH_REF, number))
        script.append(os.fsencode(f"author {old.author} <{old.email}> {old.authored}\n"))
        script.append(os.fsencode(f"committer {committer} {old.committed}\n"))
        script.append(b"data %d\n%s\n" % (len(message), message))
        if base and number == 1:
            script.append(f"from {base}\n".encode())
        deletions_first = sorted(step.changes, key=lambda path: bool(step.changes[path].new))
        script += (_file_command(path, step.changes[path].new) for path in deletions_first)
        script.append(b"\nget-mark :%d\n" % number)
    script.append(b"reset %s\n\n" % _SCRATCH_REF)
    return git(["fast-import", "--quiet"], root, b"".join(script)).stdout.decode().split()


def _committer(root: str) -> str:
    """The user's name and address for rewritten commits, as in "Pat <pat@example.org>"."""
    if found := git_says(["var", "GIT_COMMITTER_IDENT"], root, as_user=True):
        return found[: found.rindex(">") + 1]
    raise Refusal("git does not know who you are. Set user.name and user.email with `git config`.")


def _file_command(path: str, version: Version) -> bytes:
    """The `git fast-import` command that gives a path this version in a commit, or deletes it."""
    quoted = b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
    if isinstance(version, NewEntry):
        mode, content = version.mode.encode(), version.content
        return b"M %s inline %s\ndata %d\n%s\n" % (mode, quoted, len(content), content)
    if not version:
        return b"D %s\n" % quoted
    return b"M %s %s %s\n" % (mode_of(version).encode(), object_of(version).encode(), quoted)
