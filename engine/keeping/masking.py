"""Hiding what looks like a secret. It goes by shape, so it can miss one."""

import re

MASK = "[masked]"
_NAME = (
    r"(?:secret|passw(?:or)?d|pwd|token|api[_-]?key|access[_-]?key|private[_-]?key|credentials?)"
)
_WHOLE = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)"
    r"|\b(?:sk|pk|rk)[-_](?:ant|live|test|proj)[-_][\w-]{8,}|\bsk-[A-Za-z0-9]{20,}"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|npm_|pypi-|hf_|AIza|xox[abeprs]-)[\w-]{16,}"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|\beyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]{8,}",
    re.DOTALL,
)
_AFTER_LABEL = re.compile(
    rf"""({_NAME}(?:[_-]\w{{1,20}})?\\?["']?[ \t]*[:=][ \t]*\\?(["']))[^"'\n\\]{{4,}}"""
    rf"""|({_NAME}(?:[_-]\w{{1,20}})?(?:=|:[ \t]+)"""
    rf"""|--[\w-]{{0,20}}{_NAME}[ \t]+)[^\s"'\\,;()]{{4,}}"""
    r"""|(\b(?:bearer|authorization:[ \t]*basic)[ \t]+)[\w.~+/=-]{8,}"""
    r"""|(://[^\s:/@]{0,200}:)[^\s/@]{1,200}(?=@)""",
    re.IGNORECASE,
)


def masked(text: str) -> str:
    text = _WHOLE.sub(MASK, text)
    return _AFTER_LABEL.sub(lambda m: (m[1] or m[3] or m[4] or m[5]) + MASK, text)
