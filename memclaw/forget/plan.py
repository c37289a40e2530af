"""What is to go, worked out before any file changes. The preview and the change both read it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from memclaw.core.errors import FileError
from memclaw.core.model import Source
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import View
from memclaw.forget.catalogue import Catalogue, is_archived, kind_of, name_of
from memclaw.store.archive import versions_of
from memclaw.store.facts import FactLine
from memclaw.store.files import numbered_paths
from memclaw.store.frontmatter import line_of_key, read_frontmatter, with_field
from memclaw.store.layout import id_of
from memclaw.store.line_edits import Draft, LineChange
from memclaw.store.logs import parse_turns
from memclaw.store.public import public_text
from memclaw.store.removals import Removal
from memclaw.text.passages import TURN_COMMENT, TURN_HEADING
from memclaw.text.private import tags_to_keep

# Why something goes: it was asked for, or else the kind of thing that was made from that.
ASKED = "passage"
# These kinds hold words of their own.
_ORIGINAL = (ASKED, "dialogue", "copy", "version")


class Removed(NamedTuple):
    """A line, or without `line` a whole file. `text` leaves out private spans and secrets."""

    path: str
    line: int | None
    kind: str
    text: str

    def to_dict(self) -> dict[str, Any]:
        return self._asdict()


class Plan:
    """Only a purge reaches into archive/; what lies there is out of recall already."""

    def __init__(self, catalogue: Catalogue, view: View, *, purges: bool) -> None:
        self.catalogue, self.view, self.purges = catalogue, view, purges
        self.removed: list[Removed] = []
        # The files that go, those that lose lines, and those that get another name.
        self.gone: dict[str, str] = {}
        self.drafts: dict[str, Draft] = {}
        self.renamed: dict[str, str] = {}
        # The generated episodes that are summed up again from the lines that stay.
        self.redone: set[str] = set()
        # The episodes in other words than their log's, of whose lines some go.
        self.retold: set[str] = set()
        # By log name, the lines that go, or that have gone and whose derivatives have not.
        self.cut: dict[str, set[int]] = {}
        # The words that go, as they were saved, by file. What only repeated them is not here.
        self.words: dict[str, list[str]] = {}
        # The telling ones among them that nobody's own text still has.
        self.orphans: set[str] = set()
        # Of the facts that go, so that they can be learnt anew.
        self.marks: set[str] = set()
        # The records of earlier removals, as a purge leaves them.
        self.removals: dict[str, Removal] = {}
        self._unchanged: dict[str, Draft] = {}

    def reaches(self, path: str) -> bool:
        return path not in self.gone and (self.purges or not is_archived(path))

    def in_reach(self) -> Iterator[str]:
        archived = self.catalogue.archived if self.purges else ()
        return filter(self.reaches, (*self.catalogue.live, *archived))

    def text(self, path: str) -> str:
        """As it will be, but with every line at its old number."""
        if path in self.gone:
            return ""
        return self.drafts[path].text if path in self.drafts else self.catalogue.text(path)

    def line(self, path: str, number: int) -> str:
        if path not in self.drafts and path not in self._unchanged:
            self._unchanged[path] = Draft(self.catalogue.text(path))
        return (self.drafts.get(path) or self._unchanged[path]).line(number)

    def texts(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        for path, text in self.catalogue.texts(p for p in paths if p not in self.gone):
            yield path, self.drafts[path].text if path in self.drafts else text

    def log_text(self, name: str) -> str:
        return next(filter(None, map(self.text, self.catalogue.copies_of_log(name))), "")

    def overlaps(self, source: Source | None) -> bool:
        return bool(source and any(map(source.covers, self.cut.get(source.log_name, ()))))

    def take_file(self, path: str, kind: str) -> None:
        if not self.reaches(path):
            return
        if kind == ASKED:
            public = public_text(self.text(path)).split("\n")
            for number in range(self.body_line(path), len(public) + 1):
                self.show(path, number, kind, public[number - 1])
        lines = self.catalogue.text(path).split("\n")
        if kind_of(path) == "logs":
            self.cut.setdefault(name_of(path), set()).update(range(1, len(lines) + 1))
        if kind in _ORIGINAL:
            self.words[path] = [name_of(path), *lines]
        self.gone[path] = kind
        self.drafts.pop(path, None)
        self.renamed.pop(path, None)
        self.redone.discard(path)
        self.show(path, None, kind, self.catalogue.header(path).summary or name_of(path))
        for version in versions_of(self.catalogue.root, path) if self.purges else ():
            self.take_file(version, "version")

    def take_lines(self, path: str, numbers: Collection[int], kind: str) -> None:
        if not self.reaches(path) or not numbers:
            return
        text, numbers = self.text(path), set(numbers)
        tags, public = tags_to_keep(text, numbers), public_text(text).split("\n")
        lines = text.split("\n")
        for number in sorted(n for n in numbers if 0 < n <= len(lines) and lines[n - 1].strip()):
            self.change_line(path, number, tags.get(number), kind, _shown(public[number - 1]))
        # A secret of several lines is known by its first, without which the rest would show.
        after = public_text(self.text(path)).split("\n")
        exposed = [
            number
            for number, (was, now) in enumerate(zip(public, after, strict=True), 1)
            if number not in numbers and len(now.strip()) > len(was.strip()) and now != was
        ]
        for number in exposed:
            self.change_line(path, number, None, kind, _shown(public[number - 1]))

    def change_line(self, path: str, number: int, line: str | None, kind: str, shown: str) -> None:
        """`shown` is what goes from it, or nothing for a change that is only bookkeeping."""
        draft = self._draft(path)
        if kind in _ORIGINAL:
            self.words.setdefault(path, []).append(
                shown if line and shown in draft.line(number) else draft.line(number)
            )
        draft.changed[number] = line
        if kind_of(path) == "logs":
            self.cut.setdefault(name_of(path), set()).add(number)
        self.show(path, number, kind, shown)

    def change_field(self, path: str, key: str, value: object, kind: str, shown: str) -> None:
        """A log's field is emptied and not removed, since its lines are cited by number."""
        before = self.text(path)
        if value is None and kind_of(path) == "logs":
            value = ""
        self._draft(path).adopt(with_field(before, key, value, path))
        if kind in _ORIGINAL:
            self.words.setdefault(path, []).append(shown)
        self.show(path, line_of_key(before, key) or 1, kind, public_text(shown))

    def take_changes(
        self, record: str, path: str, taken: Collection[LineChange], kind: str
    ) -> None:
        """For good, some of the lines that an earlier removal took from a file."""
        removal, taken = self.removal(record), dict.fromkeys(taken)
        if not any(c in taken for edit in removal.edits for c in edit.changes if edit.path == path):
            return
        edits = (
            edit._replace(changes=tuple(c for c in edit.changes if c not in taken))
            if edit.path == path
            else edit
            for edit in removal.edits
        )
        self.removals[record] = removal._replace(edits=tuple(e for e in edits if e.changes))
        if kind in _ORIGINAL:
            self.words.setdefault(path, []).extend(change.before for change in taken)
        if kind_of(path) == "logs":
            self.cut.setdefault(name_of(path), set()).update(change.line for change in taken)
        self.show(record, None, kind, f"{len(taken):,} archived lines of {name_of(path)}")

    def removal(self, record: str) -> Removal:
        return self.removals.get(record, self.catalogue.removals[record])

    def archived_lines(self, name: str) -> Iterator[LineChange]:
        """Those that earlier removals took from a file of this name, and that can be restored."""
        edits = (edit for record in self.catalogue.removals for edit in self.removal(record).edits)
        return (c for edit in edits if name_of(edit.path) == name for c in edit.changes)

    def rename(self, path: str, wanted: str) -> None:
        root = self.catalogue.root
        names = (id_of(candidate, root) for candidate in numbered_paths(root / wanted))
        self.renamed[path] = next(
            name
            for name in names
            if not (root / name).exists() and name not in self.renamed.values()
        )
        self.show(path, None, "name", f"becomes {self.renamed[path]}")

    def redo(self, path: str, text: str) -> None:
        if text != self.text(path):
            self.drafts[path] = Draft(text)
            self.redone.add(path)
            self.show(path, None, "summary", self.catalogue.header(path).summary)

    def body_line(self, path: str) -> int:
        text = self.text(path)
        with suppress(FileError):
            return text.count("\n", 0, read_frontmatter(text, path).body_start) + 1
        return 1

    def fields(self, path: str) -> dict[str, Any]:
        with suppress(FileError):
            return read_frontmatter(self.text(path), path).fields
        return {}

    def body(self, path: str) -> str:
        return "\n".join(self.text(path).split("\n")[self.body_line(path) - 1 :])

    def has_words(self, path: str) -> bool:
        body = self.body(path).split("\n")
        if turns := parse_turns("\n".join(body)):
            said = (body[turn.line : turn.last_line - bool(turn.keys)] for turn in turns)
            body = [*body[: turns[0].line - 1], *(line for lines in said for line in lines)]
        return any(char.isalnum() for line in body for char in line)

    def _draft(self, path: str) -> Draft:
        if path not in self.drafts:
            self.drafts[path] = Draft(self.catalogue.text(path))
        return self.drafts[path]

    def show(self, path: str, line: int | None, kind: str, text: str) -> None:
        is_mark = text.startswith(TURN_COMMENT) or TURN_HEADING.match(text)
        if text.strip() and not is_mark and self.view.sees(self.catalogue.header(path).scope):
            # A fact's own comment only repeats its source.
            text = FactLine.parse(text).text if kind_of(path) == "semantic" else text
            self.removed.append(Removed(path, line, kind, " ".join(text.split())))


def _shown(public: str) -> str:
    return public if public.strip() else "[private]"
