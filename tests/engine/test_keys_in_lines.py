"""Keys in the lines that a change adds. Every key here is drawn at random."""

import random
import string

import pytest

from turnback.engine.managing.secret_shapes import secrets_in
from turnback.engine.review.keys_in_lines import FoundKey, keys_added
from turnback.storage.snapshots.scratch import Scratch
from turnback.storage.snapshots.state import Change, State


def drawn(length, letters=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(seed).choices(letters, k=length))


def private_key(body, kind="RSA ", newline="\n"):
    lines = [f"-----BEGIN {kind}PRIVATE KEY-----", *body, f"-----END {kind}PRIVATE KEY-----", ""]
    return newline.join(lines)


TOKEN = "ghp_" + drawn(36)
BODY = [drawn(64, seed=seed) for seed in range(3)]


@pytest.fixture
def found(tmp_path):
    store = Scratch(tmp_path)

    def state(text):
        content = text.encode() if isinstance(text, str) else text
        return None if text is None else State("file", 0o644, store.put(content))

    return lambda old, new: keys_added(store, Change("f", state(old), state(new)))


@pytest.mark.parametrize(
    ("key", "what"),
    [
        (TOKEN, "a GitHub token"),
        (f"github_pat_{drawn(22)}_{drawn(59)}", "a GitHub token"),
        (f"sk-ant-api03-{drawn(93)}AA", "an Anthropic key"),
        (f"sk-proj-{drawn(156)}", "an OpenAI key"),
        (f"sk-{drawn(20)}T3BlbkFJ{drawn(20)}", "an OpenAI key"),
        ("AKIA" + drawn(16, string.ascii_uppercase + "234567"), "an AWS access key"),
        (f"AIza{drawn(35)}", "a Google API key"),
        (
            f"xoxb-{drawn(12, string.digits)}-{drawn(13, string.digits)}-{drawn(24)}",
            "a Slack token",
        ),
        (f"sk_live_{drawn(24)}", "a Stripe key"),
    ],
    ids=lambda value: value[:6],
)
def test_a_providers_key_is_found_and_also_masked(found, key, what):
    [one] = found("a\n", f'a\nkey = "{key}"\n')
    assert (one.line, one.what) == (2, what)
    assert key[-12:] not in one.shown
    assert (0, len(key)) in secrets_in(key)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_key_is_found_however_the_file_was_saved(found, encoding):
    new = f"café\r\n\tt = '{TOKEN}'".encode(encoding)
    expected = [FoundKey("f", 2, "a GitHub token", f"t = '{TOKEN[:7]}…")]
    assert found(None, new) == found(b"\0binary before", new) == expected


@pytest.mark.parametrize(
    "text",
    [
        private_key(BODY),
        private_key(BODY[:1], kind=""),
        private_key(BODY, kind="OPENSSH ", newline="\r\n"),
        private_key(["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC," + "0F" * 16, "", *BODY]),
        '{"private_key": "' + private_key(BODY, newline="\\n") + '"}',
        private_key(BODY, newline='\\n" +\n    "'),
    ],
    ids=range(6),
)
def test_a_private_key_is_found_at_its_first_line(found, text):
    [one] = found("a\n", f"a\n{text}")
    assert (one.line, one.what) == (2, "a private key")
    assert one.shown.endswith("PRIVATE KEY-----…")


@pytest.mark.parametrize(
    "text",
    [
        "AKIAIOSFODNN7EXAMPLE",
        "ghp_" + "x" * 36,
        "ghp_" + "0" * 36,
        "glpat-put-your-own-token-here",
        TOKEN[:-1],
        f"npm_{drawn(37)}",
        f"{drawn(9)}AIza{drawn(35)}",
        f'password = "{drawn(30)}"',
        f"eyJ{drawn(30)}.eyJ{drawn(30)}.{drawn(43)}",
        private_key(["..."]) + BODY[0],
        private_key(["X" * 64]),
        private_key([*BODY, f"EXAMPLE{drawn(57)}"]),
        private_key(BODY).replace("PRIVATE", "PUBLIC"),
    ],
    ids=lambda text: text[:12],
)
def test_what_only_resembles_a_key_is_not_one(found, text):
    assert found(None, text) == []


def test_a_key_that_the_file_had_is_not_new(found):
    old = f"t = {TOKEN}\nb\n{private_key(BODY)}"
    moved = private_key(BODY, newline="\n  ") + f"b\n    t = {TOKEN}\n"
    assert found(old, moved) == found(old, "b\n") == found(old, None) == []


def test_a_key_that_replaces_another_is_new(found):
    old = f"{TOKEN}\n{private_key(BODY)}"
    new = f"ghp_{drawn(36, seed=1)}\n{private_key([BODY[0], drawn(64, seed=9)])}"
    assert [one.line for one in found(old, new)] == [1, 2]


def test_a_long_line_is_shown_once_short_and_harmless(found):
    [one] = found(None, "word " * 10_000 + f"\x1b]0;a\\n{TOKEN} {TOKEN}")
    assert one.shown.startswith("…") and one.shown.endswith(f"␛]0;a\\n{TOKEN[:7]}…")
    assert len(one.shown) < 60
