"""Random work on the same and neighbouring lines, by agents, by turnback, and by a person with git.

Every line is written once, and says who wrote it. So the files themselves tell what should hold.
"""

import json
import os
import random
import subprocess
import uuid
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.lab import git, tree
from tests.support.numbered_lines import files_of
from tests.support.recorded import _session, recorded
from turnback.engine.files.moments import Result, listing_of, resolve
from turnback.tui.commands.group import turnback

SEEDS = range(int(os.environ.get("PYTEST_MODEL_EXAMPLES", 6)))
NAMES = ("a", "b")


def lines_in(folder):
    return {line for file in Path(folder).glob("?") for line in file.read_text().splitlines()}


def signed(files, sign):
    lines = (line for file in files for hunk in file["hunks"] for line in hunk["lines"])
    return {line[1:] for line in lines if line[0] == sign}


class Day:
    def __init__(self, lab, seed):
        self.lab, self.dice, self.written = lab, random.Random(seed), 0
        for name in NAMES:
            lab.put(name, "".join(f"start {name} {n}\n" for n in range(8)))
        lab.commit()
        self.branches, self.authors = {}, {}  # each with its directory; each line with its turn
        self.run_a_turn()

    def attempt(self, *words):
        result = CliRunner().invoke(turnback, [*map(str, words), "--json"], catch_exceptions=False)
        assert result.exit_code in (0, 3), result.output
        return result.exit_code == 0 and json.loads(result.stdout)

    def edited(self, text, who):
        """A line is added, replaced or cut. An agent spares the person's."""
        self.written += 1
        lines, line = text.splitlines(), f"{who} {self.written}"
        at = self.dice.randint(0, len(lines))
        may_cut = lines[at:] and (who == "mine" or not lines[at].startswith("mine"))
        cut = self.dice.choice([0, 1, 1]) if may_cut else 0
        lines[at : at + cut] = [] if cut and self.dice.random() < 0.2 else [line]
        return "".join(f"{line}\n" for line in lines)

    def edit(self, folder, who="agent"):
        file = Path(folder, self.dice.choice([*NAMES, "a", "a", "c"] if who == "agent" else NAMES))
        file.write_text(self.edited(file.read_text() if file.exists() else "", who))

    def branch(self):
        return self.dice.choice(list(self.branches)[-3:])

    def turn_of(self, branch):
        return self.dice.randint(1, self.lab.rows()[branch]["turns"])

    def run_a_turn(self, branch=None):
        branch = branch or (self.branch() if self.branches else None)
        folder = self.branches.get(branch, self.lab.project)
        before = lines_in(folder)
        if branch and self.dice.random() < 0.25:
            self.run_without_snapshots(branch, folder)
        else:
            branch = recorded(self.lab, *[self.edit] * self.dice.randint(1, 3), on=branch)
        self.branches[branch] = folder
        *_, shown = history = self.lab.cli("show", branch)["history"]
        self.authors |= dict.fromkeys(lines_in(folder) - before, (branch, len(history)))

        files = self.lab.cli("diff", branch, "--turn", len(history))["files"]
        assert signed(files, "+") == lines_in(folder) - before and shown["undone"] == "no"
        assert shown["files"] == [{k: f[k] for k in ("path", "added", "removed")} for f in files]
        for name in "abc":
            hits = self.lab.cli("search", f"file:shop/{name}", "--limit", 999)
            is_found = any((hit["id"], hit["turn"]) == (branch, len(history)) for hit in hits)
            assert is_found == any(file["path"] == name for file in files)

    def run_without_snapshots(self, branch, folder):
        session, file = _session(self.lab, branch), Path(folder, "a")
        prompt = session.user("Work", promptId=str(uuid.uuid4()))
        session.checkpoint(prompt, {str(file): file.read_text()})
        file.write_text(self.edited(file.read_text(), "agent"))
        session.tool("Write", file_path=str(file), content=file.read_text())
        session.reply("Done.")
        with session.path.open("ab") as transcript:
            transcript.write(session.data())

    def fork(self):
        parent, wants_worktree = self.branch(), self.dice.random() < 0.4
        made = self.lab.cli("fork", parent, *["--worktree"] * wants_worktree)
        self.branches[made["id"]] = Path(made["cwd"])
        self.run_a_turn(made["id"])

    def edit_by_hand(self):
        self.edit(self.branches[self.branch()], "mine")

    def use_git(self):
        commands = ["add -A; git commit -qm x", "restore a", "reset -q --hard; git clean -fdq"]
        command = self.dice.choice(
            [*commands, "stash -u", "reset -q --hard; git stash pop || git reset --hard"]
        )
        subprocess.run(f"git {command}", shell=True, cwd=self.lab.project, capture_output=True)

    def operate(self, folder, *words):
        """The person's lines stay, nothing comes from nowhere, and it reverses exactly."""
        before, files = lines_in(folder), tree(folder)
        logged = len(self.lab.cli("operations", words[1]))
        done = self.attempt(*words, "--yes")
        operations, after = self.lab.cli("operations", words[1]), tree(folder)
        assert {line for line in before if line.startswith("mine")} <= lines_in(folder), words
        if not done or not done["changed"]:
            assert after == files
            assert len(operations) == logged or words[0] in ("adopt", "redo")
        elif self.dice.random() < 0.4 and words[0] != "redo":
            self.lab.cli("redo", words[1], "--yes")
            assert tree(folder) == files
            assert self.attempt(*words, "--yes") and tree(folder) == after
        return done

    def undo(self):
        branch = self.branch()
        self.operate(self.branches[branch], "undo", branch)

    def redo(self):
        branch = self.branch()
        if self.branches[branch] == self.lab.project:
            self.attempt("redo", branch, "--yes")

    def take_out_a_step(self):
        branch = self.branch()
        how = self.dice.choice(["--only-step", "--only-turn"])
        words = ("rewind", branch, "--before", self.turn_of(branch), "--step", 1, how)
        self.operate(self.branches[branch], *words)

    def take_out_a_hunk(self):
        number = self.turn_of(branch := self.branch())
        folder, files = (
            self.branches[branch],
            self.lab.cli("diff", branch, "--turn", number)["files"],
        )
        if not files:
            return
        file = self.dice.choice(files)
        picked = [{"hunks": [hunk := self.dice.choice(file["hunks"])]}]
        before = lines_in(folder)
        done = self.operate(folder, "undo", branch, "--hunk", hunk["id"])
        assert before - lines_in(folder) <= signed(picked, "+")
        if done:
            after = tree(folder)
            self.attempt("undo", branch, "--hunk", hunk["id"], "--yes")
            assert tree(folder) == after

    def adopt(self):
        branch = self.branch()
        shown, files = self.lab.cli("diff", branch)["files"], files_of(branch)
        result = listing_of(files, resolve(files, Result())).values()
        checked = {line for s in result for line in files.store.get(s.blob).decode().splitlines()}
        assert signed(shown, "+") <= checked and not signed(shown, "-") & checked - signed(
            shown, "+"
        )
        if parent := self.lab.rows()[branch]["parent"]:
            compared = self.lab.cli("compare", branch, parent)["a"]
            assert set(compared["files"]) >= {
                f["path"] for f in shown if signed([f], "+") & self.lines_by(branch)
            }
        instead = ["--instead"] * self.dice.randint(0, 1)
        if self.operate(self.lab.project, "adopt", branch, *instead):
            assert signed(shown, "+") & self.lines_by(branch) <= lines_in(self.lab.project)

    def lines_by(self, branch):
        return {line for line, (author, _) in self.authors.items() if author == branch}

    def blame_names_the_turn_that_wrote_each_line(self):
        for row in self.lab.cli("blame", self.lab.project / "a"):
            assert (row["id"], row["turn"]) in (self.authors.get(row["text"]), (None, None))

    def a_turn_that_reads_undone_is_not_in_the_files(self):
        present = lines_in(self.branches[branch := self.branch()])
        for turn in self.lab.cli("show", branch)["history"]:
            lines = {line for line, by in self.authors.items() if by == (branch, turn["number"])}
            assert turn["undone"] != "yes" or not lines & present


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_lost_and_every_view_agrees(lab, seed):
    git(lab.home, "config", "--global", "user.name", "test")
    git(lab.home, "config", "--global", "user.email", "test@example.invalid")
    day = Day(lab, seed)
    agents = [day.run_a_turn, day.run_a_turn, day.fork]
    person = [day.edit_by_hand, day.use_git, day.use_git]
    keys = [day.undo, day.redo, day.take_out_a_step, day.take_out_a_hunk, day.adopt, day.adopt]
    for _ in range(20):
        (act := day.dice.choice([*agents, *person, *keys]))()
        print(
            act.__name__,
            {file.name: file.read_text().split("\n") for file in lab.project.glob("?")},
        )
        day.a_turn_that_reads_undone_is_not_in_the_files()
    day.blame_names_the_turn_that_wrote_each_line()
