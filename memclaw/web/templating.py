"""Fills the templates. Every value is escaped; nothing is ever marked as safe."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse

from memclaw.core.errors import MemclawError
from memclaw.search.account import score_steps
from memclaw.text.encoding import well_formed

_Row = TypeVar("_Row")

# A redirect names one of these, so that a link cannot put its own words on a page.
_NOTICES = {
    "added": "Added.",
    "saved": "Saved.",
    "unlisted": "Saved. It has no text that may be shown, so no page or search lists it.",
    "deleted": "Deleted. The lines are kept in archive/.",
    "archived": "Archived. Searches no longer find it, and you can restore it here.",
    "restored": "Restored.",
    "accepted": "Accepted.",
    "rejected": "Rejected.",
    "superseded": "Replaced. The earlier value stays in the fact's history.",
    "aliased": "The alias is added.",
    "approved": "Approved. Searches now find the skill.",
    "noise": "Marked as noise. It does not come again for such a prompt.",
    "useful": "Marked as useful. It comes more readily for such a prompt.",
    "clear": "The mark is taken back.",
    "tagged": "The tag is added.",
}


# The navigation: each app shows those of these that it has a route for.
_SECTIONS = {
    "/timeline": "Timeline",
    "/clues": "Clues",
    "/facts": "Facts",
    "/rules": "Rules",
    "/review": "Review",
    "/injections": "Injections",
    "/runs": "Runs",
    "/archive": "Archive",
}


class Site(NamedTuple):
    has_login: bool


def address(path: str, /, **parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, safe='/', errors='replace')}" if given else path


def cited(id: str, first: int | None = None, last: int | None = None) -> str:
    """The address of a memory, scrolled to the cited lines."""
    if not first:
        return address("/memory", id=id)
    return address("/memory", id=id, line=first, to=None if last == first else last) + f"#L{first}"


def sourced(source: str) -> str | None:
    """The address of a fact's `source`, such as logs/NAME_raw.md#L12, if that names a file."""
    found = re.fullmatch(r"(.+\.(?:md|markdown))(?:#L(\d{1,9})(?:-L?(\d{1,9}))?)?", source)
    return cited(found[1], int(found[2] or 0), int(found[3] or 0) or None) if found else None


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    routes = {getattr(route, "path", "") for route in request.app.routes}
    shared = {
        "site": request.app.state.site,
        "routes": routes,
        "sections": {path: label for path, label in _SECTIONS.items() if path in routes},
        "asked": request.query_params,
        "notice": _NOTICES.get(request.query_params.get("done", "")),
        "store": None,
    }
    html = _TEMPLATES.get_template(f"{template}.html").render(shared | values)
    return HTMLResponse(well_formed(html), status)


def redirect(path: str, **parameters: object) -> RedirectResponse:
    return RedirectResponse(address(path, **parameters), 303)


def _number(value: float, is_given: bool = False) -> str:
    """A given number may be a count, which needs no decimals."""
    decimals = 0 if is_given and value == round(value) else 2
    text = f"{value:.2g}" if 0 < abs(value) < 0.005 else f"{value:z,.{decimals}f}"
    return text.replace("-", "−")


def _counted(number: int, one: str, several: str = "") -> str:
    return f"{number:,} {one if number == 1 else several or one + 's'}"


def _month(text: str, format: str) -> str:
    """Takes 2026-10."""
    return date(max(1, int(text[:4])), int(text[5:7]), 1).strftime(format)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("memclaw.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(address=address, cited=cited, sourced=sourced, score_steps=score_steps)
_TEMPLATES.filters.update(number=_number, counted=_counted, month=_month)


def rows_or_problem(problems: list[str], find: Callable[[], Sequence[_Row]]) -> Sequence[_Row]:
    """A broken file or a dead embedding server must not cost the rest of the page."""
    try:
        return find()
    except MemclawError as error:
        problems.append(str(error))
        return ()
