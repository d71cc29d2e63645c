"""Without hooks, a command's edits are known from the patches that Claude writes."""

import pytest

from tests.support.driver import running
from tests.support.lab import bash
from turnback.storage.transcripts.mask import MASK

LINES = "".join(f"line {n}\n" for n in range(1, 41))
TOLD = {"env": {"CLAUDE_CODE_BASH_EDIT_DIFF": "1"}}


def sed(number, text):
    return bash(f"sed -i 's/^line {number}$/{text}/' a")


def kinds(result):
    return [notice["kind"] for notice in result["notices"]]


def told(lab, session, files, **more):
    """A turn whose command Claude saw change `files`, each a patch's lines from line 1."""

    def file(name, lines):
        old, new = (sum(line[0] in signs for line in lines) for signs in (" -", " +"))
        hunk = {"oldStart": 1, "oldLines": old, "newStart": 1, "newLines": new, "lines": lines}
        ends = {"created": not old, "deleted": not new}
        return {"filePath": str(lab.project / name), "hunks": [hunk]} | ends

    diff = {"files": [file(name, lines) for name, lines in files.items()]}
    diff |= {key: [str(lab.project / name) for name in names] for key, names in more.items()}
    session.user("Run it")
    session.result(session.call("Bash", command="./go"), toolUseResult={"bashEditDiff": diff})
    session.reply("Done.")
    return session.save().id


def test_they_are_shown_undone_behind_a_doubt_and_redone(lab):
    for name, content in {"a": LINES, "gone": "g\n", "crlf": "\ta\r\nb\r\n", "bin": "\0"}.items():
        lab.put(name, content)
    (lab.project / "link").symlink_to("a")
    (lab.project / "gone").chmod(0o755)
    lab.commit()
    start = lab.tree()
    others = bash(
        "rm gone; touch empty; sed -i s/b/B/ crlf; printf '\\0\\1' >bin; ln -sf crlf link"
    )
    session = lab.sdk("ONE", sed(2, "ONE"), others, **TOLD)
    both = [sed(3, "TWO"), *lab.edit("a", "line 4\n", "edited\n"), sed(5, "THREE")]
    lab.sdk("TWO", *both, resume=session, **TOLD)
    lab.put("a", "mine\n" + lab.text("a"))
    end = lab.tree()

    files = lab.cli("diff", session, "--turn", 1)["files"]
    assert {f["path"]: (f["change"], f["exact"]) for f in files} == {
        "a": ("modified", True),
        "bin": ("modified", False),
        "crlf": ("modified", True),
        "empty": ("added", True),
        "gone": ("deleted", True),
        "link": ("modified", False),
    }
    assert lab.history(session, "files")[1] == [{"path": "a", "added": 3, "removed": 3}]
    assert lab.history(session, "coverage") == ["edits", "edits"]
    assert [hit["turn"] for hit in lab.cli("search", "file:crlf")] == [1]
    assert [line["turn"] for line in lab.cli("blame", "a")[:7]] == [None, None, 1, 2, 2, 2, None]

    assert kinds(lab.cli("undo", session, status=3)) == ["shell_edit_unsure", "partly_told"]
    assert lab.tree() == end
    lab.cli("undo", session, "--yes")
    assert lab.text("a") == "mine\n" + LINES.replace("line 2\n", "ONE\n")
    assert "bin, link stays" in lab.cli("undo", session, "--yes")["uncovered"][0]
    assert lab.text("a") == "mine\n" + LINES
    assert {path for path, now in lab.tree().items() if start.get(path) != now} == {
        *("a", "bin", "link")
    }
    assert lab.history(session, "undone") == ["yes", "yes"]
    lab.cli("redo", session)
    lab.cli("redo", session)
    assert lab.tree() == end


def test_many_turns_on_one_line_are_undone_in_order_with_no_checkpoint(lab, world):
    session = world.session()
    for number in range(150):
        name = told(lab, session, {"a": [f"-{number}", f"+{number + 1}"]})
    lab.put("a", "150\n")
    assert lab.cli("diff", name, "--turn", 1)["files"][0]["exact"]
    lab.cli("undo", name, "--yes")
    lab.cli("undo", name, "--yes")
    assert lab.text("a") == "148\n"
    lab.put("a", "147\n")  # as by `git restore`
    assert lab.history(name, "undone")[-4:] == ["no", "yes", "yes", "yes"]


CONTEXT = [" c"] * 3


@pytest.mark.parametrize(
    ("files", "disk", "more"),
    [
        pytest.param({"a": ["-caf\ufffd", "+x"]}, "x\n", {}, id="another encoding"),
        pytest.param({"a": [f"-{MASK}", "+x"]}, "x\n", {}, id="a masked secret"),
        pytest.param({"a": ["-a\r", "-b", "+x\r"]}, "x\r\n", {}, id="a dropped CR"),
        pytest.param({"a": ["-b", "\\ No newline", "+x"]}, "x\n", {}, id="once a link"),
        pytest.param({"a": ["-b", "+x"]}, "x\nmine\n", {}, id="edited beside it"),
        pytest.param({"a": [*CONTEXT, "-b", *CONTEXT]}, "x\n" + "c\n" * 7, {}, id="fits twice"),
        pytest.param({}, "x\n", {"createdFiles": ["a"]}, id="only named"),
        pytest.param({"a": ["+x"]}, "x\n", {"deletedFiles": ["old"]}, id="perhaps moved"),
        pytest.param({"a": ["+x"]}, "x\n", {"changedFiles": [".gitignore"]}, id="once ignored"),
    ],
)
def test_what_is_not_exact_is_named_and_left_alone(lab, world, files, disk, more):
    name = told(lab, world.session(), files | {"new": ["-1", "+2"]}, **more)
    lab.put("a", disk)
    lab.put("new", "2\n")
    result = lab.cli("undo", name, "--yes")
    assert (result["changed"], lab.text("a")) == (["new"], disk)
    assert "a" in next(n for n in result["notices"] if n["kind"] == "shell_edit_stays")["paths"]


def test_a_patch_that_lacks_lines_brings_back_no_half_file(lab, world):
    name = told(lab, session := world.session(), {"a": ["-1", "-2"]})
    session.save(session.data().replace(b',"-2"', b""))
    lab.cli("undo", name, "--yes", status=3)
    assert lab.tree() == {}


async def test_the_app_lists_them_under_the_call_and_asks_before_it_undoes(lab, world):
    told(lab, world.session(), {"a": ["-1", "+2"]})
    lab.put("a", "2\n")
    async with running() as app:
        await app.see("± a")
        await app.press("u", see="Only the transcript says")
        assert lab.text("a") == "2\n"


def test_a_file_that_may_not_be_stored_or_lies_outside_is_not_read(lab, world):
    lab.configure('[snapshots]\nnever = ["*.key"]')
    name = told(lab, world.session(), {"a.key": ["-1", "+2"], "../out": ["-1", "+2"]})
    lab.put("a.key", "2\n")
    lab.put("../out", "2\n")
    assert [file["exact"] for file in lab.cli("diff", name, "--turn", 1)["files"]] == [False] * 2
