"""What `show` says about a session as a whole, and about each turn."""

import pytest

from turnback.storage.transcripts.tools import git_step

PULL_REQUEST = "https://example.com/shop/pull/7"


def test_show_gives_the_facts_of_a_session_and_the_marks_of_its_turns(world, lab):
    session = world.session()
    session.user("Fix it", gitBranch="main", entrypoint="claude-vscode")
    session.tool("Agent", prompt="look")
    session.result(session.call("Bash", command="git commit -m no"), error=True)
    session.reply("Looked.")
    session.compact().user("Ship it", gitBranch="main")
    shipping = session.call("Bash", command="git switch -c fix && git commit -am Fix")
    session.result(shipping, gitBranch="fix")
    session.reply("Shipped.")["message"]["model"] = "haiku"
    session.note("pr-link", prUrl=PULL_REQUEST).note("pr-link", prUrl=PULL_REQUEST)
    session.note("cost-state", totalCostUSD=0.31).save()

    shown = lab.cli("show", session.id)

    assert shown["facts"] == {
        "models": ["claude", "haiku"],
        "tokens_in": 50,
        "tokens_out": 25,
        "cost": 0.31,
        "git_branches": ["main", "fix"],
        "pull_requests": [PULL_REQUEST],
        "started_by": "person",
        "entrypoint": "claude-vscode",
    }
    marks = [(t["compacted"], t["subagents"], t["commits"]) for t in shown["history"]]
    assert marks == [(True, 1, 0), (False, 0, 1)]


@pytest.mark.parametrize(
    ("command", "step"),
    [
        ("cd a && git -C b -c user.name=x commit -m 'y'", "commit"),
        ("git add .\nGIT_AUTHOR_NAME=x git commit", "commit"),
        ("git checkout -b fix", "checkout"),
        ("echo run git commit", ""),
        ("git commit-tree abc; git log --grep commit; git commit --dry-run", ""),
    ],
)
def test_only_a_command_that_commits_counts_as_a_commit(command, step):
    assert git_step(command) == step


def test_tokens_that_were_not_recorded_are_not_zero(world, lab):
    session = world.session().turn("One")
    del session.records[-1]["message"]["usage"]
    assert lab.cli("show", session.save().id)["facts"]["tokens_in"] is None
