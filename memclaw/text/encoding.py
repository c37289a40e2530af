"""Bytes to text and back, however an editor saved them."""

from __future__ import annotations

import codecs
import os
import re
import stat
from contextlib import suppress

from memclaw.core.errors import FileError
from memclaw.core.settings import DEFAULT_LEGACY_ENCODING

MAX_FILE_BYTES = 20 * 1024 * 1024

UTF8 = "utf-8"

_UTF_FAMILY = (UTF8, *(f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")))
_UNREADABLE = "\ufffd"
# The legacy encoding belongs to a store, so it is kept by folder and not for the process.
_legacy_by_store: dict[str, str] = {}


class SavedText:
    """A file's text with "\\n" line ends, and what it takes to save it the same way again."""

    def __init__(self, raw: bytes = b"", encoding: str = UTF8, shown_as: str = "") -> None:
        self.raw, self.encoding, self._shown_as = raw, encoding, shown_as
        marked = self.raw.decode(encoding, "replace")
        # Tools that add a byte order mark do not always look for one first.
        text = marked.lstrip("\ufeff")
        self._mark = marked[: len(marked) - len(text)].encode(encoding)
        self._newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
        self.text = unix_newlines(text)

    @property
    def is_legacy(self) -> bool:
        return self.encoding not in _UTF_FAMILY

    def encode(self, text: str) -> bytes:
        """The file with this text. Each line that stays keeps its bytes and its line end.

        Raises FileError for a line that cannot be written in the file's encoding.
        """
        text = well_formed(text)
        with suppress(UnicodeEncodeError):
            if self._encoded(self.text) == self.raw[len(self._mark) :]:
                return self._mark + self._encoded(text)
        from difflib import SequenceMatcher

        old, new = (re.findall(r"[^\n]*\n|[^\n]+", side) for side in (self.text, text))
        raw_lines, pieces = self._raw_lines(), [self._mark]
        saved = dict(zip(old, raw_lines, strict=False))
        for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            if tag == "equal":
                pieces += raw_lines[start:end]
                continue
            for at, line in enumerate(new[new_start:new_end], new_start):
                was = start + at - new_start
                replaced = raw_lines[was] if was < min(end, len(raw_lines)) else b""
                if replaced and old[was] == line:
                    pieces.append(replaced)
                else:
                    pieces.append(saved.get(line) or self._new_line(line, at + 1, replaced))
        return b"".join(pieces)

    def _encoded(self, text: str, newline: str | None = None) -> bytes:
        return text.replace("\n", newline or self._newline).encode(self.encoding)

    def _raw_lines(self) -> list[bytes]:
        cr, lf = ("\r".encode(self.encoding), "\n".encode(self.encoding))
        line = b"(?s)(?=.)(?:.{%d})*?(?:%b|%b|%b|.{0,%d}\\Z)"
        pattern = line % (len(lf), cr + lf, cr, lf, len(lf) - 1)
        return re.findall(pattern, self.raw[len(self._mark) :])

    def _new_line(self, line: str, number: int, replaced: bytes) -> bytes:
        ends = (end for end in ("\r\n", "\n", "\r") if replaced.endswith(end.encode(self.encoding)))
        problem = f"this line holds bytes that are not {self.encoding}, and an edit would lose them"
        if _UNREADABLE not in line or _UNREADABLE not in self.text:
            try:
                return self._encoded(line, next(ends, None))
            except UnicodeEncodeError as error:
                problem = f"is read as {self.encoding}, which has no {error.object[error.start]!r}"
        fix = "Save it as UTF-8, or name its encoding as legacyEncoding in config.yaml."
        raise FileError(self._shown_as, problem, fix=fix, line=number)


def set_legacy_encoding(store: str | os.PathLike[str], encoding: str) -> None:
    _legacy_by_store[os.path.join(store, "")] = encoding


def legacy_encoding_at(path: str | os.PathLike[str]) -> str:
    """That of the innermost open store that holds this file or folder."""
    # Upwards, not through the open stores: an application has one for each of its users.
    place = os.path.abspath(path)
    while not (encoding := _legacy_by_store.get(os.path.join(place, ""))):
        if place == (place := os.path.dirname(place)):
            return DEFAULT_LEGACY_ENCODING
    return encoding


def read_bytes(
    path: str | os.PathLike[str], shown_as: str, status: os.stat_result | None = None
) -> bytes:
    """A caller that has just asked for the file's `status` spares a second call."""
    try:
        status = status or os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise FileError(shown_as, "not a regular file", fix="Move it away.")
        if status.st_size > MAX_FILE_BYTES:
            problem = f"{status.st_size / 2**20:.1f} MB is over the limit of 20 MB"
            raise FileError(shown_as, problem, fix="Split it into smaller files.")
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError as error:
        fix = "Check that it exists and that you may read it."
        raise FileError(shown_as, f"cannot be read ({error.strerror})", fix=fix) from error


def read_text(path: str | os.PathLike[str], shown_as: str | None = None) -> SavedText:
    shown_as = shown_as or os.fspath(path)
    return decode(read_bytes(path, shown_as), shown_as, legacy_encoding_at(path))


def decode(
    raw: bytes, shown_as: str, legacy: str = DEFAULT_LEGACY_ENCODING, known: str | None = None
) -> SavedText:
    """As one of the UTF family, or as `legacy`. A `known` encoding spares the detector's import."""
    with suppress(UnicodeDecodeError):
        # UTF-16 without a mark can be valid UTF-8, but has NULs within it.
        if raw.startswith(codecs.BOM_UTF8) or "\0" not in raw.decode(UTF8).rstrip("\0"):
            return SavedText(raw, UTF8, shown_as)
    return SavedText(raw, known or _detected(raw, shown_as, legacy), shown_as)


def _detected(raw: bytes, shown_as: str, legacy: str) -> str:
    import chardet

    found = chardet.detect(
        raw,
        include_encodings=(*_UTF_FAMILY, legacy),
        no_match_encoding=legacy,
        max_bytes=len(raw),
        compat_names=False,
    )["encoding"]
    if found is None:
        raise FileError(shown_as, "holds binary data, not text", fix="Save it as UTF-8 text.")
    if found in ("utf-16", "utf-32"):
        # An edit must write the byte order of the file's mark, and not this machine's.
        return f"{found}-le" if raw.startswith(codecs.BOM_LE) else f"{found}-be"
    return found if found in _UTF_FAMILY else legacy


def clean(text: str) -> str:
    """Well-formed, with "\\n" line ends and no NUL."""
    return unix_newlines(well_formed(text).replace("\0", ""))


def unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which JSON and argv can carry but no file or database can."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode("utf-8")
