"""One session as one file: a zip with a manifest."""

import io
import zipfile
import zlib
from pathlib import Path

import msgspec
from msgspec import Struct

from turnback.storage.archive.package import Package, require_safe
from turnback.storage.errors import Refusal, require_version
from turnback.storage.strings import size

FORMAT = 1
MAX_BYTES = 2 * 10**9
MAX_PARTS = 50_000
# Real sessions pack to a twentieth at best. Past this, a bundle is refused before it is unpacked.
_MAX_RATIO = 50
_ALWAYS_UNPACKED = 64 * 10**6
_MANIFEST = "manifest.json"
_DAMAGE = (  # how reading a damaged bundle fails
    zipfile.BadZipFile,
    zlib.error,
    msgspec.DecodeError,
    ValueError,
    EOFError,
    OSError,
    RuntimeError,
)


class _Manifest(Struct):
    version: int
    project: str = ""
    session: str = ""
    parts: list[str] = []


def bundle_bytes(package: Package) -> bytes:
    """A session and its parts as the bytes of a zip file. Refuses what could not be imported."""
    _require_within_limits(len(package.parts), sum(map(len, package.parts.values())))
    manifest = _Manifest(FORMAT, package.project, package.session, list(package.parts))
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr(_MANIFEST, msgspec.json.encode(manifest))
        for name, data in package.parts.items():
            bundle.writestr(name, data)
    _require_plausible(sum(map(len, package.parts.values())), output.tell())
    return output.getvalue()


def read_bundle(path: Path) -> Package:
    """Read a session from a bundle, and refuse one that is damaged, unsafe or too large.

    A bundle may come from anyone, so all of it is checked before anything is written.
    """
    try:
        parts = _unzip(path)
        manifest = msgspec.json.decode(parts.pop(_MANIFEST, b""), type=_Manifest)
    except MemoryError as error:
        raise too_big_for_memory() from error
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except _DAMAGE as error:
        raise _damaged(path, str(error)) from error
    require_version(manifest.version, FORMAT, path)
    package = Package(manifest.project, manifest.session, parts)
    require_safe(package)
    if set(parts) != set(manifest.parts):
        raise _damaged(path, "its files are not the ones its manifest lists")
    return package


def _unzip(path: Path) -> dict[str, bytes]:
    """The files of a zip by name, unpacked only once their declared sizes have been checked."""
    with zipfile.ZipFile(path) as bundle:
        members = bundle.infolist()
        unpacked = sum(member.file_size for member in members)
        _require_within_limits(len(members) - 1, unpacked)
        _require_plausible(unpacked, path.stat().st_size)
        expected = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if any(member.compress_type not in expected for member in members):
            raise ValueError("it is compressed in an unexpected way")
        parts = {}
        for member in members:
            with bundle.open(member) as part:  # never more than it declared, whatever it holds
                parts[member.filename] = part.read(member.file_size + 1)
        return parts


def too_big_for_memory() -> Refusal:
    """The refusal for a session that cannot be held in memory whole."""
    return Refusal(
        "The session does not fit in memory. Nothing was written. Free some memory and try "
        "again, or copy its files yourself."
    )


def _require_plausible(unpacked: int, packed: int) -> None:
    """Refuse a bundle that unpacks to far more than any real session would, as a zip bomb does."""
    if unpacked > _ALWAYS_UNPACKED + _MAX_RATIO * packed:
        raise Refusal(
            f"This bundle of {size(packed)} would unpack to {size(unpacked)}, which is "
            "suspiciously large. Nothing was written. If the session is real, copy its files "
            "yourself."
        )


def _damaged(path: Path, why: str) -> Refusal:
    """The refusal for a file that cannot be read as a bundle."""
    return Refusal(
        f"{path} is damaged, or is not a turnback bundle ({why}). Nothing was written. Export it "
        "again."
    )


def _require_within_limits(parts: int, length: int) -> None:
    """Refuse a bundle with too many files or too many bytes."""
    if parts > MAX_PARTS or length > MAX_BYTES:
        raise Refusal(
            f"A bundle holds at most {MAX_BYTES // 10**9} GB in {MAX_PARTS:,} files. Nothing was "
            "written. Copy the session's files yourself."
        )
