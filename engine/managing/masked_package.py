"""Masking the secrets in all of a session's files, before they leave the machine."""

import json

from turnback.engine.managing.masking import Change, Masker, with_texts_changed
from turnback.storage.archive.package import Package
from turnback.storage.claude.backups import WITHHELD
from turnback.storage.files import saved_encoding


def masked_package(package: Package, masker: Masker) -> Package:
    """Returns a session's files with their secrets masked. A file with none keeps its bytes.

    A checkpoint that holds a secret is withheld whole, and an empty file marks its place.
    """
    for name, data in package.parts.items():
        _changed(name, data, masker.learn)
    parts = {}
    for name, data in package.parts.items():
        hidden = _changed(name, data, masker.hide) if masker.values else data
        if name.startswith("checkpoints/") and hidden != data:
            # Claude's own rewind would copy a masked checkpoint over the real file.
            parts[name + WITHHELD] = b""
        else:
            parts[name] = hidden
    return package._replace(parts=parts)


def _changed(name: str, data: bytes, change: Change) -> bytes:
    """Runs `change` over the texts in one file of a session, keeping its format and encoding."""
    is_wide = saved_encoding(data) == "utf-16"
    encoding, errors = ("utf-16", "replace") if is_wide else ("utf-8", "surrogateescape")
    text = data.decode(encoding, errors)
    if name.endswith(".jsonl"):
        changed = "\n".join(_changed_json(line, change, None) for line in text.split("\n"))
    elif name.endswith(".json"):
        changed = _changed_json(text, change, "")
    else:
        changed = change(text, "")
    return data if changed == text else changed.encode(encoding, errors)


def _changed_json(text: str, change: Change, field: str | None) -> str:
    """Runs `change` over the texts in a JSON document, or over all of it if it does not parse."""
    try:
        value = json.loads(text, strict=False)
        changed = with_texts_changed(value, change, field)
        return text if changed == value else json.dumps(changed, separators=(",", ":"))
    except (ValueError, RecursionError):  # a damaged record can hold a secret too
        return change(text, "")
