"""The TOML config. A mistake in it is named with its line, and the default stands in to browse."""

import os
import re
import stat
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from turnback.storage.errors import Failure, Refusal, explain
from turnback.storage.files import decode_saved, saved_encoding, write_private
from turnback.storage.snapshots.limits import Limits

PermissionMode = Literal["default", "acceptEdits", "plan", "dontAsk", "auto", "bypassPermissions"]
_Positive = Annotated[int, Meta(gt=0)]
_TYPES = {
    "int": "a whole number",
    "float": "a number",
    "str": "text in quotes",
    "bool": "true or false",
    "array": "a list",
    "object": "a section",
}


class RunSettings(Struct, frozen=True):
    model: str | None = None
    permission_mode: PermissionMode | None = None
    allow: tuple[str, ...] = ()
    max_turns: _Positive | None = None
    max_budget_usd: Annotated[float, Meta(gt=0)] | None = None


class SnapshotSettings(Struct, frozen=True):
    max_file_mb: Annotated[float, Meta(gt=0)] = Limits().max_file_mb
    max_files: _Positive = Limits().max_files
    max_total_mb: _Positive = Limits().max_total_mb
    ignored_mb: Annotated[float, Meta(ge=0)] = Limits().ignored_mb
    never: tuple[str, ...] = ()
    keep_days: Annotated[int, Meta(ge=0)] = 30
    keep_mb: Annotated[int, Meta(ge=0)] = 5000

    @property
    def limits(self) -> Limits:
        return Limits(
            self.max_file_mb, self.max_files, self.max_total_mb, self.ignored_mb, self.never
        )


class WorktreeSettings(Struct, frozen=True):
    copy: tuple[str, ...] = (".env",)
    setup: str = ""


class CheckSettings(Struct, frozen=True):
    timeout: Annotated[float, Meta(gt=0)] = 600  # seconds
    keep_mb: Annotated[int, Meta(ge=0)] = 5000


class AttemptSettings(Struct, frozen=True):
    count: _Positive = 3  # of one prompt on one model, unless another number is given
    at_once: _Positive = 3
    total_budget_usd: Annotated[float, Meta(gt=0)] | None = None


class ArchiveSettings(Struct, frozen=True):
    auto: bool = False


class Config(Struct, frozen=True):
    theme: str = "turnback-dark"
    keys: dict[str, str] = {}
    run: RunSettings = RunSettings()
    snapshots: SnapshotSettings = SnapshotSettings()
    worktree: WorktreeSettings = WorktreeSettings()
    attempts: AttemptSettings = AttemptSettings()
    archive: ArchiveSettings = ArchiveSettings()
    check: CheckSettings = CheckSettings()


class Mistake(NamedTuple):
    text: str
    stops_work: bool = True  # it may have cost a limit, which one about looks or keys cannot
    stops_snapshots: bool = True  # it may hide what `never` was meant to list


def load_config(folder: Path) -> tuple[Config, list[Mistake]]:
    """The settings, and the mistakes in them. If `never` is in doubt, it forbids every file."""
    path = folder / "config.toml"
    try:
        config, mistakes = _parse(path, decode_saved(path.read_bytes()))
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not any(map(_is_broken, (path, folder))):
            return Config(), []
        config, mistakes = Config(), [Mistake(f"The config cannot be read. {explain(error)}.")]
    if why_no_snapshots(mistakes):
        config = replace(config, snapshots=replace(config.snapshots, never=("*",)))
    return config, mistakes


def why_no_snapshots(mistakes: list[Mistake]) -> str:
    """The first mistake that stops snapshots. Empty if there is none."""
    return next((mistake.text for mistake in mistakes if mistake.stops_snapshots), "")


def _is_broken(link: Path) -> bool:
    return link.is_symlink() and not link.exists()


def _parse(path: Path, text: str) -> tuple[Config, list[Mistake]]:
    import tomllib

    lines = text.split("\n")
    try:
        given = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        at = re.search(r"at line (\d+)", str(error))
        index = int(at[1]) - 1 if at else text.rstrip().count("\n")
        told = f"{path}: {error}: {lines[index].rstrip()[:200]}"
        if not _sets_something_else(lines[index]):
            return Config(), [Mistake(told)]
        lines[index] = ""
        config, others = _parse(path, "\n".join(lines))
        return config, [Mistake(told, stops_snapshots=False), *others]
    faults: dict[str, str] = {}
    config = msgspec.convert(_valid_part(given, Config, "", faults), Config)
    return config, [
        _mistake(name, f"{path}{_line_of(name, lines)}: {name} {fault}")
        for name, fault in faults.items()
    ]


