"""Merging line by line."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import State
from turnback.storage.text.merge import merge


def interleave(*texts, on_clash="lines"):
    store = Scratch(Path("nowhere"))
    merged = merge(store, *(State("file", 0o644, store.put(text)) for text in texts), on_clash)
    return store.get(merged.state.blob), merged.overlaps, list(merged.lost)


@pytest.mark.parametrize(
    ("on_clash", "merged"),
    [("change", "aTz"), ("current", "aMNz"), ("lines", "aMNTz"), ("both", "aMNTz")],
)
def test_each_policy_for_a_clash(on_clash, merged):
    texts = ("".join(f"{line}\n" for line in text).encode() for text in ("aMNz", "axz", "aTz"))
    assert interleave(*texts, on_clash=on_clash)[0].decode().split() == list(merged)


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from(["same", "mine", "theirs", "I add", "they add", "they cut"]), max_size=12
    )
)
def test_changes_to_different_lines_interleave_with_none_lost(fates):
    source, current, target, expected = [], [], [], set()
    for number, fate in enumerate(fates):
        old, new = b"old %d\n" % number, b"new %d\n" % number
        source.append(old)
        current += {"mine": [new], "I add": [old, new]}.get(fate, [old])
        target += {"theirs": [new], "they add": [old, new], "they cut": []}.get(fate, [old])
        expected |= {"same": {old}, "they cut": set(), "mine": {new}, "theirs": {new}}.get(
            fate, {old, new}
        )
    merged, overlaps, _ = interleave(*map(b"".join, (current, source, target)))
    assert (sorted(merged.splitlines(keepends=True)), overlaps) == (sorted(expected), False)
    untouched = [line for line in merged.splitlines(keepends=True) if line in source]
    assert untouched == [line for line in source if line in expected]


@pytest.mark.parametrize(
    ("mine", "merged", "lost"),
    [
        ("a / added / x = 3 / more / z", "a / added / x = 1 / more / z", ["x = 3"]),
        ("A / x = 3 / Z / end", "A / x = 1 / Z / end", ["x = 3"]),
        ("a / other / z", "a / x = 1 / z", ["other"]),
        ("a / one / two / z", "a / one / two / x = 1 / z", []),
        ("all new", "all new / x = 1", []),
        ("a / x = 1 / more / z", "a / x = 1 / more / z", []),
        ("a / z", "a / x = 1 / z", []),
    ],
)
def test_only_an_edit_of_a_changed_line_gives_way(mine, merged, lost):
    def text(lines):
        return "".join(f"{line}\n" for line in lines.split(" / ")).encode()

    result = interleave(text(mine), text("a / x = 2 / z"), text("a / x = 1 / z"))
    assert result == (text(merged), True, [text(line) for line in lost])


@settings(max_examples=300)
@given(st.lists(st.tuples(*[st.sampled_from(["keep", "edit", "cut", "add", "swap"])] * 2)))
def test_every_line_of_mine_stays_or_is_named(fates):
    def side(name, which):
        for number, fate in enumerate(fates):
            old, new = b"line %d of %d\n" % (number, number), b"%b%d\n" % (name, number)
            ways = {"keep": [old], "edit": [name + b" " + old], "add": [old, new], "swap": [new]}
            yield from ways.get(fate[which], [])

    source = [b"line %d of %d\n" % (number, number) for number in range(len(fates))]
    mine, theirs = list(side(b"mine", 0)), list(side(b"theirs", 1))
    merged, _, lost = interleave(*map(b"".join, (mine, source, theirs)))
    lines = merged.splitlines(keepends=True)
    untouched = set(source) & set(mine) & set(theirs)
    assert sorted(lines + lost) == sorted({*mine, *theirs} - set(source) | untouched)
    assert len(lost) <= len(set(source) - set(mine) - set(theirs))
    assert [line for line in lines if line in mine] == [line for line in mine if line in lines]
