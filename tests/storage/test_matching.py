"""The two quick ways that blame reads snapshots by."""

from hypothesis import given
from hypothesis import strategies as st

from turnback.storage.snapshots.matching import common_runs
from turnback.storage.snapshots.objects import ObjectStore
from turnback.storage.snapshots.one_path import OnePath
from turnback.storage.snapshots.state import State
from turnback.storage.snapshots.trees import write_tree

_TEXTS = st.lists(st.sampled_from([b"a", b"b", b"c", b""]), max_size=25)


def longest_common(old, new):
    row = [0] * (len(new) + 1)
    for line in old:
        above = list(row)
        for at, other in enumerate(new):
            row[at + 1] = above[at] + 1 if line == other else max(row[at], above[at + 1])
    return row[-1]


def matched(old, new):
    old_at = new_at = total = 0
    for was, at, length in common_runs(old, new):
        assert was >= old_at
        assert at >= new_at
        assert old[was : was + length] == new[at : at + length]
        old_at, new_at, total = was + length, at + length, total + length
    return total


@given(_TEXTS, _TEXTS)
def test_runs_are_a_longest_common_sequence(old, new):
    assert matched(old, new) == longest_common(old, new)


def test_runs_are_found_among_many_edits():
    old = [b"%d" % number for number in range(600)]
    assert matched(old, [b"x" if at % 2 else line for at, line in enumerate(old)]) == 300


def test_a_name_is_not_found_inside_another(lab):
    store = ObjectStore(lab.folders.data)
    files = {name: State("file", 0o644, store.put(name.encode())) for name in ("1 a", "1 b", "a")}
    tree = write_tree(store, files)
    assert OnePath(store, "a").lookup(tree, "a") == files["a"]
    assert OnePath(store, "b").lookup(tree, "b") is None
