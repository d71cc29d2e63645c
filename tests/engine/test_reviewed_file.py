"""Marks and picked lines of a review, on random texts."""

import random

import msgspec
import pytest

from tests.support.picking import awkward_texts, bare, holds_exactly
from turnback.engine.review.reviewed_file import Picked, ReviewedFile
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text.picked_lines import NEW, OLD, lines_of, without_lines
from turnback.storage.workspace.review_notes import Seen


def edited(chance, lines, tag):
    lines = list(lines)
    for number in range(chance.randint(1, 4)):
        at = chance.randrange(len(lines) + 1)
        new = [f"{tag}{number}.{n}\n" for n in range(chance.randint(0, 3))]
        lines[at : at + chance.randint(0, 2)] = new
    return lines


@pytest.mark.parametrize("seed", range(3))
def test_what_is_kept_of_selected_lines_is_exactly_those(tmp_path, seed):
    chance, store = random.Random(seed), Scratch(tmp_path)

    def state(lines):
        return State("file", 0o644, store.put("".join(lines).encode()))

    def lines_in(found):
        return store.get(found.blob).decode().splitlines(keepends=True)

    for _ in range(100):
        base = [f"line {n}\n" for n in range(15)]
        first = edited(chance, base, "a")
        file = ReviewedFile(store, Change("f", state(base), state(first)), [])
        marks = [file.mark(name, kept=True) for name in file.hunks if chance.random() < 0.5]

        disk = edited(chance, first, "b")
        change = Change("f", state(base), state(disk))
        file = ReviewedFile(store, change, marks)
        assert lines_in(file.state_with(file.pick(file.hunks))) == disk
        assert lines_in(file.state_with(Picked())) == base
        assert not any(line.startswith("b") for line in lines_in(file.state_with(file.kept)))
        edits = [edit for hunk in file.shown.hunks for edit in hunk.edits]
        if not file.unread:
            continue
        assert without_lines(store, file.shown_change, (), edits) == change.after

        name = chance.choice(file.unread)
        (shown,) = (hunk for hunk in file.shown.hunks if hunk.id == name)
        added = [line for line in lines_of(shown.edits) if line[0]]
        if not added:
            continue
        only = chance.sample(added, chance.randint(1, len(added)))
        texts = {disk[at] for _, at in only}
        left = lines_in(without_lines(store, file.shown_change, only, edits))
        assert left == [line for line in disk if line not in texts]

        marks = file.placer.without(marks, [name])
        file = ReviewedFile(store, change, [*marks, file.mark(name, kept=True, only=only)])
        kept = lines_in(file.state_with(file.kept))
        assert {line for line in kept if line.startswith("b")} == {t for t in texts if t[0] == "b"}
        assert texts <= set(kept)


class Reviewing:
    """One file under review, whose marks are stored and read back after each step."""

    def __init__(self, folder, base, disk):
        self.store, self.marks = Scratch(folder), []
        self.base = self._state(base)
        self.write(disk)

    def _state(self, text):
        return State("file", 0o644, self.store.put(text.encode()))

    def write(self, disk):
        self.file = ReviewedFile(self.store, Change("f", self.base, self._state(disk)), self.marks)

    def note(self, mark):
        stored = msgspec.json.decode(msgspec.json.encode(mark), type=Seen)
        self.marks = [*self.file.placer.without(self.marks, [mark.hunk]), stored]
        self.file = ReviewedFile(self.store, self.file.change, self.marks)

    def keep(self, *signed):
        """Lines of the only hunk, written as they are shown."""
        [hunk] = self.file.shown.hunks
        only = [line for line in lines_of(hunk.edits) if self._signed(line) in signed]
        assert len(only) == len(signed)
        self.note(self.file.mark(hunk.id, kept=True, only=only))

    def see_all(self, *, kept):
        for name in self.file.hunks:
            self.note(self.file.mark(name, kept=kept))

    def _signed(self, line):
        side, at = line
        return "-" + self.file.shown.old[at] if side == OLD else "+" + self.file.shown.new[at]

    @property
    def shown_edits(self):
        return [edit for hunk in self.file.shown.hunks for edit in hunk.edits]

    @property
    def committed(self):
        return self.store.get(self.file.state_with(self.file.kept).blob)


