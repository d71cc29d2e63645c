"""Pairing deleted files with added ones."""

import random

import pytest

from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State
from turnback.storage.text import moves

TEXT = b"".join(b"line %02d\n" % n for n in range(20))
NOISE = b"\0" + random.Random(0).randbytes(4000)


def paired(folder, gone, come):
    store = Scratch(folder)
    changes = [Change(p, State("file", 0o644, store.put(c)), None) for p, c in gone.items()]
    changes += [Change(p, None, State("file", 0o644, store.put(c))) for p, c in come.items()]
    return moves.find_moves(store, changes)


@pytest.mark.parametrize(
    ("old", "new", "is_move"),
    [
        (TEXT, TEXT, True),
        (TEXT, TEXT.replace(b"line 1", b"else 1"), True),
        (TEXT, TEXT.replace(b"line 1", b"else 1").replace(b"line 09", b"else 09"), False),
        (TEXT, TEXT * 3, False),
        (TEXT, TEXT.replace(b"\n", b"\r\n"), True),
        (TEXT, TEXT.decode().encode("utf-16"), True),
        (NOISE, NOISE + b"more", True),
        (NOISE, NOISE[::-1], False),
        (b"", b"", False),
    ],
    ids=range(9),
)
def test_a_move_keeps_at_least_half(tmp_path, old, new, is_move):
    assert paired(tmp_path, {"a": old}, {"b": new}) == ({"b": "a"} if is_move else {})


def test_each_file_is_in_one_pair_by_content_and_then_by_name(tmp_path):
    gone = {"a/x": b"same", "a/y": b"same", "a/empty": b"", "text": TEXT}
    come = {"b/y": b"same", "c/x": b"same", "b/empty": b"", "far": TEXT[:99], "near": TEXT + b"!"}
    expected = {"b/y": "a/y", "c/x": "a/x", "b/empty": "a/empty", "near": "text"}
    assert paired(tmp_path, gone, come) == expected


def test_thousands_of_files_are_each_compared_with_a_few(tmp_path, monkeypatch):
    compared, likeness = [], moves._Content.likeness
    monkeypatch.setattr(moves._Content, "likeness", lambda *a: compared.append(1) or likeness(*a))
    gone = {f"old{n}": b"licence\nimport os\nname = %d\n" % n for n in range(2000)}
    come = {f"new{n}": gone[f"old{n}"] + b"more\n" for n in range(2000)}
    assert paired(tmp_path, gone, come) == {f"new{n}": f"old{n}" for n in range(2000)}
    assert len(compared) <= 8 * 2000
