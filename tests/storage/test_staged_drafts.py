"""What stays staged of a text after a commit or a rejection."""

import random

import pytest

from turnback.storage.text.staged_drafts import after_commit, after_rejection


def lines(text):
    return [f"{word}\n".encode() for word in text.split()]


def words(content):
    return " ".join(content.decode().split())


@pytest.mark.parametrize(
    ("head", "staged", "committed", "working", "result"),
    [
        ("a b c", "A B1 c", "a B2 c", "A B2 C", "A B2 c"),
        ("x", "x draft", "x final", "x final more", "x final"),
        ("x", "x 1", "x 1 2", "x 1 2 3", "x 1 2"),
        ("", "1 2 3", "2", "1 2 3", "1 2 3"),
        ("", "1 old 3", "1", "1 new 3", "1 3"),
        ("a b c d", "a d", "a c d", "a d", "a d"),
        ("a b", "X", "A b", "A B", "A b"),
    ],
)
def test_after_a_commit(head, staged, committed, working, result):
    assert words(after_commit(*map(lines, (head, staged, committed, working)))) == result


@pytest.mark.parametrize(
    ("head", "staged", "was", "working", "result"),
    [
        ("a b c", "A b C", "A b C", "a b C", "a b C"),
        ("a b c", "A1 b C1", "A2 b C2", "a b C2", "a b C1"),
        ("", "1 2 3", "1 2 3", "1 3", "1 3"),
        ("a b c", "a", "a", "a b", "a b"),
    ],
)
def test_after_a_rejection(head, staged, was, working, result):
    assert words(after_rejection(*map(lines, (head, staged, was, working)))) == result


def test_the_working_files_line_ends_do_not_matter():
    working = [line.replace(b"\n", b"\r\n") for line in lines("1 2 3")]
    assert after_commit([], lines("1 2 3"), lines("2"), working) == b"1\n2\n3\n"


@pytest.mark.parametrize("seed", range(4))
def test_the_index_never_holds_the_reverse_of_a_commit(seed):
    rng = random.Random(seed)
    for _ in range(200):
        head = [f"old{n}" for n in range(6)]
        # Each line of any version, in the one order that they all share.
        every = [f"{kind}{n}" for n in range(6) for kind in ("old", "new", "draft")]
        working = {w for w in every if "draft" not in w and rng.random() < 0.6}
        picked = {w for w in working ^ {*head} if rng.random() < 0.5}
        staged = working if rng.random() < 0.3 else {w for w in every if rng.random() < 0.5}
        committed = {*head} ^ picked
        texts = ({*head}, staged, committed, working)
        ordered = [lines(" ".join(w for w in every if w in text)) for text in texts]
        result = words(after_commit(*ordered)).split()
        assert len(result) == len({*result})
        assert {*result} & picked == committed & picked
        assert {*result} <= staged | committed
        if staged == working:
            assert result == [w for w in every if w in staged]
