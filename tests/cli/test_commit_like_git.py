"""Git is the oracle: the same content, committed by turnback and by git in a twin repository.

`PYTEST_COMMIT_SEEDS=1000` runs it for longer.
"""

import os
import random
import shlex
import shutil
import subprocess

import pytest

SEEDS = int(os.environ.get("PYTEST_COMMIT_SEEDS", 16))
FILES = ["a", "b c", "src/d.py", "src/e", "docs/f", "far/g"]
MESSAGES = ["Fix it", "Fix it\n\nWith a body.  \n\n\n", "#12 fix\n\nMore", "-x «ünï»"]
VIEW = """
git status --porcelain=v2 --branch -uall; git ls-files -vs
git diff --cached --raw --no-abbrev; git diff --raw --no-abbrev
"""
HOOKS = {
    "none": "",
    "adds": "echo made > generated; git add generated",
    "adds all": "git add -u",
    "reformats": """
        git diff --cached --name-only --diff-filter=M -- src | while read -r file; do
            test -L "$file" || { sed -i s/new/NEW/ "$file"; git add "$file"; }
        done""",
}


def sh(folder, command):
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


class Text:
    """Blocks of repeated lines between unique ones. Each block that is edited is one hunk."""

    def __init__(self, rng, name):
        self.name = name * 3  # so that no file passes for a move of another
        self.old = [rng.choices(["same\n", "}\n", "pass\n"], k=3) for _ in range(3)]
        self.new = [list(block) for block in self.old]
        self.edited = sorted(rng.sample(range(3), rng.randint(1, 3)))
        for block in (self.new[at] for at in self.edited):
            start = rng.randrange(3)
            replacing, adding = rng.choice([(1, 1), (1, 2), (0, 1), (1, 0)])
            block[start : start + replacing] = ["new\n"] * adding
        self.end = rng.choice(["end\n", "end"])

    def with_blocks(self, edited):
        blocks = ((self.new if at in edited else self.old)[at] for at in range(3))
        parts = (
            f"{self.name} {at}\n{''.join(b)}end {self.name} {at}\n" for at, b in enumerate(blocks)
        )
        return "".join(parts) + self.end


