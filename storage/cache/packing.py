"""Values as compact bytes."""

import zlib
from contextlib import suppress
from typing import TypeVar

import msgspec

T = TypeVar("T")
_AT_ONCE = 10_000  # names; the text of a huge session's, copied a few times, is 50 MB
_UUID_LENGTH = 36
_DASHES_AT = (8, 13, 18, 23)


def pack(value: object) -> bytes:
    """Encode a value for the cache, as MessagePack that is compressed lightly for speed."""
    return zlib.compress(msgspec.msgpack.encode(value), 1)


def unpack(data: bytes, kind: type[T]) -> T:
    """Decode a value of this type from what `pack` made."""
    return msgspec.msgpack.decode(zlib.decompress(data), type=kind)


def pack_names(names: list[str]) -> bytes | list[str]:
    """Pack uuids as 16 bytes each, which is smaller and far quicker than compressing their text.

    If any name is not a uuid, the list is returned as it is.
    """
    pieces = [_as_uuids(names[at : at + _AT_ONCE]) for at in range(0, len(names), _AT_ONCE)]
    return b"".join(pieces) if all(pieces) else names


def _as_uuids(names: list[str]) -> bytes:
    """Convert uuids to 16 bytes each. Empty unless `unpack_names` would give back every name.

    The names are checked as one text, so that no Python runs for each.
    """
    text, dashes = "".join(names), "-" * len(names)
    if set(map(len, names)) != {_UUID_LENGTH}:
        return b""
    if any(text[at::_UUID_LENGTH] != dashes for at in _DASHES_AT):
        return b""
    digits = text.replace("-", "")
    with suppress(ValueError):
        packed = bytes.fromhex(digits)
        if len(packed) == 16 * len(names) and packed.hex() == digits:
            return packed
    return b""


def unpack_names(packed: bytes | list[str]) -> list[str]:
    """Restore the names that `pack_names` packed.

    A row of dashes is laid out for each uuid, and each of the 32 columns of digits is then copied
    into all rows at once, so that no Python runs for each name.
    """
    if isinstance(packed, list):
        return packed
    digits = packed.hex().encode()
    row = b"-" * _UUID_LENGTH + b" "
    text = bytearray(row) * (len(packed) // 16)
    columns = [at for at in range(_UUID_LENGTH) if at not in _DASHES_AT]
    for digit, column in enumerate(columns):
        text[column :: len(row)] = digits[digit :: len(columns)]
    return text.decode().split()
