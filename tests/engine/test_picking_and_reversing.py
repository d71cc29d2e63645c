"""Requests that could be taken for others: a hunk that has a twin, an adopt that was overtaken."""

import pytest

from tests.support.recorded import recorded

BEFORE = "def a():\n\n    pass\n\ndef b():\n\n    pass\n"


@pytest.mark.parametrize("shown", [("--turn", "1"), ()])
def test_a_hunk_is_not_taken_for_the_same_lines_that_a_later_turn_wrote_elsewhere(lab, shown):
    lab.put("f", BEFORE)
    session = recorded(lab, "sed -i.bak 3s/pass/log/ f; rm f.bak")
    recorded(lab, "sed -i.bak 7s/pass/log/ f; rm f.bak", on=session)
    first = lab.cli("diff", session, *shown)["files"][0]["hunks"][0]["id"]
    lab.cli("undo", session, "--hunk", first)
    assert lab.text("f") == "def a():\n\n    pass\n\ndef b():\n\n    log\n"


def test_reversing_an_adopt_under_a_later_one_asks_first(lab):
    one = recorded(lab, "echo start > f")
    other = lab.cli("fork", one, "--after", "1")["id"]
    recorded(lab, "echo one > f", on=one)
    recorded(lab, "echo other > f", on=other)
    before = lab.tree()
    lab.cli("adopt", one)
    lab.cli("adopt", other)
    assert "adopt_since" in [notice["kind"] for notice in lab.cli("redo", one, status=3)["notices"]]
    lab.cli("redo", other)
    lab.cli("redo", one)
    assert lab.tree() == before