def _mistake(name: str, text: str) -> Mistake:
    """Only a bad value of a known setting is surely no misspelled or misplaced `never`."""
    is_about_looks = name == "theme" or (name.startswith("keys.") and name != "keys.never")
    if is_about_looks:
        return Mistake(text, stops_work=False, stops_snapshots=False)
    return Mistake(text, stops_snapshots=name not in _other_settings())


def _other_settings() -> set[str]:
    """The dotted names of the settings that have no say in what a snapshot holds."""
    names = {"theme"}
    for section in msgspec.structs.fields(Config):
        if isinstance(section.default, Struct):
            names.update(f"{section.name}.{key}" for key in section.default.__struct_fields__)
    return names - {f"snapshots.{key}" for key in Limits._fields}


def _sets_something_else(line: str) -> bool:
    """Whether a line that is no TOML is plainly about another setting than the snapshots' own."""
    keys = {name.rpartition(".")[2] for name in _other_settings()}
    return line.partition("=")[0].strip() in keys and "never" not in line


def require_sound(mistakes: list[Mistake]) -> None:
    """For whatever runs or prunes: the defaults may allow more, or keep less, than was meant."""
    if found := [mistake.text for mistake in mistakes if mistake.stops_work]:
        raise Refusal(
            f"{found[0]}\nNothing runs until that is mended and turnback is started again."
        )


def _line_of(name: str, lines: list[str]) -> str:
    """Where a dotted name's last part stands, from where its section does."""
    at = 0
    for part in name.split("."):
        naming = re.compile(rf"^[^#]*(?<![\w-]){re.escape(part)}[\"']?\s*[=.\]]")
        at = next((n for n in range(at, len(lines)) if naming.search(lines[n])), at)
    return f", line {at + 1}"


def _valid_part(
    given: dict[str, Any], kind: type[Struct], section: str, faults: dict[str, str]
) -> dict[str, Any]:
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    valid = {}
    for key, value in given.items():
        expected = types.get(key)
        if expected is None:
            faults[section + key] = f"is not a setting. These are: {', '.join(types)}."
        elif (
            isinstance(value, dict) and isinstance(expected, type) and issubclass(expected, Struct)
        ):
            valid[key] = _valid_part(value, expected, f"{key}.", faults)
        elif key == "keys" and isinstance(value, dict):
            valid[key] = {name: keys for name, keys in value.items() if isinstance(keys, str)}
            odd = (name for name in value if name not in valid[key])
            faults |= {f"keys.{name}": 'should be in quotes, as in "ctrl+x".' for name in odd}
            if "never" in value:
                faults["keys.never"] = "belongs under [snapshots]."
        else:
            try:
                msgspec.convert(value, expected)
                valid[key] = value
            except msgspec.ValidationError as error:
                faults[section + key] = f"= {value!r}: {_plainly(error)}."
    return valid


def _plainly(error: msgspec.ValidationError) -> str:
    told = str(error).replace(" | null", "")
    return re.sub(r"`(\w+)`", lambda name: _TYPES.get(name[1], name[0]), told)


def save_setting(folder: Path, name: str, value: str | bool) -> None:
    """Changes one setting, as "archive.auto", and leaves the rest of the file as it was saved."""
    import tomlkit

    path = Path(os.path.realpath(folder / "config.toml"))
    old = path.read_bytes() if path.exists() else b""
    text, (section, _, key) = decode_saved(old), name.rpartition(".")
    try:
        document = tomlkit.parse(text.replace("\r\n", "\n"))
        (document.setdefault(section, {}) if section else document)[key] = value
    except (ValueError, TypeError) as error:
        raise Failure(f"{name} was not saved, since {path} has a mistake: {error}") from error
    new = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n")
    mode = stat.S_IMODE(path.stat().st_mode) if old else 0o600
    write_private(path, new.encode(saved_encoding(old)), mode=mode)
