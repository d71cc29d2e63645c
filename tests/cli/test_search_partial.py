"""What search does when no turn has all the words, or a filter is not understood."""

import pytest

from tests.support.driver import running


@pytest.fixture
def session(world):
    s = world.session().turn("Start").turn("the flaky socket test").turn("the flaky socket")
    for _ in range(6):
        s.turn("the test")
    return s.note("custom-title", customTitle="Harbour").save()


@pytest.mark.parametrize(
    ("query", "turns"),
    [
        ("the flaky socket test zebra", [2, 3]),
        ("flaky zebra", [3, 2]),
        ("where was the flaky test", [2, 3]),
        ("the zebra", []),
        ("harbour zebra", [1]),
        ("flaky socket(", [3, 2]),
        ('flaky NEAR( OR "zebra *', [3, 2]),
        ("flaky zebra project:elsewhere", []),
        ("flaky zebra since:1d", []),
        ("zebra yak", []),
    ],
)
def test_the_closest_turns_come_best_first(lab, session, query, turns):
    hits = lab.cli("search", query)
    assert [hit["turn"] for hit in hits] == turns
    assert all(list(hit) == ["id", "turn", "snippet"] for hit in hits)
    assert ("No turn has all the words" in lab.stderr) == bool(turns)


def test_a_full_match_comes_alone_and_a_deep_search_falls_back_too(lab, session):
    assert ([hit["turn"] for hit in lab.cli("search", "flaky test")], lab.stderr) == ([2], "")
    assert "flaky" in lab.plain("search", "flaky zebra", "--deep")
    assert "lacks “zebra”" in lab.stderr


@pytest.mark.parametrize("word", ["since:7", "until:friday", "status:stoped", "pr:mine"])
def test_a_bad_filter_is_a_usage_error(lab, word):
    error = lab.cli("search", "flaky", word, status=2)["error"]
    assert error.startswith(f"{word.partition(':')[0]}: takes")


async def test_the_screen_says_what_is_lacking_and_keeps_its_hits_while_a_filter_is_typed(session):
    async with running() as app:
        await app.press("/", *"flaky [b]", see="The closest lacks “[b]”")
        await app.see("2 partial hits")
        await app.press(*["backspace"] * 3, *"since:9", see="since: takes a date")
        await app.see("2 hits")
