"""A title says what a session is about, in plain words."""

import pytest

from turnback.storage.transcripts.headlines import headline

PLAN = "Implement the following plan:\n\n"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (PLAN + "# Plan: Round `total` half up\n\n## Context\nIt is off.", "Round total half up"),
        (PLAN + "1. Round\n2. Test", "1. Round 2. Test"),
        (
            "## Task\n- fix **the *whole* bug**\n- see [docs](http://a/b)",
            "Task: fix the whole bug see docs",
        ),
        ("<task>\nFix it\n</task>", "Fix it"),
        ("<system_instruction>Be brief</system_instruction>", "Be brief"),
        ("Why?\\\n```py\nx = 1\n```\n> quoted", "Why? x = 1 quoted"),
        ("***", "***"),
    ],
)
def test_wrappers_and_marks_are_left_out(text, line):
    assert headline(text) == line


@pytest.mark.parametrize(
    "text", ["Fix __init__ in *.py and src/**/*.ts", "Is a * b * c < 2**8 in #12?", "Call a[0](x)"]
)
def test_what_only_looks_like_a_mark_stays(text):
    assert headline(text) == text


def test_a_session_is_named_after_what_it_is_about(world, lab):
    goal = world.session()
    goal.user("<command-name>/goal</command-name><command-args>All tests pass</command-args>")
    goal.user("<local-command-stdout>Goal set</local-command-stdout>")
    goal.reply("On it.")
    pasted = world.session().turn('<pasted_content id="1">\nOff\n</pasted_content id="1">\nwhy?')
    summary = world.session().compact()
    summary.reply("## Finishing the **cart**\nFirst the tests.")
    told = world.session().turn('<teammate-message teammate_id="a">hello</teammate-message>')
    told.turn("Add a cart")
    titles = {goal: "All tests pass", pasted: "Off why?", summary: "Finishing the cart"}
    titles[told] = "Add a cart"
    titles[world.session().turn(PLAN + "# Plan: Round up\n\n## Context\nIt is off.")] = "Round up"
    expected = {session.save().id: title for session, title in titles.items()}

    assert {name: row["title"] for name, row in lab.rows().items()} == expected
    assert lab.history(pasted.id, "prompt") == ["Off\nwhy?"]
