"""The off switches."""

from __future__ import annotations

import os
import re

from memclaw.core.scopes import normal_scope
from memclaw.core.settings import Capture
from memclaw.store.projects import repository_root

OFF_FILE = ".memclaw-off"

_NO = ("0", "false", "no", "off")


def is_switched_off() -> bool:
    """MEMCLAW_OFF stops both capture and injection."""
    return os.environ.get("MEMCLAW_OFF", "").lower() not in ("", *_NO)


def may_capture(settings: Capture, project: str | None, folder: str | None) -> bool:
    if not settings.enabled or is_switched_off():
        return False
    if os.environ.get("MEMCLAW_CAPTURE", "").lower() in _NO:
        return False
    # A namesake's name ends in a suffix that the user may not know of.
    names = (
        {project, re.sub(r"-[0-9a-f]{8}$", "", project)}
        if project and settings.excluded_projects
        else set()
    )
    if not set(map(normal_scope, names)).isdisjoint(map(normal_scope, settings.excluded_projects)):
        return False
    folders = (folder, repository_root(os.path.realpath(folder))) if folder else ()
    return not any(os.path.exists(os.path.join(place, OFF_FILE)) for place in folders if place)
