"""Marks and picked lines of a review, on random texts."""

import random

import pytest

from turnback.engine.review.reviewed_file import Picked, ReviewedFile
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text.picked_lines import lines_of, without_lines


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

        marks = [m for m in marks if not file.is_about(m, name)]
        file = ReviewedFile(store, change, [*marks, file.mark(name, kept=True, only=only)])
        kept = lines_in(file.state_with(file.kept))
        assert {line for line in kept if line.startswith("b")} == {t for t in texts if t[0] == "b"}
        assert texts <= set(kept)