@pytest.mark.parametrize("seed", range(3))
def test_keeping_line_after_line_keeps_exactly_those_and_ends_at_the_new_text(tmp_path, seed):
    chance = random.Random(seed)
    for _ in range(100):
        base, disk = awkward_texts(chance)
        review = Reviewing(tmp_path, base, disk)
        old, new = review.file.old, review.file.new
        edits = [edit for hunk in review.file.whole.hunks for edit in hunk.edits]
        assert review.committed == base.encode()
        while review.file.unread:
            name, earlier = chance.choice(review.file.unread), review.file.kept.lines
            [shown] = (hunk for hunk in review.file.shown.hunks if hunk.id == name)
            left = sorted(review.file.pick([name]).lines - earlier)
            in_view = sorted(lines_of(shown.edits))
            shown_line, line = chance.choice([*zip(in_view, left, strict=True)])
            review.note(review.file.mark(name, kept=True, only=[shown_line]))

            committed = review.committed.splitlines(keepends=True)
            assert holds_exactly(committed, old, new, edits, earlier | {line})
            assert name not in review.file.unread or review.file.kept.lines == earlier | {line}
            check_rejecting(chance, review)
        assert review.committed == disk.encode()


def check_rejecting(chance, review):
    store, change, edits = review.store, review.file.shown_change, review.shown_edits
    assert without_lines(store, change, (), edits) == change.after
    staying = {line for line in lines_of(edits) if chance.random() < 0.5}
    left = without_lines(store, change, {*lines_of(edits)} - staying, edits)
    old, new, result = (
        store.get(state.blob).splitlines(keepends=True)
        for state in (change.before, change.after, left)
    )
    assert holds_exactly(result, old, new, edits, staying)


def test_of_a_hunk_that_changed_since_no_line_is_committed_that_was_never_kept(tmp_path):
    chance = random.Random(0)
    for _ in range(300):
        base, first = awkward_texts(chance)
        review, was_kept = Reviewing(tmp_path, base, first), chance.random() < 0.5
        review.see_all(kept=was_kept)
        lines = first.splitlines(keepends=True)
        review.write("".join(lines[:1] + edited(chance, lines[1:], "later")))
        hunks = [h for h in review.file.shown.hunks if review.file.states[h.id] == "changed"]
        if not hunks:
            continue
        earlier, line = review.file.kept.lines, chance.choice([*lines_of(hunks[0].edits)])
        review.note(review.file.mark(hunks[0].id, kept=True, only=[line]))

        added = {one for one in review.file.kept.lines - earlier - {line} if one[0] == NEW}
        allowed = bare(one.encode() for one in lines) if was_kept else []
        if hunks[0].id in review.file.unread:
            assert set(bare(review.file.new[at] for _, at in added)) <= set(allowed)


@pytest.mark.parametrize("order", [1, -1])
def test_a_pair_kept_in_two_steps_stays_in_its_place(tmp_path, order):
    review = Reviewing(tmp_path, "w = 1\narea = w * 2\n", "# sizes\nw = 10\narea = w * 20\n")
    for line in ["-w = 1", "+w = 10"][::order]:
        review.keep(line)
    assert review.committed == b"w = 10\narea = w * 2\n"


@pytest.mark.parametrize(
    ("was_kept", "committed"),
    [(True, b"a = 2\nb = 3\nc = 1\n"), (False, b"a = 1\nb = 3\nc = 1\n")],
)
def test_keeping_lines_of_a_changed_hunk_adds_them_to_what_was_kept(tmp_path, was_kept, committed):
    review = Reviewing(tmp_path, "a = 1\nb = 1\nc = 1\n", "a = 2\nb = 2\nc = 2\n")
    review.see_all(kept=was_kept)
    review.write("a = 2\nb = 3\nc = 3\n")
    review.keep("-b = 2", "+b = 3")
    assert review.committed == committed == review.store.get(review.file.shown_change.before.blob)


