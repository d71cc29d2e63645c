"""Searching for a session's facts, and for what its commands changed."""

from tests.support.recorded import recorded
from turnback.engine.files.index import summary

ADDRESS = "https://example.com/acme/shop/pull/12"


def found(lab, *query):
    return [(hit["id"], hit["turn"]) for hit in lab.cli("search", *query)]


def test_a_git_branch_a_model_and_a_pull_request_lead_to_their_turn(lab, world):
    s = world.session()
    for prompt, name, model in [("Plan", "main", "haiku"), ("Mend", "fix/Cart", "opus")]:
        s.user(prompt, gitBranch=name)
        s.reply("Done.", gitBranch=name)["message"]["model"] = model
    s.turn("Publish").note("pr-link", prUrl=ADDRESS, prNumber=12, timestamp=world.now()).save()
    other = world.session().turn("Mend")
    other.note("pr-link", prUrl=f"{ADDRESS}3", prNumber=123, timestamp=world.now()).save()
    for query in ("branch:cart", "model:opus", "mend branch:fix/"):
        assert found(lab, query) == [(s.id, 2)], query
    for query in ("pr:12", "#12", "12", "shop#12", ADDRESS, f"{ADDRESS}/files#diff-1"):
        assert found(lab, query) == [(s.id, 3)], query
    for query in ("pr:1", "other#12", "branch:main pr:123", "branch:none"):
        assert found(lab, query) == [], query


def test_file_finds_what_a_recorded_command_changed(lab):
    lab.put("cart.py", "old\n")
    name = recorded(lab, "touch notes.md", prompt="First")
    assert found(lab, "file:cart.py") == []
    lab.put("cart.py", "by a person\n")
    recorded(lab, "true", on=name, prompt="Second")
    recorded(lab, "echo new | tee *.py", on=name, prompt="Third")
    assert lab.cli("search", "file:CART") == [
        {"id": name, "turn": 3, "snippet": f"{lab.project}/cart.py"}
    ]
    assert found(lab, "third file:cart") == found(lab, "--deep", "hir file:cart") == [(name, 3)]
    assert found(lab, "first file:cart") == []


def test_snapshots_are_compared_once_for_all_searches(lab, monkeypatch):
    name = recorded(lab, "touch a.py b.py")
    assert found(lab, "file:a.py") == [(name, 1)]
    monkeypatch.delattr(summary, "stretches_of")
    assert found(lab, "file:b.py") == [(name, 1)]


def test_deleting_a_session_forgets_the_paths_it_changed(lab):
    name = recorded(lab, "touch zanzibar.py")
    assert found(lab, "file:zanzibar")
    lab.cli("delete", name, "--yes")
    kept = [path.read_bytes() for path in lab.folders.cache.rglob("*") if path.is_file()]
    assert b"zanzibar" not in b"".join(kept)


def test_file_finds_nothing_of_a_new_worktree_since_the_diff_has_none_of_it(lab):
    lab.put("a", "a\n")
    lab.commit()
    name = recorded(lab, "git worktree add -q tree -b other")
    assert lab.cli("diff", name, "--turn", 1)["files"] == []
    assert found(lab, "file:tree/a") == []