class Case:
    """A repository in some state, and what is to be committed of it."""

    def __init__(self, folder, rng, ref_format):
        self.folder, self.rng = folder, rng
        self.in_hunks = rng.random() < 0.35  # git can do that only if nothing else is staged
        self.texts = {name: Text(rng, name) for name in FILES}
        self.whole, self.parts = [], {}
        self.hook = rng.choice(list(HOOKS))
        self._start(ref_format)
        names = FILES[:-1] if self._make_sparse() else FILES
        for at, name in enumerate(rng.sample(names, len(names))):
            self._work_on(name, must_commit=at == 0)
        self._add_hooks()

    def sh(self, command, *names):
        return sh(self.folder, command.format(*map(shlex.quote, names)))

    def put(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(text.replace("\n", self.line_end).encode())

    def _start(self, ref_format):
        settings = ["core.autocrlf true", "core.splitIndex true", "commit.cleanup strip"]
        settings = [setting for setting in settings if self.rng.random() < 0.15]
        self.is_split = "core.splitIndex true" in settings
        self.line_end = "\r\n" if "core.autocrlf true" in settings else "\n"
        for name, text in self.texts.items():
            self.put(name, text.with_blocks([]))
        configuring = "".join(f"git config {setting}; " for setting in settings)
        self.sh(f"git init -q -b main {ref_format}; {configuring} git add -A; git commit -qm start")
        if self.rng.random() < 0.1:
            self.sh("git checkout -q --detach")

    def _make_sparse(self):
        # git itself crashes on an index that is both split and sparse.
        if is_sparse := self.rng.random() < 0.2 and not self.is_split:
            # In an older git, `git mv` can damage a sparse index.
            is_recent = "ref-format" in self.sh("git init -h 2>&1 || true")
            index = "--sparse-index" if is_recent else "--no-sparse-index"
            self.sh(f"git sparse-checkout set --cone {index} src docs")
        return is_sparse

    def _work_on(self, name, *, must_commit):
        ways = [self._edit, self._edit, self._delete, self._create, self._chmod, self._link]
        if not self.in_hunks:
            ways += [self._draft, self._move, self._create_staged, self._intend]
        if not must_commit:
            ways += [self._leave, self._flag, self._flag]
        paths = self.rng.choice(ways)(name)
        if not (paths and (must_commit or self.rng.random() < 0.6)):
            return
        text = self.texts[name]
        if self.in_hunks and paths == ["edited"]:
            self.parts[name] = self.rng.sample(text.edited, self.rng.randint(1, len(text.edited)))
        else:
            self.whole += [name] if paths == ["edited"] else paths

    def _leave(self, name):
        return []

    def _edit(self, name):
        self.put(name, self.texts[name].with_blocks(range(3)))
        return ["edited"]

    def _draft(self, name):
        text = self.texts[name]
        self.put(name, self.rng.choice([text.with_blocks(text.edited[:1]), "draft\n"]))
        self.sh("git add {}", name)
        return self._edit(name)

    def _delete(self, name):
        self.sh("rm {}" if self.in_hunks or self.rng.random() < 0.5 else "git rm -q {}", name)
        return [name]

    def _create(self, name):
        self.put(f"{name}.new", self.rng.choice(["new\n", "new", ""]))
        return [f"{name}.new"]

    def _create_staged(self, name):
        self.put(f"{name}.new", "draft\n")
        self.sh("git add {}", f"{name}.new")
        return self._create(name)

    def _intend(self, name):
        self.put(f"{name}.new", "new\n")
        self.sh("git add -N {}", f"{name}.new")
        return [f"{name}.new"]

    def _move(self, name):
        self.sh("git mv {} {}", name, f"{name}.moved")
        self.put(f"{name}.moved", self.texts[name].with_blocks(range(3)))
        return [name, f"{name}.moved"]

    def _chmod(self, name):
        self.sh("chmod +x {}", name)
        return [name]

    def _link(self, name):
        self.sh("ln -sf elsewhere {}", name)
        return [name]

    def _flag(self, name):
        flag = self.rng.choice(["--skip-worktree", "--assume-unchanged"])
        self.sh(f"git update-index {flag} {{}}", name)
        self.put(name, "private\n")
        return []

    def _add_hooks(self):
        scripts = {
            "pre-commit": f"({VIEW}) >> .git/seen\n{HOOKS[self.hook]}",
            "prepare-commit-msg": 'echo "$2 $GIT_EDITOR $GIT_AUTHOR_NAME" >> .git/seen',
            "commit-msg": f'({VIEW}) >> .git/seen; echo "Hook: yes" >> "$1"',
            "post-commit": "git log -1 --format=%s >> .git/seen",
        }
        for name, script in scripts.items():
            (self.folder / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.folder / ".git/hooks" / name).chmod(0o755)


def commit_with_git(case, twin, message):
    paths, command = shlex.join(case.whole), f"git commit -q --message={shlex.quote(message)}"
    if case.in_hunks:
        for name, blocks in case.parts.items():
            (twin / ".git/part").write_text(case.texts[name].with_blocks(blocks))
            entry = '"100644,$(git hash-object -w .git/part),"' + shlex.quote(name)
            sh(twin, f"git update-index --cacheinfo {entry}")
        sh(twin, f"git add -A -- {paths}; {command}" if paths else command)
        return
    new = shlex.join(name for name in case.whole if name.endswith(".new"))
    sh(twin, f"git add -N -- {new}; {command} -- {paths}" if new else f"{command} -- {paths}")
    # Here alone git is not followed: it leaves the reverse of what a hook added in the index.
    sh(twin, "git diff --name-only --no-renames -z HEAD~ HEAD | xargs -0 git reset -q --")


def hunks_of(case, files):
    for file in files:
        name = file["path"]
        if name in case.whole:
            yield from file["hunks"]
        elif name in case.parts:
            hunks = dict(zip(case.texts[name].edited, file["hunks"], strict=True))
            yield from (hunks[block] for block in case.parts[name])


def outcome(folder):
    """Commits have fixed dates here, so that equal ones have one name."""
    return {
        "commit": sh(folder, "git cat-file commit HEAD; git log -g -1 --format=%gs"),
        "status": sh(folder, VIEW),
        "seen by hooks": (folder / ".git/seen").read_text(),
    }


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_commit_is_what_gits_would_be(lab, monkeypatch, seed):
    rng, ref_format = random.Random(seed), ""
    (lab.home / ".gitconfig").write_text("[user]\nname = t\nemail = t@example.invalid\n")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "1700000000 +0000")
    if seed % 2:
        monkeypatch.setenv("PATH", f"{os.environ.get('PYTEST_NEW_GIT', '')}:{os.environ['PATH']}")
        can_reftable = "ref-format" in sh(lab.root, "git init -h 2>&1 || true")
        ref_format = "--ref-format=reftable" if can_reftable and seed % 4 == 1 else ""
    case, twin, message = (
        Case(lab.project, rng, ref_format),
        lab.root / "twin",
        rng.choice(MESSAGES),
    )
    shutil.copytree(lab.project, twin, symlinks=True)
    before = sh(twin, VIEW)

    commit_with_git(case, twin, message)
    hunks = hunks_of(case, lab.cli("review")["files"])
    lab.cli("commit", f"--message={message}", *(f"--hunk={hunk['id']}" for hunk in hunks))
    assert outcome(lab.project) == outcome(twin)

    lab.cli("redo")
    if case.hook in ("none", "adds all"):  # the others have changed files
        assert sh(lab.project, VIEW) == before
