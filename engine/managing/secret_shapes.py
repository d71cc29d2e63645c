"""Finding what looks like a secret in a text. It goes by shape, so it can miss one."""

import re
from collections.abc import Iterator

from turnback.engine.managing.provider_keys import KEY_SHAPES, PRIVATE_KEY_EDGE

Span = tuple[int, int]

# How providers start the keys whose length is not known. Most are those that gitleaks knows.
_MORE_PREFIXES = r"""
    sk-lf- r8_ nvapi- csk- tvly- pcsk_ lsv2_(?:pt|sk)_ ya29\. ABSK bedrock-api-key- LTAI HRKU- fo1_
    fm[12][ar]?_ nf[pcou]_ rnd_ sb_secret_ pscale_(?:tkn|pw|oauth)_ dapi(?=[0-9a-f]{32}) tskey-
    sha256~ gl(?:dt|rt|ptt|cbt|oas|soat|agent|ft|imt)- ATBB sgp_ sq[uap]_ CLOJARS_ AKCp pul- pnu_
    PMAK- CCIPAT_ bkua_ hv[sb]\. dp\.[cps][at]\.(?:\w{1,35}\.)? ops_(?=eyJ) gl(?:c|sa)_ sntry[su]_
    NR(?:AK|II)- dt0c01\. xox[aeors]- xapp- ntn_ figd_ xkeysib- whsec_ sq0(?:atp|csp)-
    shippo_(?:live|test)_ EZ[AT]K
"""
_SK = "sk-"  # starts ordinary names too, so `_KEY` asks more of what follows it
_PREFIXES = [
    *(re.escape(prefix) for shape in KEY_SHAPES for prefix in shape.prefixes if prefix != _SK),
    *_MORE_PREFIXES.split(),
]
_WORD = re.compile(r"[\w.:~+/=-]{15,}", re.ASCII)  # only these are searched for keys
_KEY = re.compile(
    # A key starts a word, or follows an escape such as \n, %3D or a colour code.
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[\d\[]m))(?:"
    # A name such as npm_config_registry has no digit, no mixed case and only short words.
    rf"(?:{'|'.join(_PREFIXES)})(?=[\w.+/-]{{0,40}}?(?:\d|[a-z][A-Z]|[A-Za-z]{{16}}))"
    r"[\w+/-]{16,}(?:\.[\w-]{8,})*={0,2}"
    r"|[spr]k[-_](?:ant|live|test|prod|proj)[-_][\w-]{8,}|sk[-_][A-Za-z0-9]{20,}"
    r"|(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b"  # AWS
    r"|(?:SK|key-)[0-9a-f]{32}\b|[0-9a-f]{32}-us\d{1,2}\b"  # Twilio, Mailgun, Mailchimp
    r"|re_[A-Za-z0-9]{8}_[A-Za-z0-9]{24}\b|secret_[A-Za-z0-9]{43}\b"  # Resend, Notion
    r"|pat[A-Za-z0-9]{14}\.[0-9a-f]{64}|\w{14}\.atlasv1\.[\w=-]{60,}"  # Airtable, Terraform
    r"|(?:bot)?\d{8,10}:AA[\w-]{33}|[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}"  # Telegram, Discord
    r"|[\w~.]{3}\dQ~[\w~.-]{31,34}"  # Microsoft Entra
    r"|eyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]{8,})",  # a JSON Web Token
    re.ASCII,
)
_PRIVATE_KEY = re.compile(
    rf"-----BEGIN {PRIVATE_KEY_EDGE}"
    rf"(?:.{{0,16000}}?-----END {PRIVATE_KEY_EDGE}|[\s\w+/=:,→\\-]{{8,}})",
    re.DOTALL,
)

