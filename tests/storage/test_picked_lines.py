"""Making, rejecting and undoing single lines of a change."""

import random

import pytest

from tests.support.picking import awkward_texts, holds_exactly
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text.line_diff import diff_lines
from turnback.storage.text.lines import Texts
from turnback.storage.text.picked_lines import NEW, OLD, lines_of, with_lines, without_lines


def split(content):
    return content.splitlines(keepends=True)


def made(old, new, *signed):
    """The old text, with the lines made that are written as in a diff."""
    old, new = split(old.encode()), split(new.encode())
    edits = diff_lines(old, new)
    signs = {OLD: "-", NEW: "+"}
    picked = {
        (side, at)
        for side, at in lines_of(edits)
        if signs[side] + (old, new)[side][at].decode("utf-8-sig").strip() in signed
    }
    assert len(picked) == len(signed)
    return with_lines(old, new, edits, picked).decode()


def test_a_new_line_takes_the_place_of_the_one_that_it_is_like():
    old, new = "w = 1\narea = w * 2\n", "# sizes\nw = 10\narea = w * 20\n"
    assert made(old, new, "-w = 1", "+w = 10") == "w = 10\narea = w * 2\n"
    assert made(old, new, "+# sizes") == "# sizes\nw = 1\narea = w * 2\n"
    assert made(new, old, "-area = w * 20", "+area = w * 2") == "# sizes\nw = 10\narea = w * 2\n"


def test_lines_that_are_not_alike_go_by_position():
    assert made("a\nb\nc\n", "X\nY\nZ\n", "-b", "+Y") == "a\nY\nc\n"


def test_a_line_that_is_no_longer_last_gets_the_files_line_end():
    assert made("one\ntwo", "one\nTWO\n", "+TWO") == "one\ntwo\nTWO\n"
    assert made("one\r\ntwo", "one\r\nTWO", "+TWO") == "one\r\ntwo\r\nTWO"


def test_a_byte_order_mark_stays_at_the_start():
    old, new = "\ufeffa\nb\n", "\ufeffA\nb\n"
    assert made(old, new, "+A") == "\ufeffa\nA\nb\n"
    assert made(old, new, "-a") == "\ufeffb\n"
    assert made("a\nb\n", "\ufeffa\nB\n", "-b") == "a\n"
    assert made("\ufeffa\n\ufeffb\nc\n", "\ufeffb\n", "-c") == "\ufeffa\n\ufeffb\n"


@pytest.mark.parametrize("length", [6, 150])
def test_an_edited_line_lands_where_it_stood_among_added_and_removed_ones(length):
    chance = random.Random(length)

    def line():
        return "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=12))

    for _ in range(600 // length):
        olds = [line() for _ in range(length)]
        news = [f"# {line()}" for _ in range(length // 3)]
        for one in olds:
            news += chance.choice([[], [f"{one} + 1"], [f"{one} + 1", f"# {line()}"]])
        edited = [one for one in olds if f"{one} + 1" in news and chance.random() < 0.5]
        signed = [each for one in edited for each in (f"-{one}", f"+{one} + 1")]
        result = made("\n".join([*olds, ""]), "\n".join([*news, ""]), *signed)
        assert result.splitlines() == [f"{one} + 1" if one in edited else one for one in olds]


@pytest.mark.parametrize("seed", range(3))
def test_each_pick_adds_or_removes_its_own_line_and_moves_no_other(seed):
    chance = random.Random(seed)
    for _ in range(150):
        before, after = (text.encode() for text in awkward_texts(chance))
        old, new = split(before), split(after)
        edits = diff_lines(old, new)
        lines = list(lines_of(edits))
        chance.shuffle(lines)
        results = [with_lines(old, new, edits, lines[:n]) for n in range(len(lines) + 1)]
        assert (results[0], results[-1]) == (before, after)
        for n, result in enumerate(results):
            assert holds_exactly(split(result), old, new, edits, lines[:n])
            assert n == 0 or is_one_line_apart(results[n - 1], result)
            if b"\r\n" in before + after:
                assert result.count(b"\n") == result.count(b"\r\n")


def is_one_line_apart(*contents):
    short, long = sorted((text.decode("utf-8-sig").splitlines() for text in contents), key=len)
    return any(long[:at] + long[at + 1 :] == short for at in range(len(long)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_taking_lines_out_one_after_another_ends_at_the_old_text(tmp_path, encoding):
    chance, store = random.Random(encoding), Scratch(tmp_path)
    for _ in range(150):
        texts = awkward_texts(chance)
        if encoding != "utf-8":
            texts = ["\ufeff" + text.removeprefix("\ufeff") for text in texts]
        before, after = (State("file", 0o644, store.put(text.encode(encoding))) for text in texts)
        assert without_lines(store, Change("f", before, after), ()) == after
        for _ in range(100):
            if after == before:
                break
            old, new = Texts.read(store, before, after).lines
            edits = diff_lines(old, new)
            lines = list(lines_of(edits))
            going = chance.sample(lines, min(len(lines), chance.randint(1, 2)))
            after = without_lines(store, Change("f", before, after), going)
            [result] = Texts.read(store, after).lines
            assert holds_exactly(result, old, new, edits, {*lines} - {*going})
        assert after == before
