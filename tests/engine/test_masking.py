"""What looks like a secret is hidden, and what stands around it is not."""

import pytest

from turnback.engine.keeping.masking import masked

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
    ],
)
def test_a_secret_is_masked(before, secret, after):
    assert masked(before + secret + after) == f"{before}[masked]{after}"


@pytest.mark.parametrize(
    "code", ["token = lexer.next_token()", "if password == expected:", "max_tokens = 4096"]
)
def test_code_that_holds_no_secret_is_left(code):
    assert masked(code) == code
