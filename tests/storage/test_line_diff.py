"""The line diff, and following one path through snapshots."""

import random
import re
import subprocess
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.one_path import OnePath
from turnback.storage.snapshots.state import State
from turnback.storage.snapshots.trees import write_tree
from turnback.storage.text.line_diff import diff_lines, unchanged

_TEXTS = st.lists(st.sampled_from([b"a", b"b", b"c", b""]), max_size=25)


def matched(old, new):
    old_at = new_at = total = 0
    for was, at, length in unchanged(old, new):
        assert was >= old_at
        assert at >= new_at
        assert old[was : was + length] == new[at : at + length]
        old_at, new_at, total = was + length, at + length, total + length
    return total


@given(_TEXTS, _TEXTS)
def test_the_edits_make_the_new_text_of_the_old(old, new):
    made = list(old)
    for start, end, new_start, new_end in reversed(diff_lines(old, new)):
        made[start:end] = new[new_start:new_end]
    assert made == new


def test_lines_change_where_git_says_they_do():
    dice, source = random.Random(0), Path(__file__).with_name("test_apply.py")
    old = source.read_bytes().splitlines(keepends=True)
    for _ in range(40):
        new = list(old)
        for _ in range(dice.randint(1, 6)):  # passages that are cut, repeated or written over
            at, source_at = dice.randrange(len(new)), dice.randrange(len(old))
            new[at : at + dice.randrange(12)] = old[source_at : source_at + dice.randrange(12)]
        Path("new").write_bytes(b"".join(new))
        asked = ["git", "diff", "--no-index", "-U9999", source, "new"]
        patch = subprocess.run(asked, capture_output=True).stdout.partition(b"@@\n")[2]
        signs, at = b"", 0
        for start, end, new_start, new_end in diff_lines(old, new):
            signs += b" " * (start - at) + b"-" * (end - start) + b"+" * (new_end - new_start)
            at = end
        assert signs.rstrip() == b"".join(re.findall(rb"(?m)^.", patch)).rstrip()


def test_a_long_passage_that_moved_is_all_that_changed():
    old = [b"%d" % number for number in range(3000)]
    assert matched(old, old[1000:] + old[:1000]) == 2000


def test_runs_are_found_among_many_edits():
    old = [b"%d" % number for number in range(600)]
    assert matched(old, [b"x" if at % 2 else line for at, line in enumerate(old)]) == 300


def test_a_name_is_not_found_inside_another(lab):
    store = ObjectStore(lab.folders.data)
    files = {name: State("file", 0o644, store.put(name.encode())) for name in ("1 a", "1 b", "a")}
    tree = write_tree(store, files)
    assert OnePath(store, "a").lookup(tree, "a") == files["a"]
    assert OnePath(store, "b").lookup(tree, "b") is None