@pytest.mark.parametrize(
    ("base", "disk", "stored", "committed"),
    [
        ("a\nb\n", "A\nB\n", "A\nb\n", b"A\nb\n"),
        ("two", "TWO\n", "two\nTWO\n", b"two\nTWO\n"),
        ("w = 1\nn = w\n", "#\nw = 10\nn = w!\n", "n = w\nw = 10\n", b"w = 10\nn = w\n"),
    ],
)
def test_a_stored_mark_that_has_only_a_text_still_keeps(tmp_path, base, disk, stored, committed):
    review = Reviewing(tmp_path, base, disk)
    [hunk] = review.file.whole.hunks
    fields = {"path": "f", "hunk": hunk.id, "base": review.base.blob, "lines": stored, "time": 1}
    fields |= {"start": 0, "end": hunk.extent.old_end, "kept": True, "in_part": True}
    review.note(msgspec.convert(fields, Seen))
    assert review.file.states == {hunk.id: "partly"}
    assert review.committed == committed


def test_marks_outlast_the_commit_of_any_hunks_and_taking_it_back(tmp_path):
    chance = random.Random(0)
    for _ in range(100):
        blocks = [f"def f{n}\na\nb\nold\nc\nd\n" for n in range(6)]
        news = (chance.choice(["new\n", "new\n", "", "old\nmore\n"]) for _ in blocks)
        disk = "".join(block.replace("old\n", next(news)) for block in blocks)
        review = Reviewing(tmp_path, "".join(blocks), disk)
        for name in chance.sample(list(review.file.hunks), 3):
            review.note(review.file.mark(name, kept=True))
        file, going = review.file, chance.sample(list(review.file.hunks), 2)
        review.base = file.state_with(file.pick(going))
        review.write(disk)
        staying = [state for name, state in file.states.items() if name not in going]
        assert list(review.file.states.values()) == staying
        review.base = file.change.before
        review.write(disk)
        assert review.file.states == file.states


def test_the_rest_of_a_kept_hunk_stays_kept_when_its_middle_is_committed(tmp_path):
    review = Reviewing(tmp_path, "a\nz\n", disk := "a\none\ntwo\nthree\nz\n")
    review.see_all(kept=True)
    review.base = review.file.state_with(Picked(frozenset([(NEW, 2)])))
    review.write(disk)
    assert list(review.file.states.values()) == ["kept", "kept"]
    review.marks = review.file.placer.without(review.marks, [next(iter(review.file.hunks))])
    review.write(disk)
    assert list(review.file.states.values()) == ["new", "kept"]


def test_a_committed_mark_keeps_no_equal_hunk_elsewhere(tmp_path):
    review = Reviewing(tmp_path, "a\nold\nb\n" * 2, "a\nnew\nb\na\nold\nb\n")
    review.see_all(kept=True)
    review.base = review.file.change.after
    review.write("a\nnew\nb\n" * 2)
    assert list(review.file.states.values()) == ["new"]


def test_rejecting_other_lines_leaves_what_is_kept_of_a_hunk(tmp_path):
    chance, store = random.Random(0), Scratch(tmp_path)

    def state(lines):
        return State("file", 0o644, store.put("".join(lines).encode()))

    def kept_lines(file):
        return sorted(store.get(file.state_with(file.kept).blob).splitlines())

    for _ in range(200):
        base = [f"line {n}\n" for n in range(9)]
        change = Change("f", state(base), state(edited(chance, base, "a")))
        file = ReviewedFile(store, change, [])
        lines = list(lines_of(file.whole.hunks[0].edits)) if file.hunks else []
        if len(lines) < 2:
            continue
        name = file.whole.hunks[0].id
        marks = [file.mark(name, kept=True, only=chance.sample(lines, len(lines) // 2))]
        file = ReviewedFile(store, change, marks)
        rest = list(lines_of(file.shown.hunks[0].edits))
        rejected = chance.sample(rest, chance.randint(1, len(rest)))
        edits = [edit for hunk in file.shown.hunks for edit in hunk.edits]
        left = without_lines(store, file.shown_change, rejected, edits)

        after = ReviewedFile(store, change._replace(after=left), marks)
        assert kept_lines(after) == kept_lines(file)
        assert "changed" not in after.states.values()
