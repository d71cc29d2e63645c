"""Each kind of operation, its reversal, and the reversal of that read as plain sentences."""

import os
import re

import pytest

from tests.support.lab import git
from tests.support.recorded import recorded
from turnback.storage.workspace.titles import heading_of
from turnback.tui.wording import in_past_tense

# Each stored title, then its heading and its reversal's, then both as reports of what was done.
SENTENCES = """
undo turn 2
    undo turn 2 | redo turn 2
    undid turn 2 | redid turn 2
undo turns 1 to 2
    undo turns 1 to 2 | redo turns 1 to 2
    undid turns 1 to 2 | redid turns 1 to 2
undo part of turn 2
    undo part of turn 2 | redo part of turn 2
    undid part of turn 2 | redid part of turn 2
undo lines of turn 2
    undo lines of turn 2 | redo lines of turn 2
    undid lines of turn 2 | redid lines of turn 2
take out step 3 of turn 2
    undo step 3 of turn 2 | redo step 3 of turn 2
    undid step 3 of turn 2 | redid step 3 of turn 2
rewind to before turn 2
    rewind to before turn 2 | take back the rewind to before turn 2
    rewound to before turn 2 | took back the rewind to before turn 2
rewind all to before your edits
    rewind the project to before your edits | take back the project's rewind to before your edits
    rewound the project to before your edits | took back the project's rewind to before your edits
Claude's own rewind to before turn 2
    run Claude's own rewind to before turn 2 | take back Claude's own rewind to before turn 2
    ran Claude's own rewind to before turn 2 | took back Claude's own rewind to before turn 2
rewind a.py to turn 1
    rewind a.py to turn 1 | take back the rewind of a.py to turn 1
    rewound a.py to turn 1 | took back the rewind of a.py to turn 1
restore a.py to turn 1
    rewind a.py to turn 1 | take back the rewind of a.py to turn 1
    rewound a.py to turn 1 | took back the rewind of a.py to turn 1
reject lines of a.py
    reject lines of a.py | bring back the rejected lines of a.py
    rejected lines of a.py | brought back the rejected lines of a.py
reject changes of a.py in 1234567
    reject changes to a.py in 1234567 | bring back the rejected changes to a.py in 1234567
    rejected changes to a.py in 1234567 | brought back the rejected changes to a.py in 1234567
adopt 0a1b2c3d
    adopt 0a1b2c3d | take back the adoption of 0a1b2c3d
    adopted 0a1b2c3d | took back the adoption of 0a1b2c3d
commit “Take back {it}”
    commit “Take back {it}” | take back the commit “Take back {it}”
    committed “Take back {it}” | took back the commit “Take back {it}”
make 2 commits
    make 2 commits | take back 2 commits
    made 2 commits | took back 2 commits
fold changes into 2 commits
    fold changes into 2 commits | take back the fold into 2 commits
    folded changes into 2 commits | took back the fold into 2 commits
fold into 1234567
    fold changes into 1234567 | take back the fold into 1234567
    folded changes into 1234567 | took back the fold into 1234567
reword 1234567 “Fix”
    reword 1234567 “Fix” | take back the rewording of 1234567 “Fix”
    reworded 1234567 “Fix” | took back the rewording of 1234567 “Fix”
drop 1234567 “Fix”
    drop 1234567 “Fix” | bring back the dropped commit 1234567 “Fix”
    dropped 1234567 “Fix” | brought back the dropped commit 1234567 “Fix”
something unforeseen
    something unforeseen | take back “something unforeseen”
    something unforeseen | took back “something unforeseen”
"""
STORED_REVERSALS = ("take back {}", "take back “{}”", "reverse “{}”", "reverse: {}")


@pytest.mark.parametrize(
    ("title", "action", "reversal", "done", "reversed_"),
    re.findall(r"(?m)^(\S.*)\n +(.+) \| (.+)\n +(.+) \| (.+)", SENTENCES),
)
def test_every_stored_title_has_plain_headings(title, action, reversal, done, reversed_):
    assert [heading_of(title, times) for times in range(3)] == [action, reversal, action]
    assert [in_past_tense(action), in_past_tense(reversal)] == [done, reversed_]
    for stored in STORED_REVERSALS:
        assert heading_of(stored.format(title)) == reversal
        assert heading_of(stored.format(stored.format(title))) == action


@pytest.mark.parametrize(
    ("command", "heading", "reversal", "reversed_", "done_again"),
    [
        (
            "undo",
            "undo turn 1",
            "redo turn 1",
            "Redid turn 1: updated a, b.",
            "Undid turn 1: updated a, b.",
        ),
        (
            "undo --path a",
            "undo part of turn 1",
            "redo part of turn 1",
            "Redid part of turn 1: updated a.",
            "Undid part of turn 1: updated a.",
        ),
        (
            "rewind --before 1 --restore files",
            "rewind to before turn 1",
            "take back the rewind to before turn 1",
            "Took back the rewind to before turn 1: updated a, b.",
            "Rewound to before turn 1: updated a, b.",
        ),
        (
            "review --reject {hunk}",
            "reject changes to a",
            "bring back the rejected changes to a",
            "Brought back the rejected changes to a.",
            "Rejected changes to a.",
        ),
        (
            "commit --hunk {hunk} -m Fix",
            "commit “Fix”",
            "take back the commit “Fix”",
            "Took back the commit “Fix”: moved main to {start}.",
            "Committed “Fix”: moved main to {commit}.",
        ),
    ],
)
def test_the_commands_say_those_words(lab, command, heading, reversal, reversed_, done_again):
    lab.set_git_identity()
    lab.put("a", "old\n")
    lab.put("b", "old\n")
    lab.commit()
    os.chdir(lab.project)
    start = git(lab.project, "rev-parse", "--short=7", "HEAD")
    recorded(lab, "echo new | tee a b")
    hunk = lab.cli("review")["files"][0]["hunks"][0]["id"]
    lab.plain(*command.format(hunk=hunk).split())
    commit = git(lab.project, "rev-parse", "--short=7", "HEAD")

    assert lab.plain("redo", "--dry-run").splitlines()[0] == f"Plan: {reversal}"
    assert lab.plain("redo").splitlines()[0] == reversed_.format(start=start)
    assert lab.plain("redo", "--operation", 2).splitlines()[0] == done_again.format(commit=commit)

    listed = [row[10:].split(" · ")[0] for row in lab.plain("operations").splitlines()]
    assert listed == [heading, f"(taken back) {reversal}", heading]
    timeline = [row["text"].removesuffix(" of ‘Work’") for row in lab.cli("log")]
    assert timeline[:2] == [heading, reversal]


def test_a_rewind_that_finds_nothing_does_not_say_that_it_rewound(lab):
    lab.put("a", "old\n")
    session = recorded(lab, "echo new > a")
    lab.put("a", "old\n")
    told = lab.plain("rewind", session, "--before", 1, "--restore", "files")
    assert told.startswith("Tried to rewind to before turn 1, but no file changed.")
