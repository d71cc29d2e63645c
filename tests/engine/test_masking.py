"""What looks like a secret is hidden, and what stands around it is not."""

import pytest

from turnback.engine.managing.masking import masked
from turnback.storage.transcripts.mask import MASK

KEY = "Ab1+/" * 17 + "x=="


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("password = ", "hunter2!", "\nuser = me"),
        ("aws_secret_access_key\t=  ", "wJalr/K7MDENG", ""),
        ("DB_PASSWORD= ", "hunter2", ""),
        ("'passphrase' => '", "open sesame", "',"),
        ('env["API_KEY"] = "', "abcd1234", '"'),
        ("https://hooks.slack.com/services/", "T0000/B0000/" + "x" * 24, " is ours"),
        ("https://discord.com/api/webhooks/", "1234567890/" + "x" * 30, ""),
        ("AccountName=shop;AccountKey=", KEY, ";EndpointSuffix=core.windows.net"),
        ('{\\"accountKey\\": \\"', KEY, '\\"}'),
        ("https://shop.blob.core.windows.net/a?sv=2024&sig=", "Ab1%2B" * 8, "&sp=r"),
        ("https://shop.example/?token=", "abcd1234", "&page=2"),
        ("SECRET_KEY=", "ab(cd)e&f!1", ""),
        ("DB_PASSWORD: ", "my_secret_key", ""),
        ("MAPS_KEY=", "0a1b" * 8, ""),
        ("curl -s -u me:", "hunter2", " https://shop.example"),
    ],
)
def test_a_secret_is_masked(before, secret, after):
    assert masked(before + secret + after) == f"{before}{MASK}{after}"
    assert masked(f"{before}{MASK}{after}") == f"{before}{MASK}{after}"


@pytest.mark.parametrize(
    "prefix",
    ["gsk_", "xai-", "sk-or-v1-", "sk-svcacct-", "pplx-", "r8_", "sbp_", "lin_api_", "dp.st.dev."],
)
def test_a_providers_key_needs_no_label(prefix):
    for before in ("use ", "\\n", "\x1b[31m", "%3D"):
        assert masked(f"{before}{prefix}{'aB3d' * 10}.") == f"{before}{MASK}."


def test_a_value_is_masked_without_its_label_unless_it_is_an_ordinary_word():
    text = "A_PASSWORD={0} B_PASSWORD={1} C_PASSWORD={2}; mysql -p{0} -p{1} postgres"
    assert masked(text.format("hunter2", "hunter2b", "postgres")) == text.format(*[MASK] * 3)


@pytest.mark.parametrize(
    "code",
    [
        "token = lexer.next_token()",
        "if password == expected:",
        "max_tokens = 4096",
        "login(token=access_token, password=self.password)",
        "password: string;",
        "API_KEY=${API_KEY}",
        "PWD=/srv/shop",
        "token_type: access",
        "npm_config_user_agent_string",
    ],
)
def test_code_that_holds_no_secret_is_left(code):
    assert masked(code) == code
