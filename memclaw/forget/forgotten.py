"""Lists the forgets that can still be restored, and what each of them took."""

from __future__ import annotations

from contextlib import suppress

from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.forget.catalogue import Catalogue
from memclaw.forget.plan import ASKED, Plan, Removed
from memclaw.forget.restore import place_of_lines
from memclaw.store.archive import REDONE
from memclaw.store.line_edits import taken_back
from memclaw.store.public import public_text
from memclaw.store.removals import FORGOTTEN, SUFFIX


class Forgotten(NamedTuple):
    # What `restore` and `delete --purge` take. It opens with the day.
    name: str
    # The files in view that went or lost lines.
    paths: tuple[str, ...]
    # Every file that reading or restoring it touches.
    places: tuple[str, ...]

    @property
    def day(self) -> str:
        return self.name.rpartition("/")[2][:10]


def list_forgotten(catalogue: Catalogue, view: View) -> list[Forgotten]:
    """Newest first."""
    found = []
    for record, removal in catalogue.removals.items():
        is_forget = record.startswith(f"{FORGOTTEN}/") and record.endswith(SUFFIX)
        if not (is_forget and all(map(view.sees, removal.scopes))):
            continue
        places = {move.path: move.to for move in removal.moves}
        places |= {edit.path: place_of_lines(catalogue, edit) or "" for edit in removal.edits}
        paths = (p for p, at in places.items() if at and view.sees(catalogue.header(at).scope))
        touched = tuple(filter(None, (record, *places, *places.values())))
        one = Forgotten(record.removesuffix(SUFFIX), tuple(sorted(paths)), touched)
        with suppress(OSError):
            found.append((one.day, (catalogue.root / record).stat().st_mtime, one))
    return [one for *_, one in sorted(found, reverse=True)]


def taken_by(catalogue: Catalogue, view: View, forgotten: Forgotten) -> list[Removed]:
    """As a preview shows it. A line counts as public only where it stood, since the tags of a
    private span may have stayed behind."""
    removal = catalogue.removals[forgotten.name + SUFFIX]
    plan = Plan(catalogue, view, purges=True)
    for move in removal.moves:
        if move.to.startswith(f"{REDONE}/"):
            plan.show(move.path, None, "summary", catalogue.header(move.path).summary)
        elif (catalogue.root / move.to).exists():
            plan.take_file(move.to, ASKED)
    for edit in removal.edits:
        if not (path := place_of_lines(catalogue, edit)):
            continue
        is_log = edit.path.startswith("logs/")
        whole = taken_back(catalogue.text(path), edit.changes, keeps_numbers=is_log)[0]
        public = dict(zip(whole.split("\n"), public_text(whole).split("\n"), strict=True))
        for change in edit.changes:
            if change.before.strip():
                plan.show(path, change.line, ASKED, public.get(change.before) or "[private]")
    taken = (one for one in plan.removed if one.kind != "version")
    return sorted(taken, key=lambda one: (one.path, one.line or 0))
