"""What all commands share, the config, doctor, and the stored formats."""

import json

import pytest

from turnback.storage.config import load_config


def test_ids_are_whole_or_a_unique_start(lab, world):
    first, second = world.session().turn("One"), world.session().turn("Two")
    for s, name in ((first, "abc1"), (second, "abc2")):
        s.path = s.path.with_stem(name)
        s.save()
    assert lab.cli("show", "abc2")["title"] == "Two"
    assert "could mean" in lab.cli("show", "abc", status=2)["error"]
    refused = lab.cli("undo", "zzz", status=2)
    assert (refused["changed"], refused["conflicts"]) == ([], [])


def test_rows_have_the_promised_fields_and_the_tree_draws_forks(lab, world):
    root = world.session().turn("One").turn("Two").save()
    fork = root.offline_fork().turn("Three").save()
    world.session("/elsewhere").turn("Other").save()
    promised = {
        "id": fork.id,
        "title": "Three",
        "cwd": str(lab.project),
        "parent": root.id,
        "shared_turns": 2,
        "turns": 3,
        "status": "done",
        "updated": "2025-03-01T09:00:07.000Z",
    }
    assert lab.cli("list", "--project", ".")[0].items() >= promised.items()
    assert [row["title"] for row in lab.cli("tree")] == ["Other", "One", "Three"]
    assert "└─● Three  @2" in lab.plain("tree")


def test_help_version_completion_and_a_pipe(lab):
    assert "compare" in lab.plain("--help")
    assert lab.plain("--version").startswith("turnback 0.")
    assert "_TURNBACK_COMPLETE" in lab.plain("completion", "bash")
    lab.plain(status=2)
    assert "needs a terminal" in lab.stderr
    lab.plain("lst", status=2)
    assert "No such command" in lab.stderr
    lab.plain("undo", status=2)
    assert "No session ran in this project" in lab.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_mistake_in_the_config_is_named_and_the_rest_holds(lab, encoding):
    lab.configure("")
    text = 'colour = 1\r\n[run]\r\nmax_turns = "many"\r\nmodel = "ünï"\r\n'
    (lab.folders.config / "config.toml").write_bytes(text.encode(encoding))
    assert lab.cli("list") == []
    assert "colour is not a setting" in lab.stderr
    assert "run.max_turns = 'many'" in lab.stderr
    assert load_config(lab.folders.config)[0].run.model == "ünï"
    lab.configure("theme = 1\n[run")
    assert lab.cli("list") == []
    assert "config.toml" in lab.stderr


def test_a_mistyped_command_gets_a_guess_and_doctor_judges_keys_and_theme(lab):
    lab.plain("serach", "x", status=2)
    assert "`turnback search`" in lab.stderr
    lab.configure('theme = "turnback-ligth"\n[keys]\nrenam = "x"\nundo = 1')
    told = " ".join(lab.cli("doctor")["problems"])
    assert "Did you mean turnback-light?" in told
    assert "Did you mean rename?" in told
    assert "keys.undo should be in quotes" in told


def test_run_defaults_come_from_the_config(lab):
    lab.configure('[run]\nmodel = "from-config"\nallow = ["Write"]')
    lab.run("ONE", lab.write("a", "a"), flags=())
    assert (lab.model.requests[-1]["model"], lab.text("a")) == ("from-config", "a")


def test_doctor_is_safe_to_paste(lab, world):
    s = world.session("/clients/hush").turn("confidential").note("brand-new")
    s.save(s.data() + b"damaged\n")
    (s.path.parent / "gone.jsonl").symlink_to("nowhere")
    report = lab.cli("doctor")
    assert (report["damaged_files"], report["unknown_record_types"]) == (
        {s.id: 1},
        {"brand-new": 1},
    )
    assert len(report["problems"]) == 1
    assert not any(word in lab.plain("doctor") for word in ("hush", "confidential", str(lab.home)))


def test_data_from_a_newer_turnback_is_refused_and_left_alone(lab):
    session = lab.run("ONE", lab.write("a", "a"))
    lab.cli("undo", session)
    (entry,) = lab.folders.data.glob("workspaces/*/journal/*.json")
    entry.write_text(json.dumps(json.loads(entry.read_text()) | {"version": 99}))
    assert "newer turnback" in lab.cli("redo", session, status=3)["error"]
    assert lab.tree() == {}
