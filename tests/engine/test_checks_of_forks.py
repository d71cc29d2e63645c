"""What the copy holds when a fork that shares its directory is checked."""

import pytest

from tests.support.recorded import recorded, recorded_fork


def checks(lab, a, b, command):
    return [side["check"] for side in lab.cli("compare", a, b, "--check", command)["sides"]]


@pytest.mark.parametrize("by", ["commit", "edit", "session"])
def test_it_has_what_others_wrote_before_its_last_turn(lab, by):
    lab.put("lib", "old\n")
    lab.commit()
    parent = recorded(lab, "touch a")
    fork = recorded_fork(lab, parent, "touch b")["id"]
    if by == "session":
        recorded(lab, "echo new > lib; touch helper")
    else:
        lab.put("lib", "new\n"), lab.put("helper", "")
    if by == "commit":
        lab.commit()
    recorded(lab, "echo 'grep new lib && cat helper b' > t.sh", on=fork)
    lab.put("lib", "later\n")
    _, checked = checks(lab, parent, fork, "sh t.sh")
    assert checked["exit_code"] == 0
    assert [(n["kind"], n["paths"]) for n in checked["notices"]] == [
        ("changed_meanwhile", ["helper", "lib"])
    ]
    assert "b/helper" not in lab.plain("diff", fork)


def test_a_siblings_work_stays_out_even_if_it_was_committed(lab):
    lab.put("app", "1\n2\n3\n4\n5\n")
    lab.commit()
    parent = recorded(lab, "touch start")
    a, b = (lab.cli("fork", parent)["id"] for _ in "ab")
    recorded(lab, "touch b1", on=b)
    recorded(lab, "touch a1; echo A >> app", on=a)
    lab.put("app", "MINE\n" + lab.text("app"))
    lab.commit()
    recorded(lab, "touch b2", on=b)
    outputs = [check["output"].split() for check in checks(lab, a, b, "ls; cat app")]
    assert outputs[0] == ["a1", "app", "start", *"12345A"]
    assert outputs[1] == ["app", "b1", "b2", "start", "MINE", *"12345"]
