"""Finds the store, reads config.yaml into Settings, and sets values in it."""

from __future__ import annotations

import codecs
import json
import os
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import tzinfo
from pathlib import Path
from typing import Any, NoReturn

from memclaw import __version__
from memclaw.core.errors import FileError, describe_problem, did_you_mean
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import SCOPE_FORMS, is_valid_scope, normal_scope
from memclaw.core.settings import (
    CHOICES,
    LEGACY_ENCODINGS,
    LIMITS,
    Settings,
    SourceFolder,
    camel_case,
)
from memclaw.store.files import edit_text, write_atomically
from memclaw.store.switches import IN_DOUBT, UNTIL_MENDED, variable_warnings
from memclaw.text.encoding import decode, read_bytes, set_legacy_encoding

WRAPPERS = ("memoryclaw", "memclaw")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

PathLike = str | os.PathLike[str]


class Configuration(NamedTuple):
    root: Path
    settings: Settings
    file: Path
    warnings: tuple[str, ...] = ()

    @property
    def zone(self) -> tzinfo | None:
        return zone_of(self.settings)


def zone_of(settings: Settings) -> tzinfo | None:
    return _zone(settings.timezone) if settings.timezone else None


def load_configuration(store: PathLike | None, config: PathLike | None = None) -> Configuration:
    """The working directory is never consulted: a cloned repository must not set the LLM."""
    if named := _named_config(config):
        file = absolute(named)
        settings, warnings = _read_settings(file, None)
        root = find_store(store, _configured_store(settings.path, file) if settings.path else None)
    else:
        root = find_store(store)
        file = root / "config.yaml"
        settings, warnings = _read_settings(file, root) if file.exists() else (Settings(), ())
    set_legacy_encoding(root, settings.legacy_encoding)
    return Configuration(root, settings, file, (*warnings, *variable_warnings()))


def salvaged_configuration(store: PathLike | None, config: PathLike | None) -> Configuration:
    """For a config that cannot be loaded: the defaults, and whatever it says about capture."""
    from memclaw.store.capture_config import capture_section

    root, capture = find_store(store), IN_DOUBT
    file = absolute(_named_config(config) or root / "config.yaml")
    with suppress(FileError):
        if (section := capture_section(_text_of(file))) is not None:
            capture = _settings_in(section, file, None)[0].capture
    return Configuration(root, Settings(capture=capture), file)


def at_a_glance(store: PathLike | None, config: PathLike | None) -> tuple[float, bool]:
    """`injection.deadline` or 0, and whether `capture` is set. On a busy machine, loading the YAML
    parser can take longer than the default deadline allows."""
    file = absolute(_named_config(config) or find_store(store) / "config.yaml")
    lines: list[str] = []
    with suppress(FileError):
        lines = [line.partition("#")[0] for line in _text_of(file).split("\n")]
    sets_capture = any("capture" in line.lower() for line in lines)
    for line in (line for line in lines if "deadline" in line):
        value = line.partition("deadline")[2].replace("}", ",").partition(",")[0]
        with suppress(ValueError):
            return min(LIMITS["injection.deadline"][1], float(value.strip("\"': \t"))), sets_capture
    return 0.0, sets_capture


def _named_config(config: PathLike | None) -> PathLike | None:
    return config or os.environ.get("MEMCLAW_CONFIG") or os.environ.get("MEMORYCLAW_CONFIG")


def find_store(store: PathLike | None, configured: Path | None = None) -> Path:
    if chosen := store or os.environ.get("MEMCLAW_STORE") or configured:
        return absolute(chosen)
    inherited = absolute("~/.openclaw/memoryclaw")
    return inherited if inherited.is_dir() else absolute("~/.memclaw")


def absolute(path: PathLike, base: PathLike = "") -> Path:
    return Path(os.path.abspath(os.path.join(base, os.path.expanduser(path))))


def _configured_store(path: str, file: Path) -> Path:
    # MemoryClaw's own file says ./memoryclaw while lying inside that folder.
    places = [absolute(path, file.parent), absolute(path, absolute("~/.openclaw"))]
    if absolute(path, file.parent.parent) == file.parent:
        places.append(file.parent)
    return next((place for place in places if place.is_dir()), places[0])


def load_yaml_file(text: str, shown_as: object, load: Callable[[str], Any] | None = None) -> Any:
    from memclaw.store.yaml_text import YamlError, load_yaml

    try:
        return (load or load_yaml)(text)
    except YamlError as error:
        fix = "Check the quotes, indent with plain spaces, and remove any ``` lines."
        raise FileError(shown_as, f"not valid YAML ({error})", fix=fix, line=error.line) from error


