"""Scores a user's own questions against their store."""

from __future__ import annotations

import csv
import io
import json
from datetime import datetime
from itertools import product, zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any

from memclaw.core.errors import FileError, NotFoundError
from memclaw.core.scopes import View
from memclaw.library.library import Library
from memclaw.search.results import FOUND
from memclaw.store.config import load_yaml_file
from memclaw.store.frontmatter import plain_key
from memclaw.store.notes import as_items
from memclaw.text.encoding import read_text

DEPTHS = (1, 5, 10)

_QUESTION_KEYS = ("question", "query")
_ANSWER_KEYS = ("expected", "evidence", "ids", "id")
_MAX_LINES_ABOVE_HEADER = 100
_FORMAT = 'Write one to a line, as {"question": "…", "expected": ["episodes/NAME.md"]}.'


def evaluate(library: Library, view: View, file: Path, now: datetime | None) -> dict[str, Any]:
    rows: list[dict[str, Any]] = []
    warnings: dict[str, None] = {}
    for question, names in _read_questions(file):
        expected = []
        for name in names:
            try:
                expected.append(library.resolve(name, view))
            except NotFoundError as error:
                expected.append(name)
                warnings[f"{file}: {error}"] = None
        retrieval = library.retrieve(library.request(question, limit=DEPTHS[-1], now=now), view)
        warnings |= dict.fromkeys(retrieval.warnings)
        ids = [result.id for result in retrieval.results]
        ranks = {id: ids.index(id) + 1 if id in ids else None for id in expected}
        rows.append({"question": question, "verdict": retrieval.verdict, "ranks": ranks})
    answerable = [row for row in rows if row["ranks"]]
    unanswerable = [row for row in rows if not row["ranks"]]

    def share_within(row: dict[str, Any], depth: int) -> float:
        return fmean(rank is not None and rank <= depth for rank in row["ranks"].values())

    def mean(values: list[float]) -> float | None:
        return fmean(values) if values else None

    return {
        "questions": len(rows),
        "recall": {str(k): mean([share_within(row, k) for row in answerable]) for k in DEPTHS},
        "found": mean([row["verdict"] == FOUND for row in answerable]),
        "quiet": mean([row["verdict"] != FOUND for row in unanswerable]),
        "rows": rows,
        "warnings": list(warnings),
    }


def _read_questions(file: Path) -> list[tuple[str, tuple[str, ...]]]:
    """Each with its expected ids: none when the right verdict is anything but found."""
    questions = []
    for number, entry in enumerate(_read_entries(file), 1):
        fields = {plain_key(str(k)): v for k, v in entry.items()} if isinstance(entry, dict) else {}
        text = next((fields[key] for key in _QUESTION_KEYS if fields.get(key)), None)
        answer_key = next((key for key in _ANSWER_KEYS if key in fields), None)
        expected = fields.get(answer_key or "") or []
        names = expected if isinstance(expected, list) else [expected]
        if not answer_key or not all(isinstance(part, str) for part in (text, *names)):
            problem = f"entry {number} lacks a question or its expected ids"
            raise FileError(file, problem, fix=_FORMAT)
        questions.append((str(text), as_items(expected)))
    if not questions:
        raise FileError(file, "holds no questions", fix=_FORMAT)
    return questions


def _read_entries(file: Path) -> list[Any]:
    text, suffix = read_text(file).text.strip(), file.suffix.lower()
    if suffix in (".csv", ".tsv"):
        return _table_entries(text, file) if text else []
    if suffix not in (".yaml", ".yml", ".json") and text.startswith("{"):
        lines = enumerate(text.split("\n"), 1)
        return [_json(line, file, number) for number, line in lines if line.strip()]
    document = _json(text, file, 1) if suffix == ".json" else load_yaml_file(text, file)
    if isinstance(document, dict):
        document = document.get("questions", [document])
    return document if isinstance(document, list) else []


def _table_entries(text: str, file: Path) -> list[dict[str, str]]:
    """What stands above the header, such as a title or Excel's `sep=,`, is passed over."""
    lines = io.StringIO(text).readlines()
    line = start = 0
    try:
        start, delimiter = _find_header(lines, file)
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        header, entries = [cell.strip() for cell in next(reader)], []
        for row in reader:
            cells, line = [cell.strip() for cell in row], reader.line_num
            if cells == header or not any(cell.strip("`-") for cell in cells):
                continue
            entry = dict(zip_longest(header, cells[: len(header)], fillvalue=""))
            if any(cells[len(header) :]):
                problem = "this row has more cells than the header"
                fix = f"Put quotes around a cell that holds {delimiter!r}."
                raise FileError(file, problem, fix=fix, line=start + line)
            if not any(cell for key, cell in entry.items() if plain_key(key) in _QUESTION_KEYS):
                problem, fix = "this row has no question", "Add one, or remove the row."
                raise FileError(file, problem, fix=fix, line=start + line)
            entries.append(entry)
    except csv.Error as error:
        problem = f"not valid CSV ({error})"
        raise FileError(file, problem, fix="Check its quotes.", line=start + line + 1) from error
    return entries


def _find_header(lines: list[str], file: Path) -> tuple[int, str]:
    """Its place and its delimiter."""
    for (at, line), delimiter in product(enumerate(lines[:_MAX_LINES_ABOVE_HEADER]), ",;\t|"):
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        keys = {plain_key(cell.strip()) for cell in cells}
        if keys.intersection(_QUESTION_KEYS) and keys.intersection(_ANSWER_KEYS):
            return at, delimiter
    fix = "Begin it with the line `question,expected`."
    raise FileError(file, "has no header that names the questions and the expected ids", fix=fix)


def _json(text: str, file: Path, first_line: int) -> Any:
    try:
        return json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        problem = f"not valid JSON ({getattr(error, 'msg', 'nested too deeply')})"
        raise FileError(file, problem, fix=_FORMAT, line=line) from error
