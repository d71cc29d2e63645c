"""`diff` and `cat`."""

import os
import shutil
import subprocess

from click.testing import CliRunner

from tests.support.lab import tree
from tests.support.recorded import recorded
from turnback.tui.commands.group import turnback

NUMBERS = "".join(f"line {n}\n" for n in range(1, 31))
ODD_NAMES = ["with space", 'q"uote\\', "tab\there", "new\nline", "naïve ☃", "-dash", "end "]


def piped(*arguments):
    result = CliRunner().invoke(turnback, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout_bytes


def apply(folder, patch, *flags):
    done = subprocess.run(["git", "apply", *flags], cwd=folder, input=patch, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def writing(**contents):
    def step(folder):
        for name, content in contents.items():
            (folder / name).write_bytes(content)

    return step


def odd_names(content):
    return writing(**dict.fromkeys([*ODD_NAMES, os.fsdecode(b"latin\xe9")], content))


def test_the_turns_patches_in_order_give_the_final_tree(lab):
    lab.put("numbers.txt", NUMBERS)
    copy = shutil.copytree(lab.project, lab.root / "copy")
    start = tree(copy)
    wide = "a\nb\n".encode("utf-16")
    turns = [
        [
            writing(binary=bytes(range(256)) * 9, empty=b"", crlf=b"a\r\nb\r\n", bare=b"x\ny"),
            writing(wide=wide, latin=b"caf\xe9\n", tricky=b"-- a/x\n++ b/x\n\\ No\n@@ -1 +1 @@\n"),
            odd_names(b"one\n"),
            "ln -s numbers.txt link; mkdir -p d/e; echo deep > d/e/f; echo x > swap; echo y > run",
        ],
        [
            writing(binary=b"\0short", empty=b"full\n", crlf=b"a\r\nB\r\nc\n", bare=b"x\ny\nz"),
            writing(wide=wide + b"c\0", latin=b"th\xe9\n", tricky=b"", nothing=b""),
            odd_names(b"two\n"),
            "sed -i -e '1d;5s/e/E/;9s/$/\\n/;30s/3/x/' numbers.txt; ln -sf crlf link; chmod +x run",
            "rm -r d swap; echo file > d; mkdir swap; echo inside > swap/in; chmod +x 'end '",
        ],
        [
            writing(bare=b"x\ny\nz\n", latin=b"\0"),
            "rm link crlf binary nothing 'with space'; echo real > link; ln -s run crlf",
            "echo more >> run; chmod -x run; rm -r swap; ln -s d swap",
        ],
    ]
    name = None
    for number, steps in enumerate(turns, 1):
        name = recorded(lab, *steps, on=name)
        apply(copy, piped("diff", name, "--turn", number))
        assert tree(copy) == lab.tree()
    apply(copy, piped("diff", name, "--from", 3, "--to", 0))
    assert tree(copy) == start
    apply(copy, piped("diff", name))
    assert tree(copy) == lab.tree()


def test_undo_takes_the_ids_that_diff_gives(lab):
    lab.put("a.txt", NUMBERS)
    name = recorded(lab, "sed -i '2s/line/first/;20s/line/second/' a.txt; echo new > b.txt")
    changed, made = lab.cli("diff", name, "--turn", 1)["files"]
    assert [(f["path"], f["change"], f["added"], f["removed"]) for f in (changed, made)] == [
        ("a.txt", "modified", 2, 2),
        ("b.txt", "added", 1, 0),
    ]
    assert changed["hunks"][1]["lines"] == ["-line 20", "+second 20"]
    assert changed["hunks"][1]["id"] in lab.plain("diff", name)
    lab.cli("undo", name, "--hunk", changed["hunks"][1]["id"])
    assert lab.text("a.txt") == NUMBERS.replace("line 2\n", "first 2\n")
    [changed] = lab.cli("diff", name, "--turn", 1, "--path", lab.project / "a.txt")["files"]
    assert [changed["undone"], *(h["undone"] for h in changed["hunks"])] == ["partly", "no", "yes"]


def test_a_span_has_a_persons_edits_and_the_branch_does_not(lab):
    name = recorded(lab, "echo 1 > one")
    lab.put("mine", "by hand\n")
    recorded(lab, "echo 2 > two", on=name)

    def authors(*flags):
        return {file["path"]: file["by"] for file in lab.cli("diff", name, *flags)["files"]}

    assert authors("--from", 1, "--to", 2) == {"mine": "unknown", "two": "agent"}
    assert authors() == {"one": "agent", "two": "agent"}
    assert "no turn 3" in lab.cli("diff", name, "--turn", 3, status=2)["error"]


def test_cat_gives_the_bytes_of_that_moment(lab):
    lab.put("a", b"\xff\0first\r\n")
    name = recorded(lab, "echo second > a")
    recorded(lab, "rm a", on=name)
    assert piped("cat", name, "a", "--after", 0) == b"\xff\0first\r\n"
    assert lab.cli("cat", name, "./a", "--after", 1)["text"] == "second\n"
    assert "no a after turn 2" in lab.cli("cat", name, "a", "--after", 2, status=3)["error"]


def test_a_terminal_gets_no_escapes_from_a_file(lab, monkeypatch):
    name = recorded(lab, writing(**{"\x1b[2Jname": b"\x1b]0;title\x07\n"}))
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    monkeypatch.setenv("NO_COLOR", "1")
    for output in (lab.plain("diff", name), lab.plain("cat", name, "\x1b[2Jname")):
        assert "␛]0;title␇" in output
        assert "\x1b" not in output


def test_without_snapshots_checkpoints_tell_and_then_the_transcript(lab):
    lab.put("a.py", "def f():\n\treturn 1\n")
    copy = shutil.copytree(lab.project, lab.root / "copy")
    name = lab.sdk("Change", *lab.edit("a.py", "1", "2"), lab.write("b.py", "new\n"))
    final = lab.tree()
    shutil.rmtree(lab.project)
    apply(copy, piped("diff", name))
    assert tree(copy) == final
    assert piped("cat", name, "a.py", "--after", 1) == b"def f():\n\treturn 2\n"

    shutil.rmtree(lab.folders.claude / "file-history")
    for flags in ((), ("--turn", 1), ("--from", 0)):
        result = lab.cli("diff", name, *flags)
        told, made = result["files"]
        assert (told["exact"], made["exact"], made["change"]) == (False, True, "added")
        assert [(h["id"], h["lines"][1].split()) for h in told["hunks"]] == [
            (None, ["+", "return", "2"])
        ]
        assert {"only_told": ["a.py"]}.items() <= {
            notice["kind"]: notice["paths"] for notice in result["notices"]
        }.items()
    patch = piped("diff", name)
    assert b"return 2" in patch
    apply(copy, patch, "--reverse")  # what is only told is a comment, so that is not applied
    assert tree(copy) == {"a.py": final["a.py"]}
    assert "not known" in lab.cli("cat", name, "a.py", "--after", 1, status=3)["error"]


def test_diff_and_show_count_a_moved_line_alike(lab):
    lab.put("a", "check()\nsave()\n")
    session = recorded(lab, lab.write("a", "save()\ncheck()\n"))
    (diffed,) = lab.cli("diff", session, "--turn", 1)["files"]
    assert (diffed["added"], diffed["removed"]) == (1, 1)
    assert lab.history(session, "files") == [[{"path": "a", "added": 1, "removed": 1}]]