def _text_of(file: Path) -> str:
    # Not in the store's legacy encoding, which this file has yet to name.
    return decode(read_bytes(file, str(file)), str(file)).text


def _read_settings(file: Path, root: Path | None) -> tuple[Settings, tuple[str, ...]]:
    return _settings_in(_text_of(file), file, root)


def _parsed(text: str, file: Path) -> tuple[Any, list[tuple[tuple[str, ...], int]]]:
    """The document, and the path and line of each entry that is repeated or has no effect."""
    from memclaw.store.yaml_text import entries_of

    document, seen, repeated = load_yaml_file(text, file), set(), []
    tops = document if isinstance(document, dict) else {}
    for keys, _, line in load_yaml_file(text, file, entries_of):
        path = keys[1:] if keys[0] in WRAPPERS and keys[1:] else keys
        if path in seen or (keys[0] not in tops and "<<" not in keys):
            repeated.append((path, line))
        seen.add(path)
    return document, repeated


def _settings_in(text: str, file: Path, root: Path | None) -> tuple[Settings, tuple[str, ...]]:
    document, repeated = cached(root, "settings", text, lambda: _parsed(text, file))
    if isinstance(document, dict):
        for wrapper in WRAPPERS:
            if isinstance(document.get(wrapper, ""), dict | None):
                inner = document.pop(wrapper) or {}
                document = document | inner
    reader = _SettingsReader(file, text)
    settings: Settings = reader.read("", document, Settings())
    for path, line in repeated:
        problem = f"{'.'.join(path)} is given twice, or in a second document"
        reader.warn(path, None, problem, "Join them into one.", line)
    if reader.doubts_capture:
        settings = settings._replace(capture=IN_DOUBT)
    if (model := settings.embedding.model).startswith((".", "~")) or (
        model and (file.parent / model).is_dir()
    ):
        embedding = settings.embedding._replace(model=str(absolute(model, file.parent)))
        settings = settings._replace(embedding=embedding)
    return settings, tuple(reader.warnings)


class _SettingsReader:
    """Checks each value against the type of its default."""

    def __init__(self, file: Path, text: str) -> None:
        self._file, self._text = file, text
        self.warnings: list[str] = []
        self.doubts_capture = False

    def warn(
        self, path: Sequence[str], value: Any, problem: str, fix: str, line: int | None
    ) -> None:
        from memclaw.store.capture_config import may_be_switch

        if may_be_switch(path, value):
            self.doubts_capture = True
            fix = f"{fix.replace('It is ignored.', 'Correct or remove it.')} {UNTIL_MENDED}"
        self.warnings.append(describe_problem(self._file, problem, fix=fix, line=line))

    def read(self, key: str, value: Any, default: Any) -> Any:
        if value is None:
            if key == "capture.enabled":
                self.warn([key], None, f"{key} is empty", "Use true or false.", self._line(key))
            return default
        if key == "capture.excludedProjects" and re.fullmatch(r"[\w.-]+( +[\w.-]+)+", str(value)):
            problem = f"{key} is taken both as one name and as several"
            fix = "Write it as a list, such as [alder, birch]."
            line = self._line(key)
            self.warnings.append(describe_problem(self._file, problem, fix=fix, line=line))
            return (value, *value.split())
        if hasattr(default, "_fields"):
            return self._section(key, value, default)
        if isinstance(default, tuple):
            items = value if isinstance(value, list) else [value]
            return tuple(self._item(key, item) for item in items if item is not None)
        if not isinstance(value, str):
            self._refuse(key, value, "Give a single value.")
        if isinstance(default, bool):
            if value.lower() not in _BOOLEANS:
                self._refuse(key, value, "Use true or false.")
            return _BOOLEANS[value.lower()]
        if isinstance(default, int | float):
            return self._number(key, value, type(default))
        return self._string(key, value)

    def _section(self, key: str, value: Any, default: Any) -> Any:
        if not isinstance(value, dict):
            self._refuse(key, value, "Write indented `name: value` lines.")
        names = {camel_case(name): name for name in default._fields}
        changes = {}
        for name, item in value.items():
            path = f"{key}.{name}" if key else name
            if name in names:
                changes[names[name]] = self.read(path, item, getattr(default, names[name]))
            else:
                fix = f"{did_you_mean(name, names) or _elsewhere(name)}It is ignored."
                problem = _without_secret(f"unknown key {path}")
                self.warn(path.split("."), item, problem, fix, self._line(path))
        return default._replace(**changes)

    def _item(self, key: str, item: Any) -> Any:
        if key != "sources":
            return self.read(key, item, "")
        source = self.read(key, {"path": item} if isinstance(item, str) else item, SourceFolder())
        if not source.path:
            self._refuse(key, item, "Give each source a path.")
        return source

    def _number(self, key: str, value: str, kind: type[int] | type[float]) -> float:
        low, high = LIMITS.get(key) or LIMITS.get(key.partition(".")[0]) or (0, 10**9)
        try:
            number = kind(value)
        except ValueError:
            number = low - 1
        if not low <= number <= high:
            wanted = "a whole number" if kind is int else "a number"
            self._refuse(key, value, f"Use {wanted} from {low:,} to {high:,}.")
        return number

    def _string(self, key: str, value: str) -> str:
        if key in CHOICES and value not in CHOICES[key]:
            self._refuse(key, value, f"Use one of: {', '.join(CHOICES[key])}.")
        if key.endswith(".scope") and not is_valid_scope(value := normal_scope(value)):
            self._refuse(key, value, f"Use {SCOPE_FORMS}.")
        if key.endswith("Url") and value and not value.startswith(("http://", "https://")):
            self._refuse(key, value, "Begin it with http:// or https://.")
        if key == "legacyEncoding" and not _is_legacy_encoding(value):
            self._refuse(key, value, f"Use one of: {', '.join(LEGACY_ENCODINGS)}.")
        if key == "timezone" and value:
            try:
                _zone(value)
            except (KeyError, ValueError, OSError):
                self._refuse(key, value, "Use a name such as Europe/Berlin.")
        return value

    def _refuse(self, key: str, value: object, fix: str) -> NoReturn:
        problem = _without_secret(f"{key or 'the config'} cannot be {str(value)[:60]!r}")
        raise FileError(self._file, problem, fix=fix, line=self._line(key))

    def _line(self, key: str) -> int | None:
        lines = [line.lstrip(" -") for line in self._text.split("\n")]
        found = None
        for name in key.split("."):
            later = range(found or 0, len(lines))
            found = next((at + 1 for at in later if lines[at].startswith(f"{name}:")), found)
        return found


