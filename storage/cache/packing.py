"""Values as compact bytes."""

import zlib
from contextlib import suppress
from typing import TypeVar

import msgspec

T = TypeVar("T")
_AT_ONCE = 10_000  # names; the text of a huge session's, copied a few times, is 50 MB


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), 1)


def unpack(data: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(zlib.decompress(data), type=kind)


def pack_names(names: list[str]) -> bytes | list[str]:
    """Uuids as 16 bytes each, which is smaller and far quicker than compressing their text."""
    pieces = [_as_uuids(names[at : at + _AT_ONCE]) for at in range(0, len(names), _AT_ONCE)]
    return b"".join(pieces) if all(pieces) else names


def _as_uuids(names: list[str]) -> bytes:
    """Empty unless every name is a uuid in its usual spelling."""
    text, dashes = "".join(names), "-" * len(names)
    digits = text.replace("-", "")
    regular = set(map(len, names)) == {36} and all(text[at::36] == dashes for at in (8, 13, 18, 23))
    with suppress(ValueError):
        packed = bytes.fromhex(digits)
        if regular and len(packed) == 16 * len(names) and packed.hex() == digits:
            return packed
    return b""


def unpack_names(packed: bytes | list[str]) -> list[str]:
    if isinstance(packed, list):
        return packed
    digits = packed.hex().encode()
    text = bytearray(b"-" * 36 + b" ") * (len(packed) // 16)
    for source, target in enumerate(at for at in range(36) if at not in (8, 13, 18, 23)):
        text[target::37] = digits[source::32]
    return text.decode().split()
