"""Writes a briefing file for each scope in view, and delivers them as one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import date, datetime
from pathlib import Path
from typing import Any

from memclaw.briefing.commitments import commitments
from memclaw.briefing.items import (
    BriefingItem,
    BriefingKind,
    BriefingPeriod,
    BriefingSection,
    joined,
    render,
    sections_of,
    title_of,
)
from memclaw.briefing.material import Material, frontmatter_of, gather, holdings_in, keep_findings
from memclaw.briefing.sections import connections, flagged_items, project_status, recent_activity
from memclaw.context.snapshot import briefing_id
from memclaw.core.errors import FileError, ProviderError, describe_problem
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, View, normal_scope
from memclaw.library.library import Library
from memclaw.store.config import absolute
from memclaw.store.files import LOCK_TIMEOUT_SECONDS, locked, remove, write_atomically
from memclaw.store.frontmatter import compose
from memclaw.store.purge_watch import PurgeWatch
from memclaw.text.encoding import read_text

MAX_WARNINGS = 20


class Briefing(NamedTuple):
    """`text` and `sections` join the scopes in view, each of which has its own of `files`."""

    kind: BriefingKind
    day: date
    text: str
    sections: tuple[BriefingSection, ...]
    files: tuple[str, ...]
    warnings: tuple[str, ...]
    # The channels that took it, and why the others did not.
    sent: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        lists = {key: list(getattr(self, key)) for key in ("files", "warnings", "sent", "failures")}
        sections = [section.to_dict() for section in self.sections]
        return self._asdict() | lists | {"day": self.day.isoformat(), "sections": sections}


def write_briefing(
    library: Library, view: View, kind: str, now: datetime, *, send: bool = False
) -> Briefing:
    """A failed delivery raises nothing: it stands in `failures`, and the files are written."""
    period = BriefingPeriod.of(kind, now, library.settings.briefing.days_ahead)
    library.require_store()
    watch = PurgeWatch(library.root)
    refreshed = library.index.refresh(sweep=True, patience=LOCK_TIMEOUT_SECONDS)
    warnings = [*library.configuration.warnings, *library.index_warnings(refreshed)]
    by_scope = _sections_by_scope(library, view, period, warnings)
    with locked(library.root):
        if watch.has_seen_one():
            return write_briefing(library, view, kind, now, send=send)
        files = _save(library.root, period, by_scope, warnings)
    sections = joined(period.kind, [section for own in by_scope.values() for section in own])
    if len(warnings) > MAX_WARNINGS:
        warnings[MAX_WARNINGS:] = [f"{len(warnings) - MAX_WARNINGS:,} more warnings."]
    text = render(period, sections)
    briefing = Briefing(
        period.kind, period.day, text, tuple(sections), tuple(files), tuple(warnings)
    )
    return _delivered(library, period, briefing) if send else briefing


def _sections_by_scope(
    library: Library, view: View, period: BriefingPeriod, warnings: list[str]
) -> dict[str, list[BriefingSection]]:
    holdings = holdings_in(library, view)
    by_scope = {
        scope: _sections(gather(library, scope, period, holdings[scope]), warnings)
        for scope in _scopes(library, view, holdings)
    }
    keep_findings(library, holdings.values())
    return by_scope


def _scopes(library: Library, view: View, held: Iterable[str]) -> list[str]:
    scopes = set(view.scopes or ())
    if view.scopes is None:
        # A scope that has emptied still has an old briefing to remove.
        written = filter(None, map(_scope_in, library.root.glob("briefings/*.md")))
        scopes = {GLOBAL, *held, *written}
    return sorted(scopes, key=lambda scope: (scope != GLOBAL, scope))


def _sections(material: Material, warnings: list[str]) -> list[BriefingSection]:
    library, scope, period = material.library, material.scope, material.period
    events, mail = _outside(library, period, warnings) if scope == GLOBAL else ([], [])
    flagged, further = flagged_items(material)
    found: dict[str, Iterable[BriefingItem]] = {
        "upcoming": [*commitments(material), *events],
        "projects": project_status(material),
        "activity": recent_activity(material),
        "mail": mail,
        "flagged": flagged,
        "connections": connections(material),
    }
    return sections_of(period.kind, scope, found, {"flagged": further})


def _outside(
    library: Library, period: BriefingPeriod, warnings: list[str]
) -> tuple[list[BriefingItem], list[BriefingItem]]:
    """Events and mail. Their parsers are loaded only for those who have any."""
    settings, folder = library.settings.briefing, library.configuration.file.parent
    events: list[BriefingItem] = []
    mail: list[BriefingItem] = []
    for name in settings.calendars:
        from memclaw.briefing.calendars import calendar_items

        events += calendar_items(absolute(name, folder), name, period, library.zone, warnings)
    for name in settings.mailboxes:
        from memclaw.briefing.mailboxes import mail_items

        mail += mail_items(absolute(name, folder), name, period, library.zone, warnings)
    return events, mail


def _save(
    root: Path,
    period: BriefingPeriod,
    by_scope: dict[str, list[BriefingSection]],
    warnings: list[str],
) -> list[str]:
    files: list[str] = []
    for scope, sections in by_scope.items():
        id, text = briefing_id(scope), render(period, sections, scope)
        if scope == GLOBAL:
            _write_if_changed(root / id, text)
            files.append(id)
        elif sections:
            try:
                _write_if_changed(root / id, compose({"scope": scope}, text))
                files.append(id)
            except FileError as error:
                warnings.append(str(error))
        elif _scope_in(root / id) == scope:
            remove(root / id)
    return files


def _write_if_changed(path: Path, text: str) -> None:
    if _saved_text(path) != text:
        write_atomically(path, text)


def _saved_text(path: Path) -> str:
    try:
        return read_text(path).text
    except FileError:
        return ""


def _scope_in(path: Path) -> str:
    return normal_scope(str(frontmatter_of(_saved_text(path)).fields.get("scope") or ""))


def _delivered(library: Library, period: BriefingPeriod, briefing: Briefing) -> Briefing:
    from memclaw.briefing.delivery import send_mail, send_telegram

    smtp, telegram = library.settings.briefing.smtp, library.settings.briefing.telegram
    channels: dict[str, Callable[[], None]] = {}
    if smtp.host:
        channels["smtp"] = lambda: send_mail(smtp, title_of(period), briefing.text, period.now)
    if telegram.token or telegram.chat_id:
        channels["telegram"] = lambda: send_telegram(telegram, briefing.text)
    sent, failures = [], []
    if not channels:
        fix = "Set briefing.smtp or briefing.telegram."
        failures.append(describe_problem(library.configuration.file, "nowhere to send", fix=fix))
    for name, deliver in channels.items():
        try:
            deliver()
            sent.append(name)
        except ProviderError as error:
            failures.append(str(error))
    return briefing._replace(sent=tuple(sent), failures=tuple(failures))
