"""Making a series of commits through the user's git, and leaving what they staged as it is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnback.engine.files.now import snapshot_now
from turnback.engine.files.tree import Tree
from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import Picked
from turnback.engine.review.series import Draft
from turnback.storage.errors import Refusal
from turnback.storage.git import users_git
from turnback.storage.git.repository import git_folder, read_head
from turnback.storage.git.running import git
from turnback.storage.git.state import BRANCH, entries_of, index_entries, read_state, standing_of
from turnback.storage.git.writing import INDEX, GitWrite, write_git
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import State, parents_of
from turnback.storage.snapshots.trees import Trees
from turnback.storage.strings import count, one_line
from turnback.storage.text.merge import OnClash, merge
from turnback.storage.workspace.apply import journal_commits


class Committed(NamedTuple):
    commit: str | None  # None until it is made
    subject: str
    files: list[str]
    changed_by_hooks: list[str] = []


def require_committable(review: Review) -> None:
    root = review.workspace.root
    if not git_folder(root):
        raise Refusal(f"{root} is no git repository, so there is nothing to commit to.")
    users_git.require_ready_to_commit(root)
    if read_head(root).commit != review.base:
        raise Refusal("HEAD is not where this review starts. Look at it again, since HEAD.")


def tree_after(review: Review, drafts: Sequence[Draft]) -> Tree:
    """The files as the last of these commits would have them."""
    picked, store = [{}, *_running_totals(drafts)][-1], review.workspace.store
    tree = Tree(Trees(store), snapshot_now(review.catalog, review.workspace), commit=review.base)
    states = {
        path: review.store.save(file.state_with(picked.get(path, Picked())))
        for path, file in review.files.items()
        if file.change.is_recorded
    }
    above = {folder for path in states if states[path] for folder in parents_of(path)}
    folders = {folder: State("folder", 0o755) for folder in above if not tree.get(folder)}
    return tree.with_paths(states | folders)


def commit_series(review: Review, drafts: Sequence[Draft]) -> list[Committed]:
    """All of it or nothing. Call it in a thread."""
    root, made = review.workspace.root, list[Committed]()

    def make() -> list[GitWrite]:
        require_committable(review)
        head = read_head(root)
        ref = "HEAD" if head.branch == "HEAD" else BRANCH + head.branch
        try:
            made.extend(_commit_each(review, drafts))
        except BaseException:
            if made:
                write_git(
                    root, [GitWrite(ref, made[-1].commit or "", head.commit)], "commit refused"
                )
            raise
        tip = read_head(root).commit
        on_branch = [GitWrite("HEAD", ref, ref)] * (ref != "HEAD")
        return [
            *on_branch,
            GitWrite(ref, head.commit, tip),
            *_index_writes(review, head.commit, tip),
        ]

    paths = {path for draft in drafts for path in draft.picked}
    writers = (w for p in paths for h in review.files[p].hunks for w in review.writers_of(p, h))
    subject = one_line(drafts[0].subject, 50)
    title = f"make {count(len(drafts), 'commit')}" if drafts[1:] else f"commit “{subject}”"
    standing = standing_of(read_state(root))
    journal_commits(review.workspace, title, review.sessions_for(writers), standing, make)
    return made


def _running_totals(drafts: Sequence[Draft]) -> Iterator[dict[str, Picked]]:
    total: dict[str, Picked] = {}
    for draft in drafts:
        total = total | {p: total.get(p, Picked()).plus(new) for p, new in draft.picked.items()}
        yield total


def _commit_each(review: Review, drafts: Sequence[Draft]) -> Iterator[Committed]:
    root, head = review.workspace.root, review.base
    meant = entries_of(root, head, review.files)  # as it would be if no hook had reformatted it
    for draft, total in zip(drafts, _running_totals(drafts), strict=True):
        found, entries = entries_of(root, head, draft.picked), {}
        for path in draft.picked:
            entry = _entry(review, path, review.files[path].state_with(total[path]))
            sides = (found.get(path, ""), meant.get(path, ""), entry)
            entries[path], meant[path] = _merged(review, *sides, "change") or entry, entry
        with users_git.spare_index() as index:
            users_git.answer(root, "read-tree", head or "--empty", index=index)
            users_git.put_entries(root, index, entries)
            users_git.users_git(root, "update-index", "-q", "--refresh", index=index)
            chosen = users_git.answer(root, "write-tree", index=index)
            users_git.commit(root, index, draft.message)
        head = read_head(root).commit
        subject = users_git.answer(root, "log", "-1", "--no-show-signature", "--format=%s", head)
        altered = users_git.answer(root, "diff-tree", "-r", "-z", "--name-only", chosen, head)
        yield Committed(head, subject, sorted(draft.picked), altered.split("\0")[:-1])


def _entry(review: Review, path: str, state: State | None) -> str:
    if state is None:
        return ""
    is_link = state.kind == "link"
    options = ("hash-object", "-w", "--stdin", "--no-filters" if is_link else f"--path={path}")
    name = users_git.answer(review.workspace.root, *options, stdin=review.store.get(state.blob))
    mode = "120000" if is_link else "100755" if state.mode & 0o100 else "100644"
    before = review.files[path].change.before
    if before and before.mode == state.mode:  # the disk may not be able to tell
        mode = entries_of(review.workspace.root, review.base, [path])[path][:6]
    return f"{mode} {name} 0"


def _index_writes(review: Review, old_head: str, new_head: str) -> Iterator[GitWrite]:
    """The index follows HEAD, and what the person had staged stays on top."""
    root = review.workspace.root
    old, new, staged = entries_of(root, old_head), entries_of(root, new_head), index_entries(root)
    for path in sorted({path for path, _ in old.items() ^ new.items()}):
        now, before, after = (entries.get(path, "") for entries in (staged, old, new))
        if (
            entry := after
            if now == before
            else _merged(review, now, before, after, "current") or now
        ) != now:
            yield GitWrite(INDEX + path, now, entry)


def _merged(review: Review, current: str, before: str, after: str, on_clash: OnClash) -> str | None:
    """An entry with the change between two others. None if it cannot have it."""
    if current == before:
        return after
    if not all(entry.startswith("100") and "\n" not in entry for entry in (current, before, after)):
        return None
    root, store = review.workspace.root, Scratch(review.workspace.data)
    contents = (
        git(["cat-file", "blob", e.split(" ")[1]], root).stdout for e in (current, before, after)
    )
    ours, base, theirs = (State("file", 0o644, store.put(content)) for content in contents)
    merged = merge(store, ours, base, theirs, on_clash)
    if (merged.conflict and not merged.by_lines) or not merged.state:
        return None
    name = git(["hash-object", "-w", "--stdin"], root, store.get(merged.state.blob)).stdout
    return f"{current[:6]} {name.decode().strip()} 0"