# From here on, patterns are matched against lower case, which is far quicker than ignoring case.
_NAME = (
    r"secret|passw(?:or)?d|passphrase|pwd(?!=/)|_pass|token|credentials?"
    r"|(?:api|access|account|client|encryption|master|private|secret|signing|storage)[_-]?key"
)
_ABOUT_A_SECRET = r"count|dir|endpoint|expir|field|file|len|limit|name|path|size|type|ur[il]|usage"
_LABEL = rf"(?:{_NAME})(?:[_-](?!{_ABOUT_A_SECRET})\w{{1,20}})?"
_IS = r"""\\?["']?\]?[ \t]{0,40}(?:=>|:=|=(?!=)|:(?=[ \t\\"']))[ \t]{0,40}"""
_VALUE = r"""(?:\\?["'](?P<quoted>[^"'\n\\]{4,})|(?P<bare>[^\s"'`\\,;]{4,}))"""
_LABELLED = re.compile(rf"(?:{_LABEL}{_IS}|--[\w-]{{0,20}}(?:{_NAME})[ \t]+(?!-)){_VALUE}")
_IN_CONTEXT = [
    re.compile(pattern)
    for pattern in (
        r"://[^\s:/@]{0,200}:([^\s/@]{1,200})@",
        r"curl [^\n]{0,300}?(?<= )(?:-u|--user) \\?[\"']?[^\s:]{0,200}:([^\s\"'\\]{4,})",
        r"bearer[ \t]+(?![a-z]{1,15}\b)([\w.~+/=-]{8,})",
        r"authorization\\?[\"']?:[ \t\\\"']{0,9}(?:basic|token)[ \t]+([\w.~+/=-]{8,})",
        r"hooks\.slack\.com/\w{1,20}/([\w/]{16,})",
        r"discord(?:app)?\.com/api/webhooks/([\w/-]{16,})",
        r"webhook\.office\.com/\w{1,20}/([\w/@-]{16,})",
        r"sig(?<=[?&]sig)=([\w/%+=-]{16,})",
        # These names are common, so only a long value with digits counts.
        *(
            rf"{name}{_IS}\\?[\"']?(?=[a-z+/:]{{0,20}}\d)([a-z0-9+/:]{{24,}}[\w=-]*)"
            for name in ("key(?<=[_-]key)", "auth", "key-data")
        ),
    )
]
_PLACEHOLDER = re.compile(
    r"\[masked|\$[{(]|\$[a-z_]+$|\{[{\w.!]+\}|\{\{|<[\w -]+(?:>|$)|%[\w(]+[%)]|[x\W]+$"
    r"|(?:true|false|null|none|undefined|string|number|bool|boolean|bytes|await|async)\W*$"
    r"|[~.]{1,2}/|/(?:home|users|root|tmp|var|etc|usr|opt|run|private|mnt|work\w*)\b"
)
_CODE = re.compile(  # a call, an index or an attribute
    r"[(\[{]|[!&*]?[a-z_][a-z_.?]*[(\[<]"
    rf"|(?:self|this)\.|[a-z_.?]+\.[a-z_]*(?:{_NAME}|key)[a-z_]*!?$"
)
_VARIABLE = re.compile(r"(?=.*(?:token|key|credential))[a-z_.]+$")
_CHOSEN = ("pass", "_pass", "pwd", "secret", "--")  # people make these up: any word can be one
_SETTING = re.compile(r"[A-Z]=")  # as in a .env file, where nothing is code
_AFTER_VALUE = re.compile(r"&\w+=.*|[)}]+:?$")


def secrets_in(text: str) -> Iterator[Span]:
    """Yields the spans of a text that look like secrets, in no order. They may overlap."""
    for word in _WORD.finditer(text):
        yield from (key.span() for key in _KEY.finditer(text, *word.span()))
    yield from (key.span() for key in _PRIVATE_KEY.finditer(text))
    lower = text.encode("ascii", "replace").decode().lower()  # every offset stays as it is
    yield from _secrets_in_context(lower)
    yield from _labelled_secrets(text, lower)


def _secrets_in_context(lower: str) -> Iterator[Span]:
    """Yields the secrets that their place gives away, such as a password in a URL."""
    for pattern in _IN_CONTEXT:
        for match in pattern.finditer(lower):
            if not _PLACEHOLDER.match(match[1]):
                yield match.span(1)


def _labelled_secrets(text: str, lower: str) -> Iterator[Span]:
    """Yields the values after a label such as `password=`, except code, prose and placeholders.

    `lower` is the text in lower case, with the same offsets.
    """
    for match in _LABELLED.finditer(lower):
        if match["bare"]:
            start = match.start("bare")
            end = start + len(_AFTER_VALUE.sub("", match["bare"]))
            if _is_code(match, end) and not _SETTING.fullmatch(text, start - 2, start):
                continue
        else:
            start, end = match.span("quoted")
            if match[0].startswith("token") and " " in match["quoted"].removeprefix("bearer "):
                continue  # a parser's token, or words about a model's
        if end - start >= 4 and not _PLACEHOLDER.match(text[start:end].lower()):
            yield start, end


def _is_code(labelled: re.Match[str], end: int) -> bool:
    """Whether the unquoted value after a label is a variable or an expression, and so no secret."""
    lower, start = labelled.string, labelled.start("bare")
    is_variable = not labelled[0].startswith(_CHOSEN) and _VARIABLE.match(lower, start, end)
    return bool(is_variable or _CODE.match(lower, start, end))


def is_secret_field(name: str, value: str) -> bool:
    """Whether the name of a JSON field says that its value is a secret."""
    is_named = len(value) >= 4 and re.search(f"{_LABEL}$", name.lower())
    return bool(is_named) and not _PLACEHOLDER.match(value.lower())