def _without_secret(problem: str) -> str:
    """A key that lacks its colon, or the space after it, is read as part of a name or value."""
    return re.sub(r"(?is)\b((?:api_?key|password|token)(?: cannot be |['\s:=])).+", r"\1…", problem)


def _elsewhere(name: str) -> str:
    """Points to a key of another section, for one that was indented wrongly."""
    for section, default in Settings()._asdict().items():
        if name in map(camel_case, getattr(default, "_fields", ())):
            return f"Did you mean {camel_case(section)}.{name}? "
    return ""


def _is_legacy_encoding(name: str) -> bool:
    if name in LEGACY_ENCODINGS:
        return True
    try:
        codec = codecs.lookup(name).name
    except (LookupError, ValueError):
        return False
    return any(codecs.lookup(known).name == codec for known in LEGACY_ENCODINGS)


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    return ZoneInfo(name)


def set_config_values(file: Path, changes: Mapping[tuple[str, str], str]) -> None:
    """Each key is a section and a name in it. Comments and every other line stay."""
    from memclaw.store.yaml_text import YamlError, with_value

    def change(text: str) -> str:
        for (section, name), value in changes.items():
            document = load_yaml_file(text, file) or {}
            wrapper = next((key for key in WRAPPERS if key in document), None)
            path = [wrapper, section, name] if wrapper else [section, name]
            try:
                text = with_value(text, path, value)
            except YamlError as error:
                fix = f"Set {section}.{name} to {value} by hand."
                raise FileError(file, f"cannot be edited safely: {error}", fix=fix) from error
        return text

    edit_text(file, change)


def cached(root: Path | None, name: str, source: str, build: Callable[[], Any]) -> Any:
    """`build()`, or its result from the same `source` text, which is kept as JSON in index/ so
    that a query need not import a parser."""
    if root is None:
        return build()
    path = root / "index" / f"{name}.json"
    key = f"{__version__} {len(source)} {zlib.crc32(source.encode('utf-8', 'replace'))}"
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(path.read_bytes())
        if stored["key"] == key:
            return stored["value"]
    value = build()
    with suppress(FileError):  # a read-only store is slower, and no less right
        write_atomically(path, json.dumps({"key": key, "value": value}), durable=False)
    return value
