"""Hiding what looks like a secret. It goes by shape, so it can miss one."""

import re

MASK = "[masked]"
_NAME = (
    r"(?:secret|passw(?:or)?d|passphrase|pwd|token|credentials?"
    r"|(?:api|access|account|client|encryption|private|secret|signing|storage)[_-]?key)"
)
_LABEL = rf"{_NAME}(?:[_-]\w{{1,20}})?"
_WHOLE = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)"
    r"|\b(?:sk|pk|rk)[-_](?:ant|live|test|proj)[-_][\w-]{8,}|\bsk-[A-Za-z0-9]{20,}"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|npm_|pypi-|hf_|AIza|xox[abeprs]-)[\w-]{16,}"
    r"|\b(?:xapp-\d-|whsec_|shp(?:at|ss)_|do[opr]_v1_|sq0csp-|GOCSPX-|ya29\.|hvs\.)[\w-]{16,}"
    r"|\bSG\.[\w-]{22}\.[\w-]{43}|(?<!\d)\d{8,10}:AA[\w-]{33}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|\beyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]{8,}",
    re.DOTALL,
)
_AFTER_LABEL = re.compile(
    rf"""({_LABEL}\\?["']?\]?[ \t]{{0,40}}(?:=>|:=|[:=])[ \t]*\\?["'])[^"'\n\\]{{4,}}"""
    rf"""|({_LABEL}(?:=|:[ \t]+)|--[\w-]{{0,20}}{_NAME}[ \t]+)[^\s"'\\,;()]{{4,}}"""
    # With spaces it may be code, where a call or a comparison is no secret.
    rf"""|({_LABEL}[ \t]{{0,40}}:?=(?!=)[ \t]*)(?![\w.]{{1,200}}[(\[])[^\s"'\\,;()]{{4,}}"""
    r"""|(hooks\.slack\.com/\w{1,20}/|discord(?:app)?\.com/api/webhooks/"""
    r"""|webhook\.office\.com/\w{1,20}/|[?&]sig=)[\w/@%+=-]{16,}"""
    r"""|(\b(?:bearer|authorization:[ \t]*basic)[ \t]+)[\w.~+/=-]{8,}"""
    r"""|(://[^\s:/@]{0,200}:)[^\s/@]{1,200}(?=@)""",
    re.IGNORECASE,
)


def masked(text: str) -> str:
    text = _WHOLE.sub(MASK, text)
    return _AFTER_LABEL.sub(lambda m: m[m.lastindex or 0] + MASK, text)
