"""Bytes to text and back, however an editor saved them."""

from __future__ import annotations

import codecs
import os
import stat
from typing import NamedTuple

from memclaw.core.errors import FileError

MAX_FILE_BYTES = 20 * 1024 * 1024

# UTF-32 comes first because its little-endian mark begins like that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_STRAY_BYTES = "memclaw-windows-1252"


class SavedText(NamedTuple):
    """A file's text with "\\n" line ends, and what it takes to save it the same way again."""

    text: str
    encoding: str = "utf-8"
    mark: bytes = b""
    newline: str = "\n"

    def encode(self, text: str) -> bytes:
        text = text.replace("\n", self.newline)
        try:
            return self.mark + text.encode(self.encoding)
        except UnicodeEncodeError:
            return text.encode("utf-8", "replace")


def read_bytes(path: str | os.PathLike[str], shown_as: str) -> bytes:
    try:
        status = os.stat(path)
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
    return decode(read_bytes(path, shown_as), shown_as)


def decode(raw: bytes, shown_as: str) -> SavedText:
    mark, encoding = next((pair for pair in _MARKS if raw.startswith(pair[0])), (b"", ""))
    raw = raw[len(mark) :]
    encoding = encoding or _unmarked_encoding(raw, shown_as)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError:
        text, encoding = _decode_leniently(raw, encoding)
    # Tools that add a mark do not always look for one first.
    text = text.lstrip("\ufeff")
    if "\r" not in text:
        return SavedText(text, encoding, mark)
    newline = "\r\n" if "\r\n" in text else "\r"
    return SavedText(unix_newlines(text), encoding, mark, newline)


def clean(text: str) -> str:
    """Well-formed, with "\\n" line ends and no NUL."""
    return unix_newlines(well_formed(text).replace("\0", ""))


def unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def well_formed(text: str) -> str:
    """Replaces lone surrogates, which JSON and argv can carry but no file or database can."""
    return text if text.isascii() else text.encode("utf-8", "replace").decode("utf-8")


def _unmarked_encoding(raw: bytes, shown_as: str) -> str:
    if b"\0" not in raw:
        return "utf-8"
    sample = raw[:4096]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > max(len(sample) / 20, 8 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    controls = sum(byte < 9 or 13 < byte < 27 for byte in sample.rstrip(b"\0"))
    if controls > max(4, len(sample) / 25):
        raise FileError(shown_as, "holds binary data, not text", fix="Save it as UTF-8 text.")
    return "utf-8"


def _decode_leniently(raw: bytes, encoding: str) -> tuple[str, str]:
    if encoding != "utf-8":
        return raw.decode(encoding, "replace"), encoding
    # Read byte by byte, so that UTF-8 with one pasted Windows-1252 character stays UTF-8.
    text = raw.decode("utf-8", _STRAY_BYTES)
    return text, "cp1252" if len(text) == len(raw) else "utf-8"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_STRAY_BYTES, _as_windows_1252)
