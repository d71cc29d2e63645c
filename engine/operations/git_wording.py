"""Putting a change to git into words: the rows that a plan's preview shows under its files."""

from collections.abc import Iterator

from turnback.storage.git.state import BRANCH, REFS, STAGED, TAG, GitState, stash_of
from turnback.storage.strings import some


def describe(now: GitState, target: GitState, *, back: bool = True) -> list[str]:
    """The preview's rows for taking git from one state to another, such as "delete the tag v1".

    With `back` they are worded as a return, as in "switch back to main".
    """
    keys = sorted(key for key in {*now, *target} if now.get(key, "") != target.get(key, ""))
    rows = []
    for key in keys:
        if key == "HEAD":
            rows.append(_head_row(now[key], target.get(key, ""), back=back))
        elif key.startswith(REFS):
            rows.append(_ref_row(key, now, target, back=back))
        elif key == "stash":
            rows += _stash_rows(stash_of(now), stash_of(target))
    return [*rows, *_staging_rows(keys, target)]


def short_name(ref: str) -> str:
    """A ref as a person names it: `main` for `refs/heads/main`."""
    return ref.split("/", 2)[-1]


def _head_row(old: str, new: str, *, back: bool) -> str:
    """The preview's row for a change of HEAD. Each side is a git branch or a commit."""
    to = "back to" if back else "to"
    if new.startswith(BRANCH):
        return f"switch {to} {new.removeprefix(BRANCH)}"
    return f"switch {to} {new[:7]}" if old.startswith(BRANCH) else f"move HEAD {to} {new[:7]}"


def _ref_row(ref: str, now: GitState, target: GitState, *, back: bool) -> str:
    """The preview's row for a git branch or tag that a plan deletes, restores or moves."""
    name, value = short_name(ref), target.get(ref, "")
    noun = "tag" if ref.startswith(TAG) else "branch"
    if not value and ref == target.get("HEAD"):
        return f"undo the first commit of {name}"
    if not value:
        return f"delete the {noun} {name}"
    if not now.get(ref):
        return f"restore the {noun} {name}"
    if ref.startswith(TAG):  # its value need not be a commit
        return f"move the tag {name} {'back' if back else 'again'}"
    return f"move {name} {'back to' if back else 'to'} {value[:7]}"


def _stash_rows(old: list[str], new: list[str]) -> Iterator[str]:
    """Yield the preview's row for each stash that a plan restores, and then for each it drops."""
    for verb, entries, others in (("restore", new, old), ("drop", old, new)):
        for entry in entries:
            if entry not in others:
                _, _, message = entry.partition(" ")
                yield f"{verb} the stash “{message}”"


def _staging_rows(changed_keys: list[str], target: GitState) -> Iterator[str]:
    """Yield one preview row for all the files that a plan stages, and one for all it unstages."""
    paths = [key.removeprefix(STAGED) for key in changed_keys if key.startswith(STAGED)]
    if staged := [path for path in paths if target.get(STAGED + path)]:
        yield f"stage {some(staged)} again"
    if unstaged := [path for path in paths if not target.get(STAGED + path)]:
        yield f"unstage {some(unstaged)}"
