"""The IndexReader on SQLite. Lists travel as one JSON argument, so no text becomes SQL."""

from __future__ import annotations

import json
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from memclaw.core.errors import FileError
from memclaw.core.model import FACT_MARK, Chunk, Fact, Header, Moment, TimeSpan, Totals, Usage
from memclaw.core.scopes import GLOBAL, View
from memclaw.index.chunks import by_short_name, short_name, stands_for
from memclaw.index.database import token_prefix
from memclaw.index.protocol import TIERS, Dated, Neighbour, VectorState
from memclaw.store.scan import Scanner

_LISTED = "(SELECT value FROM json_each(?))"
_NEWEST_FIRST = "ORDER BY seconds DESC, id, number"
_WITHIN = """seconds >= min(?1, ?3) AND seconds < max(?2, ?4)
    AND CASE WHEN floating THEN seconds >= ?3 AND seconds < ?4
             ELSE seconds >= ?1 AND seconds < ?2 END"""


class SqliteReader:
    def __init__(self, connection: sqlite3.Connection, scanner: Scanner, view: View) -> None:
        self._connection, self._sql, self._scanner = connection, connection.execute, scanner
        select = "SELECT id, chunks, passages, terms, entities FROM scopes"
        named = "" if view.scopes is None else f"WHERE name IN {_LISTED}"
        names = () if view.scopes is None else (_listed(view.scopes),)
        seen = self._sql(f"{select} {named} ORDER BY id", names).fetchall()
        self._totals = Totals(*(sum(row[column] for row in seen) for column in (1, 2, 3, 4)))
        self._scopes = [int(row[0]) for row in seen]
        self._in_view = f"+scope IN ({', '.join(map(str, self._scopes))})"

    def totals(self) -> Totals:
        return self._totals

    def scopes(self) -> list[str]:
        """Those in view that hold anything."""
        select = f"SELECT name FROM scopes WHERE chunks AND id IN {_LISTED}"
        return [name for (name,) in self._sql(select, (_listed(self._scopes),))]

    def counts(self, terms: Iterable[str]) -> dict[str, int]:
        return self._vocabulary(f"term IN {_LISTED}", _listed(terms))

    def starting_with(self, prefix: str, shortest: int, longest: int) -> dict[str, int]:
        condition = "term >= ? AND term < ? AND length(term) BETWEEN ? AND ?"
        return self._vocabulary(condition, prefix, prefix + "\U0010ffff", shortest, longest)

    def containing(self, parts: Collection[str]) -> dict[str, int]:
        condition = " OR ".join("instr(term, ?)" for _ in parts)
        return self._vocabulary(f"({condition})", *parts) if parts else {}

    def postings(self, terms: Sequence[str]) -> list[tuple[str, int, list[int]]]:
        holders = f"SELECT term, scope FROM vocabulary WHERE term IN {_LISTED} AND {self._in_view}"
        scopes: dict[str, list[int]] = {}
        for term, scope in self._sql(holders, (_listed(t.lstrip(FACT_MARK) for t in terms),)):
            scopes.setdefault(term, []).append(scope)
        wanted = [
            (term, tier, '"{}"'.format((token_prefix(scope, tier) + term).replace('"', '""')))
            for term in terms
            for scope in scopes.get(term.lstrip(FACT_MARK), ())
            for tier in TIERS
        ]
        rows = self._sql(
            "SELECT (SELECT group_concat(rowid) FROM postings WHERE postings MATCH value) "
            "FROM json_each(?)",
            (_listed(token for _, _, token in wanted),),
        )
        found = zip(wanted, rows, strict=True)
        return [(term, tier, json.loads(f"[{keys}]")) for (term, tier, _), (keys,) in found if keys]

    def dated(self, span: TimeSpan | None, limit: int | None = None) -> list[int]:
        span = span or TimeSpan.between(None, None, None)
        rows = self._sql(
            f"""SELECT key FROM chunks WHERE {_WITHIN} AND kind != 'facts' AND {self._in_view}
                {_NEWEST_FIRST if limit else ""} LIMIT ?5""",
            (*span, limit or -1),
        )
        return [key for (key,) in rows]

    def within(self, span: TimeSpan, keys: Collection[int]) -> list[int]:
        bounds = "seconds >= min(?1, ?3) AND seconds < max(?2, ?4)"
        counting = f"SELECT count(*) FROM (SELECT 1 FROM chunks WHERE {bounds} LIMIT ?5)"
        if self._sql(counting, (*span, len(keys))).fetchone()[0] < len(keys):
            return [key for key in self.dated(span) if key in keys]
        rows = self._sql(
            f"""SELECT chunks.key FROM json_each(?5) CROSS JOIN chunks ON chunks.key = value
                WHERE {_WITHIN} AND kind != 'facts'""",
            (*span, _listed(sorted(keys))),
        )
        return [key for (key,) in rows]

    def newest(self, keys: Collection[int], limit: int) -> list[int]:
        ordered = f"SELECT key FROM chunks WHERE key IN {_LISTED} {_NEWEST_FIRST} LIMIT ?"
        return [key for (key,) in self._sql(ordered, (_listed(keys), limit))]

    def chunks(self, keys: Collection[int]) -> list[Chunk]:
        return self._chunks(f"key IN {_LISTED}", keys)

    def chunks_of(self, ids: Collection[str]) -> list[Chunk]:
        return self._chunks(f"id IN {_LISTED}", ids)

    def episodes_from(self, log_names: Collection[str]) -> list[Chunk]:
        return self._chunks(f"source IN {_LISTED} AND number = 0", log_names)

    def superseding(self, ids: Collection[str]) -> list[Chunk]:
        return self._successors(set(map(short_name, ids)))

    def superseded(self, ids: Collection[str]) -> set[str]:
        """Those of `ids` that a memory in view replaces."""
        namesakes = by_short_name(ids)
        return {
            id
            for successor in self._successors(namesakes)
            for name in successor.header.supersedes
            for id in namesakes.get(short_name(name), ())
            if id != successor.header.id and stands_for(name, id)
        }

    def feedback(self, limit: int) -> list[Chunk]:
        """The first chunk of each of the newest memories of that type."""
        return self._latest("type = 'feedback'", (), limit)

    def clue_sizes(self, limit: int | None = None) -> dict[str, int]:
        """With a limit, only the clues that are among the largest of some scope in view."""
        scopes = _listed(self._scopes)
        sizes = f"SELECT name, sum(members) FROM clues WHERE scope IN {_LISTED}"
        if limit is None:
            return dict(self._sql(f"{sizes} GROUP BY name", (scopes,)))
        largest = "SELECT name FROM clues WHERE scope = ? ORDER BY members DESC, name LIMIT ?"
        names = {name for scope in self._scopes for (name,) in self._sql(largest, (scope, limit))}
        named = f"{sizes} AND name IN {_LISTED} GROUP BY name"
        return dict(self._sql(named, (scopes, _listed(names))))

    def clue_members(self, name: str, limit: int) -> list[Chunk]:
        return self._latest("instr(clues, ?)", (f"\n{name}\n",), limit)

    def dates(self, clue: str) -> list[Dated]:
        members = "AND id IN (SELECT id FROM chunks WHERE instr(clues, ?))" * bool(clue)
        rows = self._sql(
            f"""SELECT id, key, max(seconds), floating FROM chunks
                WHERE kind != 'facts' AND {self._in_view} {members} GROUP BY id""",
            [f"\n{clue}\n"] * bool(clue),
        ).fetchall()
        logs = {id: id.rpartition("/")[2] for id, *_ in rows if id.startswith("logs/")}
        hidden = self.hidden_logs(list(logs.values()))
        return [
            Dated(id, key, Moment(seconds, bool(floating)))
            for id, key, seconds, floating in rows
            if logs.get(id) not in hidden
        ]

    def clues_beside(self, name: str) -> Counter[str]:
        """How many members of this clue each clue has."""
        rows = self._sql(
            f"SELECT clues FROM chunks WHERE instr(clues, ?) AND {self._in_view}", (f"\n{name}\n",)
        )
        return Counter(other for (clues,) in rows for other in clues[1:-1].split("\n"))

    def usage(self, ids: Collection[str]) -> dict[str, Usage]:
        rows = self._sql(f"SELECT id, uses, last FROM usage WHERE id IN {_LISTED}", (_listed(ids),))
        return {id: Usage(uses, last) for id, uses, last in rows}

    def vector_state(self) -> VectorState:
        from memclaw.index.vectors import vector_state

        return vector_state(self._connection, self._scopes)

    def nearest(
        self, vector: Sequence[float], window: TimeSpan | None, limit: int
    ) -> list[Neighbour]:
        from memclaw.index.nearest import VectorSearch

        search = VectorSearch(self._connection, vector, limit, window, _WITHIN)
        # The fewer chunks a window has, the more must be asked of a graph to find enough in it.
        few = int((2 * limit * self._totals.chunks) ** 0.5)
        if window and len(keys := self.dated(window, few + 1)) <= few:
            best = search.among(keys)
        else:
            best = search.in_scopes(self._scopes, self._scanner.root / "index")
        chunks = {key: self.chunks([key]) for key in {key for _, key, _ in best}}
        return [Neighbour(chunk, at, cosine) for cosine, key, at in best for chunk in chunks[key]]

    def text(self, id: str) -> str | None:
        encoding, harmless = self._sql(
            "SELECT max(encoding), max(harmless) FROM files "
            "WHERE folder IN ('', ?) AND id = ? AND signature = ?",
            (id.rpartition("/")[0], id, self._scanner.signature(id)),
        ).fetchone()
        try:
            return self._scanner.read(id, encoding, harmless)
        except FileError:
            return None

    def with_hidden_text(self, folder: str) -> list[str]:
        """The files of this folder that hold a private span or a secret, in any scope."""
        rows = self._sql("SELECT id FROM files WHERE folder = ? AND harmless IS NULL", (folder,))
        return [id for (id,) in rows]

    def ids_holding(self, terms: Sequence[str]) -> list[str]:
        """The files that have one of these terms, in their text or in what they are called."""
        return self.ids_of([key for _, _, own in self.postings(terms) for key in own])

    def ids_of(self, keys: Collection[int], kind: str | None = None) -> list[str]:
        select = f"SELECT DISTINCT id FROM chunks WHERE key IN {_LISTED}"
        rows = self._sql(f"{select} AND kind = coalesce(?, kind)", (_listed(keys), kind))
        return [id for (id,) in rows]

    def hidden_logs(self, names: Collection[str]) -> set[str]:
        """A log and its episode are one memory, so a hidden episode hides its log."""
        behind = f"SELECT source FROM chunks WHERE source IN {_LISTED} AND NOT {self._in_view}"
        return {name for (name,) in self._sql(behind, (_listed(names),))}

    def ids_called(self, names: Collection[str]) -> list[str]:
        """Those whose `lookup_name` is one of these."""
        named = f"SELECT id FROM chunks WHERE name IN {_LISTED} AND {self._in_view} ORDER BY id"
        return [id for (id,) in self._sql(named, (_listed(names),))]

    def ids_around(self, name: str, limit: int) -> list[str]:
        """So many on either side of this `lookup_name`, in the order of the alphabet."""
        sides = ("name < ? ORDER BY name DESC", "name >= ? ORDER BY name")
        select = f"SELECT id FROM chunks WHERE {self._in_view} AND"
        rows = (self._sql(f"{select} {side} LIMIT ?", (name, limit)) for side in sides)
        return sorted(id for side in rows for (id,) in side)

    def ids(self, kind: str | None = None) -> list[str]:
        folder = "AND id > 'semantic/' AND id < 'semantic0'" if kind == "facts" else ""
        rows = self._sql(
            f"SELECT DISTINCT id FROM chunks WHERE kind = coalesce(?, kind) AND {self._in_view} "
            f"{folder} ORDER BY id",
            (kind,),
        )
        return [id for (id,) in rows]

    def ids_like(self, globs: Sequence[str]) -> list[str]:
        fits = " OR ".join("id GLOB ?" for _ in globs)
        select = f"SELECT DISTINCT id FROM chunks WHERE ({fits}) AND {self._in_view} ORDER BY id"
        return [id for (id,) in self._sql(select, globs)]

    def file_counts(self) -> dict[str, int]:
        """Memories, logs and the facts that still hold."""
        memories, logs, unprocessed = self._sql(
            f"""SELECT total(kind = 'memory'), total(kind = 'log'),
                       total(kind = 'log' AND id NOT GLOB 'logs/processed/*')
                FROM chunks WHERE number = 0 AND {self._in_view}"""
        ).fetchone()
        (facts,) = self._sql(
            f"""SELECT count(*) FROM chunks JOIN payloads USING (key),
                    json_each(payload, '$[{Chunk._fields.index("facts")}]')
                WHERE kind = 'facts' AND {self._in_view}
                AND coalesce(json_extract(value, '$[{Fact._fields.index("until")}]'), '') = ''"""
        ).fetchone()
        counts = {"memories": memories, "logs": logs, "unprocessed_logs": unprocessed}
        return {name: int(count) for name, count in counts.items()} | {"facts": facts}

    def latest_logs(self, before: float, limit: int, is_global: bool) -> list[tuple[str, str]]:
        """The id and the summary of the logs begun last, in the global scope or in the others."""
        named = self._sql("SELECT id FROM scopes WHERE (name = ?) = ?", (GLOBAL, is_global))
        scopes = {scope for (scope,) in named}.intersection(self._scopes)
        # Scope by scope, or SQLite would sort all their logs.
        of_scope = f"""
            SELECT seconds, id, json_extract(payload, '$[0][{Header._fields.index("summary")}]')
            FROM (SELECT key, id, seconds FROM chunks WHERE kind = 'log' AND number = 0
                  AND scope = ? AND seconds < ? ORDER BY seconds DESC, id DESC LIMIT ?)
            JOIN payloads USING (key)"""
        rows = (row for scope in scopes for row in self._sql(of_scope, (scope, before, limit)))
        return [(id, summary) for _, id, summary in sorted(rows, reverse=True)[:limit]]

    def listed(
        self,
        span: TimeSpan | None,
        type: str | None,
        among: Collection[int] | None,
        *,
        with_tags: bool,
    ) -> Iterator[tuple[int, str, list[str]]]:
        """The key, the id and if wanted the tags and clues of each chunk, newest first, read as
        far as they are taken. They are of memories, and of logs that are not consolidated yet."""
        paths = ", ".join(f"'$[0][{Header._fields.index(name)}]'" for name in ("tags", "clues"))
        tags = f"SELECT json_extract(payload, {paths}) FROM payloads WHERE key = ?"
        rows = self._sql(
            f"""SELECT key, id FROM chunks WHERE {_WITHIN} AND {self._in_view}
                AND {"?5 IS NULL" if among is None else "key IN (SELECT value FROM json_each(?5))"}
                AND CASE kind WHEN 'log' THEN ?6 IS NULL AND id NOT GLOB 'logs/processed/*'
                    ELSE EXISTS (SELECT 1 FROM chunks first WHERE first.id = chunks.id
                                 AND first.type = coalesce(?6, first.type)) END
                {_NEWEST_FIRST}""",
            (
                *(span or TimeSpan.between(None, None, None)),
                None if among is None else _listed(among),
                type,
            ),
        )
        with closing(rows):
            for key, id in rows:
                own = json.loads(self._sql(tags, (key,)).fetchone()[0]) if with_tags else ()
                yield key, id, [name for names in own for name in names or ()]

    def headers(self, ids: Collection[str]) -> list[Header]:
        return [chunk.header for chunk in self._chunks(f"id IN {_LISTED} AND number = 0", ids)]

    def _successors(self, short_names: Collection[str]) -> list[Chunk]:
        successors = f"SELECT key FROM supersessions WHERE name IN {_LISTED}"
        return self._chunks(f"key IN ({successors}) AND number = 0", short_names)

    def _latest(self, condition: str, arguments: Sequence[Any], limit: int) -> list[Chunk]:
        rows = self._sql(
            f"SELECT key FROM chunks WHERE {condition} AND {self._in_view} {_NEWEST_FIRST} LIMIT ?",
            (*arguments, limit),
        )
        chunks = self.chunks([key for (key,) in rows])
        return sorted(chunks, key=lambda chunk: -chunk.header.moment.seconds)

    def _vocabulary(self, condition: str, *arguments: Any) -> dict[str, int]:
        select = f"SELECT term, sum(passages) FROM vocabulary WHERE {condition}"
        return dict(self._sql(f"{select} AND {self._in_view} GROUP BY term", arguments))

    def _chunks(self, condition: str, values: Collection[Any]) -> list[Chunk]:
        if not values:
            return []
        rows = self._sql(
            f"SELECT payload FROM chunks JOIN payloads USING (key) "
            f"WHERE {condition} AND {self._in_view}",
            (_listed(values),),
        )
        try:
            chunks = [Chunk.from_json(payload) for (payload,) in rows]
        except (ValueError, TypeError, LookupError) as error:
            raise sqlite3.DatabaseError("a stored chunk is unreadable") from error
        if logs := {chunk.header.name for chunk in chunks if chunk.header.is_log}:
            hidden = self.hidden_logs(logs)
            chunks = [c for c in chunks if not (c.header.is_log and c.header.name in hidden)]
        return sorted(chunks, key=lambda chunk: (chunk.header.id, chunk.number))


def _listed(values: Iterable[Any]) -> str:
    return json.dumps(list(values))
