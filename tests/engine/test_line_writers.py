"""Who added and who removed each line, in files that are full of equal lines."""

import asyncio
import os
import random
import subprocess
from collections import Counter
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

from tests.support.lab import git
from tests.support.recorded import recorded
from turnback.engine.files.blame import blame
from turnback.engine.review.review import read_review
from turnback.engine.sessions.catalog import Catalog
from turnback.storage.text.line_diff import Edit, diff_lines
from turnback.storage.text.picked_lines import NEW, OLD, lines_of
from turnback.storage.workspace.directory import Workspace
from turnback.tui.commands.group import turnback

# In 28 and 106, the person deleted lines before any turn, and agents added their twins.
# In 100, the diff moves a line that nobody changed out of an edit that has the person's lines.
SEEDS = range(int(many)) if (many := os.environ.get("PYTEST_SEEDS")) else [1, 28, 100, 106]
TEXTS = ["", "", "pass", "pass", "}", "debug()", "return x"]
PERSON = (None, None)
TWINS = "def a():\n    debug()\n    return 1\n\n\ndef b():\n    debug()\n    return 2\n"


@pytest.fixture(autouse=True)
def project(lab):
    lab.set_git_identity()
    lab.put("f", TWINS)
    lab.commit()
    os.chdir(lab.project)


def sh(command):
    subprocess.run(command, shell=True, check=True)


def authors(lab, *flags):
    """Of each hunk: sessions by their ids, and anyone else by name."""
    hunks = (hunk for file in lab.cli("review", *flags)["files"] for hunk in file["hunks"])
    names = {"unknown": "you", "git": "git"}
    return [
        [one["id"] or one.get("operation") or names[one["by"]] for one in hunk["authors"]]
        for hunk in hunks
    ]


def test_two_sessions_that_replace_equal_lines_get_a_commit_each(lab):
    first, second = (recorded(lab, f"sed -i '{n}s/debug/log{n}/' f") for n in (2, 7))
    assert authors(lab) == [[first], [second]]
    assert len(lab.cli("commit", "--split", "session")["commits"]) == 2


@pytest.mark.parametrize("mine_is_first", [True, False])
def test_my_deletion_stays_out_when_an_agent_deleted_its_twin(lab, mine_is_first):
    if mine_is_first:
        sh("sed -i 2d f")
    session = recorded(lab, "sed -i '/def b/{n;d}' f")
    if not mine_is_first:
        sh("sed -i 2d f")
    assert authors(lab) == [["you"], [session]]
    lab.cli("commit", "--session", session)
    assert git(lab.project, "show", "HEAD:f") + "\n" == TWINS.replace("b():\n    debug()", "b():")
    assert authors(lab) == [["you"]]


def test_my_line_is_mine_although_i_deleted_an_agents_equal_one(lab):
    recorded(lab, "sed -i '1a pass' f")
    sh("sed -i 2d f")
    session = recorded(lab, "sed -i '1i import x' f")
    sh("sed -i '/def b/a pass' f")
    assert authors(lab) == [[session], ["you"]]


def test_rejecting_one_of_two_equal_deletions_leaves_the_other_its_author(lab):
    recorded(lab, "sed -i 7d f")
    second, third = recorded(lab, "sed -i 2d f"), recorded(lab, "echo end >> f")
    lab.cli("review", "--reject", lab.cli("review")["files"][0]["hunks"][1]["id"])
    assert authors(lab) == [[second], [third]]


def test_what_an_undo_did_to_committed_lines_is_the_undos(lab):
    session = recorded(lab, "sed -i '2s/debug/log/' f")
    lab.commit()
    lab.cli("undo", session)
    [[title]] = authors(lab)
    assert title.startswith("undo")
    assert f"turnback: {title}" in lab.plain("review")


def test_a_redo_and_an_adopt_leave_a_deletion_to_the_turn_that_made_it(lab):
    session = recorded(lab, "sed -i 2d f")
    fork = lab.cli("fork", session, "--worktree")["id"]
    recorded(lab, "sed -i /debug/d f", on=fork)
    lab.cli("undo", session)
    other = recorded(lab, "echo end >> f")
    lab.cli("redo", session, "--yes")
    lab.cli("adopt", fork, "--yes")
    assert authors(lab) == [[session], [fork], [other]]


def test_a_stash_and_its_pop_change_no_author(lab):
    session = recorded(lab, "sed -i '2s/debug/log/' f")
    sh("git stash -q")
    recorded(lab, "echo end >> f")
    sh("git checkout -q f; git stash pop -q")
    assert authors(lab) == [[session]]


def test_what_git_brought_during_a_turn_is_gits(lab):
    sh("git switch -qc side; sed -i 2s/debug/log/ f; git commit -qam side; git switch -q main")
    session = recorded(lab, "git merge -q side", "echo end >> f")
    assert authors(lab, "--since", "HEAD~") == [["git"], [session]]


def test_line_ends_and_modes_are_whoever_changed_them(lab):
    sh(r"sed -i '2s/$/\r/' f; chmod +x f")
    session = recorded(lab, "echo end >> f")
    assert authors(lab) == [["you"], [session], ["you"]]


