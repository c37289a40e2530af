"""Who wrote lately and about what, from a Maildir or an mbox. No body is shown.

The standard `mailbox` module opens an mbox for writing and creates what is missing, so the
files are read directly.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from email import policy
from email.parser import HeaderParser
from email.utils import parseaddr, parsedate_to_datetime
from pathlib import Path

from memclaw.briefing.items import BriefingItem, BriefingPeriod, SourceLine, shortened
from memclaw.core.errors import FileError, describe_problem
from memclaw.core.model import localize
from memclaw.core.records import NamedTuple
from memclaw.store.timestamps import parse_timestamp
from memclaw.text.encoding import decode

MAX_MESSAGES = 5000
MAX_HEADER_BYTES = 64 * 1024
MAX_DECODED_CHARS = 4000
MAX_MBOX_BYTES = 64 * 1024 * 1024
# Marks a briefing that went by mail, so that the next one does not report it.
OWN_HEADER = "X-Memclaw-Briefing"

_SEPARATOR = re.compile(r"^From [^\n]*\n(?=[!-9;-~]+:)", re.MULTILINE)
_REPLY = re.compile(r"(?i)^(?:(?:re|fwd?|aw|wg) ?: *)+")
_DRAFT_OR_TRASHED = re.compile(r"[:;!]2,[A-Za-z]*[DT]")
_FIX = "Name a Maildir (a folder with cur/ or new/) or an mbox file in briefing.mailboxes."


class _Mail(NamedTuple):
    when: datetime
    sender: str
    subject: str
    is_bulk: bool
    citation: SourceLine


def mail_items(
    path: Path, shown_as: str, period: BriefingPeriod, zone: tzinfo | None, warnings: list[str]
) -> Iterator[BriefingItem]:
    """One line for each thread."""
    try:
        heads = list((_maildir if path.is_dir() else _mbox)(path, shown_as, warnings))
    except FileError as error:
        warnings.append(str(error))
        return
    except OSError as error:
        warnings.append(describe_problem(shown_as, f"cannot be read ({error.strerror})", fix=_FIX))
        return
    threads: dict[str, list[_Mail]] = {}
    undated = []
    for head, start in heads:
        try:
            mail = _recent_mail(head, start, period, zone)
        except (ValueError, OverflowError):
            undated.append(start)
            continue
        if mail:
            topic = _REPLY.sub("", mail.subject).casefold() or mail.sender
            threads.setdefault(topic, []).append(mail)
    if undated:
        problem = f"no readable Date header (messages left out for this: {len(undated):,})"
        warnings.append(describe_problem(undated[-1], problem, fix="Correct or remove them."))
    for thread in threads.values():
        last = max(thread)
        count = f", the last of {len(thread):,}" if len(thread) > 1 else ""
        subject = f"“{last.subject}”" if last.subject else "no subject"
        text = f"{period.time_of(last.when)}, {last.sender}: {subject}{count}"
        yield BriefingItem(text, (last.citation,), (last.is_bulk, -last.when.timestamp()))


def _maildir(folder: Path, name: str, warnings: list[str]) -> Iterator[tuple[str, SourceLine]]:
    parts = [folder / part for part in ("new", "cur") if (folder / part).is_dir()]
    if not parts:
        raise FileError(name, "not a Maildir", fix=_FIX)
    files = []
    for path in (path for part in parts for path in part.iterdir()):
        with suppress(OSError):  # a mail program moves messages at any time
            if path.is_file() and path.name[0] != "." and not _DRAFT_OR_TRASHED.search(path.name):
                files.append((path.stat().st_mtime, path))
    for _, path in sorted(files)[-MAX_MESSAGES:]:
        shown_as = f"{name.rstrip('/')}/{path.parent.name}/{path.name}"
        try:
            with open(path, "rb") as file:
                head = re.split(rb"\n\r?\n", file.read(MAX_HEADER_BYTES), maxsplit=1)[0]
            yield decode(head, shown_as).text, SourceLine(shown_as, 1)
        except FileNotFoundError:
            continue
        except OSError as error:
            problem = f"cannot be read ({error.strerror})"
            warnings.append(describe_problem(shown_as, problem, fix="Check its permissions."))
        except FileError as error:
            warnings.append(str(error))


def _mbox(path: Path, name: str, warnings: list[str]) -> Iterator[tuple[str, SourceLine]]:
    """New mail is appended, so of a large file only the end is parsed."""
    size = os.stat(path).st_size
    if not path.is_file():
        raise FileError(name, "not a regular file", fix=_FIX)
    line, at = 1, 0
    with open(path, "rb") as file:
        while (skipped := size - MAX_MBOX_BYTES - file.tell()) > 0:
            if not (block := file.read(min(skipped, 2**20))):
                break
            line += block.count(b"\n")
        text = decode(file.read(MAX_MBOX_BYTES), name).text.replace("\xa0", " ")
    starts = [found.end() for found in _SEPARATOR.finditer(text)]
    if text.strip() and not starts:
        raise FileError(name, "not an mbox: no message follows a “From ” line", fix=_FIX)
    if starts and size <= MAX_MBOX_BYTES and not _SEPARATOR.match(text.lstrip()):
        problem = "what stands before the first “From ” line is left out"
        warnings.append(describe_problem(name, problem, fix="Export the mailbox again.", line=1))
    for start in starts[-MAX_MESSAGES:]:
        line, at = line + text.count("\n", at, start), start
        yield text[start : start + MAX_HEADER_BYTES].partition("\n\n")[0], SourceLine(name, line)


def _recent_mail(
    head: str, start: SourceLine, period: BriefingPeriod, zone: tzinfo | None
) -> _Mail | None:
    """The values are taken raw: the default policy's parser for addresses fails on "Ada <" and
    loses the name of "ada@example.com (Ada)", and that for dates takes "-0000" for no zone.
    """
    headers = HeaderParser().parsestr(head)
    if OWN_HEADER in headers or "D" in headers.get("X-Status", ""):
        return None
    if not period.is_recent(when := localize(_sent(headers.get("Date", "")), zone)):
        return None
    name, address = parseaddr(headers.get("From", ""))
    subject = re.search(r"(?im)^subject:", head)
    below = head.count("\n", 0, subject.start()) if subject else 0
    is_bulk = headers.get("Precedence", "").strip().lower() in ("bulk", "list", "junk")
    return _Mail(
        when,
        shortened(_decoded(name) or address, 60) or "unknown sender",
        shortened(_decoded(headers.get("Subject", "")), 120),
        is_bulk or "List-Unsubscribe" in headers or "List-Id" in headers,
        start._replace(line=start.line + below),
    )


def _sent(text: str) -> datetime:
    try:
        when = parsedate_to_datetime(text)
    except ValueError:
        if stamp := parse_timestamp(text):
            return stamp.when
        raise
    # "-0000" is UTC, from a sender who does not tell their zone.
    return when.replace(tzinfo=UTC) if when.tzinfo is None and "-0000" in text else when


def _decoded(value: str) -> str:
    return str(policy.default.header_fetch_parse("Subject", value[:MAX_DECODED_CHARS]))
