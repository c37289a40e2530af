"""The searches that memclaw is measured against."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Callable, Iterable
from pathlib import Path

from memclaw.language.english.wordlists import word_list

Searcher = Callable[[str], list[str]]


def load_fts5(files: Iterable[Path], database: Path | str = ":memory:") -> sqlite3.Connection:
    connection = sqlite3.connect(database)
    connection.execute("CREATE VIRTUAL TABLE notes USING fts5(id UNINDEXED, text, tokenize=porter)")
    rows = ((f"episodes/{file.name}", file.read_text(encoding="utf-8")) for file in files)
    with connection:
        connection.executemany("INSERT INTO notes VALUES (?, ?)", rows)
    return connection


def fts5_searcher(connection: sqlite3.Connection, *, drop_stop_words: bool) -> Searcher:
    dropped = word_list("stop") if drop_stop_words else frozenset()

    def search(question: str) -> list[str]:
        words = [word for word in re.findall(r"\w+", question.lower()) if word not in dropped]
        match = " OR ".join(f'"{word}"' for word in dict.fromkeys(words)) or '""'
        select = "SELECT id FROM notes WHERE notes MATCH ? ORDER BY rank LIMIT 50"
        return [id for (id,) in connection.execute(select, (match,))]

    return search


def bm25s_searcher(texts: dict[str, str]) -> Searcher:
    import bm25s
    import Stemmer

    def tokenize(batch: list[str]) -> object:
        stemmer = Stemmer.Stemmer("english")
        return bm25s.tokenize(batch, stopwords="en_plus", stemmer=stemmer, show_progress=False)

    ids, index = list(texts), bm25s.BM25()
    index.index(tokenize(list(texts.values())), show_progress=False)

    def search(question: str) -> list[str]:
        numbers, _ = index.retrieve(tokenize([question]), k=min(10, len(ids)), show_progress=False)
        return [ids[number] for number in numbers[0]]

    return search