@dataclass(eq=False)
class TrueLine:
    text: str
    adder: tuple = PERSON
    remover: tuple | None = None


class Story:
    """A file's history that knows every line that it ever had, in order."""

    def __init__(self, lab, seed):
        self.lab, self.chance, self.turns = lab, random.Random(seed), Counter()
        self.every_line = [TrueLine(self.chance.choice(TEXTS)) for _ in range(25)]
        lab.put("f", self.text(self.today))
        self.commit(self.today)
        # These turns take less than the second that git counts in, and real ones do not.
        sh("GIT_COMMITTER_DATE='2020-01-01 12:00' git commit -q --amend --no-edit")

    @property
    def today(self):
        return [line for line in self.every_line if not line.remover]

    def text(self, lines):
        return "".join(f"{line.text}\n" for line in lines)

    def commit(self, lines):
        self.base = lines
        self.lab.put("f", self.text(lines))
        self.lab.commit()
        self.lab.put("f", self.text(self.today))

    def commit_one_session(self):
        session = self.chance.choice(list(self.turns))
        there = [line for line in self.every_line if line in self.base or line.adder[0] == session]
        self.commit([line for line in there if (line.remover or PERSON)[0] != session])

    def change(self, *, by_person):
        edit, added = self._random_edit()
        today = self.today
        text = self.text([*today[: edit.old_start], *added, *today[edit.old_end :]])
        author = PERSON
        if by_person:
            self.lab.put("f", text)
        else:
            on = self.chance.choice(list(self.turns)) if len(self.turns) == 3 else None
            session = recorded(self.lab, self.lab.write("f", text), on=on)
            self.turns[session] += 1
            author = (session, self.turns[session])
        for line in today[edit.old_start : edit.old_end]:
            line.remover = author
        for line in added:
            line.adder = author
        place = self.every_line.index(today[edit.old_start - 1]) + 1 if edit.old_start else 0
        self.every_line[place:place] = added

    def _random_edit(self):
        """One that two snapshots can tell: of two equal lines in a row, none shows which went."""
        old = [line.text.encode() for line in self.today]
        while True:
            start = self.chance.randrange(len(old))
            end = min(len(old), start + self.chance.randint(0, 2))
            added = self.chance.choices(TEXTS, k=self.chance.randint(0, 3))
            edit = Edit(start, end, start, start + len(added))
            if diff_lines(old, [*old[:start], *map(str.encode, added), *old[end:]]) == [edit]:
                return edit, list(map(TrueLine, added))

    def tell(self, steps, *, with_person):
        for _ in range(steps):
            if with_person and self.chance.random() < 0.4:
                self.change(by_person=True)
            self.change(by_person=False)

    def true_writers(self):
        """Of the lines that only the base has, or only today's file."""
        gone = {(OLD, at): line.remover for at, line in enumerate(self.base) if line.remover}
        new = {(NEW, at): line.adder for at, line in enumerate(self.today) if line not in self.base}
        return gone | new

    async def shown_writers(self):
        await (catalog := Catalog()).refresh()
        review = await read_review(catalog, Workspace(catalog.folders.data, str(self.lab.project)))
        await review.find_writers()
        edits = [edit for hunk in review.files["f"].whole.hunks for edit in hunk.edits]
        writers = review.writers["f"].lines
        return {line: (writers[line].id, writers[line].turn) for line in lines_of(edits)}

    async def blamed(self):
        await (catalog := Catalog()).refresh()
        lines, _ = await blame(catalog, "f")
        return [(by.branch.id, by.turn.number) if by else PERSON for _, _, by, _ in lines]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_histories_of_sessions_and_a_person(lab, seed):
    story = Story(lab, seed)
    story.tell(3, with_person=True)
    if seed % 2:
        story.commit(story.today)
    story.tell(6, with_person=True)
    assert asyncio.run(story.blamed()) == [line.adder for line in story.today]
    shown, truth = asyncio.run(story.shown_writers()), story.true_writers()
    both = shown.keys() & truth.keys()
    assert both and {line: shown[line] for line in both} == {line: truth[line] for line in both}
    assert set(shown.values()) <= set(truth.values())

    # It refuses if the person had a hand in every edit.
    CliRunner().invoke(turnback, ["commit", "--split", "session"], catch_exceptions=False)
    committed = Counter(subprocess.check_output(["git", "show", "HEAD:f"], text=True).splitlines())
    not_removed_by_agents = (line for line in story.base if line.remover in (None, PERSON))
    assert committed >= Counter(line.text for line in not_removed_by_agents)
    added_by_agents = {line for line in story.today if line.adder != PERSON}
    assert committed <= Counter(line.text for line in added_by_agents.union(story.base))


@pytest.mark.parametrize("seed", SEEDS)
def test_with_no_person_about_every_line_has_a_session_and_a_split_leaves_nothing(lab, seed):
    story = Story(lab, seed)
    story.tell(6, with_person=False)
    if seed % 3:
        story.commit_one_session()
    story.tell(3, with_person=False)
    assert PERSON not in asyncio.run(story.shown_writers()).values()
    lab.cli("commit", "--split", "turn" if seed % 2 else "session")
    assert git(lab.project, "status", "--porcelain") == ""
