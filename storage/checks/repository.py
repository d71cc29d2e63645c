"""A repository for a check's copy. It borrows the user's objects, and has all else to itself."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from turnback.storage.git.repository import read_head, shared_git_folder
from turnback.storage.git.running import git, git_says, has_git
from turnback.storage.notices import Kind, Notice
from turnback.storage.worktrees.directories import remove_tree

# No remotes, hooks or paths, by which a command could reach the original or a server.
_SETTINGS = r"^(user\.|filter\.|core\.(autocrlf|eol|filemode|ignorecase|precomposeunicode)$)"


def lend_repository(copy: str, origin: str, commit: str) -> list[Notice]:
    """Give `copy` a new `.git` with the original's refs, and HEAD detached on `commit`."""
    own, shared = Path(copy, ".git"), shared_git_folder(origin)
    remove_tree(str(own))
    if shared is None or not has_git():
        return []
    head = read_head(origin).commit
    for folder in ("objects/info", "refs", "info"):
        (own / folder).mkdir(parents=True)
    (own / "objects/info/alternates").write_bytes(os.fsencode(shared.resolve() / "objects") + b"\n")
    for name in ("shallow", "info/exclude", "info/attributes"):
        with suppress(OSError):
            shutil.copyfile(shared / name, own / name)
    refs = git(["for-each-ref", "--format=%(objectname) %(refname)"], origin, check=False)
    (own / "packed-refs").write_bytes(refs.stdout)
    filters = _configure(own, origin, is_sha256=len(head) == 64)
    notices = [Kind.GIT_FILTERS.about(names=", ".join(filters))] if filters else []
    (own / "HEAD").write_text("ref: refs/heads/main\n")
    why = refs.stderr
    for start in dict.fromkeys(filter(None, (commit, head))):  # the repository may have lost it
        (own / "HEAD").write_text(f"{start}\n")
        done = git(["read-tree", "HEAD"], copy, check=False)
        if not (why := done.stderr if done.returncode else b""):
            break
    return [Kind.GIT_FAILS.about(why=os.fsdecode(why).strip())] if why else notices


def _configure(own: Path, origin: str, *, is_sha256: bool) -> list[str]:
    """Returns the filters that were left out. Their keys and state lie in the user's `.git`."""
    lines, filters = [f"[core]\nrepositoryformatversion = {int(is_sha256)}"], set()
    lines += ["[extensions]\nobjectformat = sha256"] if is_sha256 else []
    for setting in git_says(["config", "-z", "--get-regexp", _SETTINGS], origin).split("\0")[:-1]:
        key, _, value = setting.partition("\n")
        section, *middle, name = key.split(".")
        if section == "filter":
            filters.add(".".join(middle))
        elif not middle:
            escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
            lines.append(f'[{section}]\n{name} = "{escaped}"')
    (own / "config").write_bytes(os.fsencode("\n".join(lines) + "\n"))
    return sorted(filters)
