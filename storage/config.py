"""The TOML config. A mistake in it is named with its line, and the default stands in to browse."""

import os
import re
import stat
import tomllib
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
        """The settings that decide what a snapshot holds."""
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
    """Something wrong in the config file, and what must not run until it is mended."""

    text: str
    stops_work: bool = True  # it may have cost a limit, which one about looks or keys cannot
    stops_snapshots: bool = True  # it may hide what `never` was meant to list


def load_config(folder: Path) -> tuple[Config, list[Mistake]]:
    """Read `config.toml`, and return its settings and its mistakes.

    A default stands in for each wrong value. If a mistake may hide a `never` list, then every file
    is forbidden, so that no snapshot stores a secret.
    """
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
    """The text of the first mistake in the config that stops snapshots, or "" if none does."""
    return next((mistake.text for mistake in mistakes if mistake.stops_snapshots), "")


def _is_broken(link: Path) -> bool:
    """Whether a path is a symlink that leads nowhere, as to a config on a missing disk."""
    return link.is_symlink() and not link.exists()


def _parse(path: Path, text: str) -> tuple[Config, list[Mistake]]:
    """The valid settings in a config's text, and a mistake for each of the others."""
    try:
        given = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        return _parse_despite(error, path, text)
    faults: dict[str, str] = {}
    config = msgspec.convert(_valid_part(given, Config, "", faults), Config)
    lines = text.split("\n")
    return config, [
        _mistake(name, f"{path}{_line_of(name, lines)}: {name} {fault}")
        for name, fault in faults.items()
    ]


def _parse_despite(error: Exception, path: Path, text: str) -> tuple[Config, list[Mistake]]:
    """The settings and mistakes of a config that is not valid TOML.

    If the bad line has plainly no bearing on snapshots, the rest is read without it. Otherwise
    no setting is trusted.
    """
    lines = text.split("\n")
    at = re.search(r"at line (\d+)", str(error))
    index = int(at[1]) - 1 if at else text.rstrip().count("\n")
    message = f"{path}: {error}: {lines[index].rstrip()[:200]}"
    if not _sets_something_else(lines[index]):
        return Config(), [Mistake(message)]
    lines[index] = ""
    config, others = _parse(path, "\n".join(lines))
    return config, [Mistake(message, stops_snapshots=False), *others]


def _mistake(name: str, text: str) -> Mistake:
    """The mistake for the setting of this dotted name, marked with what it has to stop.

    An unknown name stops snapshots, since it may be a misspelled or misplaced `never`.
    """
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
    """Whether a line of invalid TOML plainly sets something that has no bearing on snapshots."""
    keys = {name.rpartition(".")[2] for name in _other_settings()}
    return line.partition("=")[0].strip() in keys and "never" not in line


def require_sound(mistakes: list[Mistake]) -> None:
    """Refuse to run or prune while the config has a mistake other than in looks or keys.

    The defaults may allow more, or keep less, than was meant.
    """
    if found := [mistake.text for mistake in mistakes if mistake.stops_work]:
        raise Refusal(f"{found[0]}\nNothing runs until you fix that and start turnback again.")


def _line_of(name: str, lines: list[str]) -> str:
    """The words ", line N" for where a dotted name such as "run.model" stands in the config."""
    at = 0
    for part in name.split("."):
        naming = re.compile(rf"^[^#]*(?<![\w-]){re.escape(part)}[\"']?\s*[=.\]]")
        at = next((n for n in range(at, len(lines)) if naming.search(lines[n])), at)
    return f", line {at + 1}"


def _valid_part(
    given: dict[str, Any], kind: type[Struct], section: str, faults: dict[str, str]
) -> dict[str, Any]:
    """The valid settings of one table of the config. The others go in `faults`, by dotted name."""
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    valid = {}
    for key, value in given.items():
        expected = types.get(key)
        if expected is None:
            faults[section + key] = f"is not a setting. The settings are: {', '.join(types)}."
        elif isinstance(value, dict) and _is_section(expected):
            valid[key] = _valid_part(value, expected, f"{key}.", faults)
        elif isinstance(value, dict) and key == "keys":
            valid[key] = _valid_keys(value, faults)
        else:
            try:
                msgspec.convert(value, expected)
                valid[key] = value
            except msgspec.ValidationError as error:
                faults[section + key] = f"= {value!r}: {_plainly(error)}."
    return valid


def _is_section(kind: object) -> bool:
    """Whether the type of a field of `Config` is that of a whole section, such as `[run]`."""
    return isinstance(kind, type) and issubclass(kind, Struct)


def _valid_keys(given: dict[str, Any], faults: dict[str, str]) -> dict[str, str]:
    """The bindings of the `[keys]` section that are text. The others go in `faults`."""
    valid = {}
    for action, keys in given.items():
        if isinstance(keys, str):
            valid[action] = keys
        else:
            faults[f"keys.{action}"] = 'should be in quotes, as in "ctrl+x".'
    if "never" in given:
        faults["keys.never"] = "belongs under [snapshots]."
    return valid


def _plainly(error: msgspec.ValidationError) -> str:
    """What is wrong with a value, with plain words in place of msgspec's names for types."""
    message = str(error).replace(" | null", "")
    return re.sub(r"`(\w+)`", lambda name: _TYPES.get(name[1], name[0]), message)


def save_setting(folder: Path, name: str, value: str | bool) -> None:
    """Write one setting, such as "archive.auto", to the config, and keep the rest as it is."""
    import tomlkit  # slow to import, and few starts save a setting

    path = Path(os.path.realpath(folder / "config.toml"))
    old = path.read_bytes() if path.exists() else b""
    text = decode_saved(old)
    section, _, key = name.rpartition(".")
    try:
        document = tomlkit.parse(text.replace("\r\n", "\n"))
        table = document.setdefault(section, {}) if section else document
        table[key] = value
    except (ValueError, TypeError) as error:
        raise Failure(f"{name} was not saved, since {path} has a mistake: {error}") from error
    new = tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n")
    mode = stat.S_IMODE(path.stat().st_mode) if old else 0o600
    write_private(path, new.encode(saved_encoding(old)), mode=mode)
