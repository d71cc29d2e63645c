"""Bundles that must be refused."""

import json
import subprocess
import sys
import zipfile

import pytest

from tests.support.lab import tree
from turnback.storage.archive import bundle


def craft(lab, s, extra=(), **manifest):
    """A bundle that is right in every way but for what the caller gives."""
    parts = {"transcript.jsonl": s.data()} | dict.fromkeys(extra, b"planted")
    manifest = {"version": 1, "project": "shop", "session": s.id, "parts": [*parts]} | manifest
    with zipfile.ZipFile(lab.root / "one.zip", "w", zipfile.ZIP_DEFLATED) as opened:
        for name, data in ({"manifest.json": json.dumps(manifest)} | parts).items():
            opened.writestr(zipfile.ZipInfo(name), data)
    return lab.root / "one.zip"


def refusal(lab, path):
    error = lab.cli("import", path, status=3)["error"]
    assert not lab.folders.claude.exists()
    assert b"planted" not in [content for _, content in tree(lab.root).values()]
    return error


def test_a_crafted_bundle_without_a_flaw_is_imported(lab, world):
    s = world.session().turn("One")
    lab.cli("import", craft(lab, s, ["session/tool-results/long.txt"]))
    assert (lab.file(s.id).with_suffix("") / "tool-results/long.txt").read_bytes() == b"planted"


@pytest.mark.parametrize(
    "name",
    [
        "../x",
        "settings.json",
        "session/../../../settings.json",
        "session/{root}/x",
        "checkpoints/../../settings.json",
        "tasks/../another/1.json",
        "beside/another.jsonl",
    ],
)
def test_a_path_outside_the_sessions_folders_is_refused(lab, world, name):
    path = craft(lab, world.session().turn("One"), [name.format(root=lab.root)])
    assert "does not belong in a session's folders" in refusal(lab, path)


def test_an_id_that_is_a_path_is_refused(lab, world):
    path = craft(lab, world.session().turn("One"), session="../../x")
    assert "not a plain name" in refusal(lab, path)


def test_damage_a_newer_format_and_too_much_are_refused(lab, world, monkeypatch):
    s = world.session().turn("One")
    assert "newer turnback" in refusal(lab, craft(lab, s, version=99))
    assert "its manifest lists" in refusal(lab, craft(lab, s, parts=[]))
    path = craft(lab, s)
    data = path.read_bytes()
    for damaged in (data[:-30], data[:250] + b"\0\0\0" + data[253:]):
        path.write_bytes(damaged)
        assert "is damaged" in refusal(lab, path)
    monkeypatch.setattr(bundle, "MAX_BYTES", 100)
    assert "holds at most" in refusal(lab, craft(lab, s))


def test_a_small_bundle_that_unpacks_to_far_more_is_refused_in_little_memory(lab, world):
    path = craft(lab, world.session().turn("One"), parts=["transcript.jsonl", "session/big"])
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as opened,
        opened.open("session/big", "w") as big,
    ):
        for _ in range(120):
            big.write(bytes(10**6))
    script = (
        "import pathlib, resource, sys\n"
        "from turnback.storage.archive.bundle import read_bundle\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (10**8, 10**8))\n"
        "read_bundle(pathlib.Path(sys.argv[1]))"
    )
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert "would unpack to 120" in done.stderr
