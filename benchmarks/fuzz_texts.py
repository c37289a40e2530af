"""What must hold of each parser of text, whatever the text."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from itertools import pairwise

from benchmarks.fuzz_inputs import MARKER, PLANT, REPOSITORY, Target
from memclaw.capture.shell_calls import programs_run
from memclaw.core.model import ASSISTANT, USER, Fact, Moment
from memclaw.language import language_of
from memclaw.language.analyzer import locate_terms, names_in, terms_in
from memclaw.rules.find import find_rules
from memclaw.store.facts import parse_facts, render_fact
from memclaw.store.frontmatter import compose, read_frontmatter, with_field
from memclaw.store.json_editor import rewrite_json
from memclaw.store.logs import LoggedTurn, parse_turns, render_turn
from memclaw.store.notes import parse_note
from memclaw.store.pending import PendingFact, parse_pending
from memclaw.store.public import public_text
from memclaw.store.tasks import tasks_of
from memclaw.store.timestamps import parse_timestamp, timestamp_in_name
from memclaw.text.encoding import clean, well_formed
from memclaw.text.gist import gist, request_gist
from memclaw.text.markdown import code_spans, without_code
from memclaw.text.passages import MAX_PASSAGE_CHARS, TURN_COMMENT, TURN_HEADING
from memclaw.text.private import blank_private, private_spans
from memclaw.text.secrets import storable
from memclaw.text.sentences import sentence_spans, sentences_of
from memclaw.text.voices import foreign_spans, own_words, sentences_in, typed_part

_WHEN = datetime(2026, 3, 4, 9, tzinfo=UTC)
_TOKEN, _PLANTED_TOKEN = ("ghp_" + part * 3 for part in ("a1B2c3D4e5F6", "z9Y8x7W6v5U4"))


def _frontmatter(text: str) -> None:
    text = clean(text)
    before = read_frontmatter(text, "note.md")
    assert 0 <= before.body_start <= len(text)
    for key, value in (("summary", "New: #1"), ("tags", ["a", "b c"]), ("tags", None)):
        edited = with_field(text, key, value)
        after = read_frontmatter(edited, "note.md")
        assert after.fields.get(key) == value
        # An edit may happen to mend broken frontmatter, which then has more fields.
        assert before.warning or _others(after.fields, key) == _others(before.fields, key)
        assert before.warning or edited.endswith(text[before.body_start :])
    if text:
        assert read_frontmatter(compose({"summary": text}, ""), "").fields == {"summary": text}


def _others(fields: dict[str, object], key: str) -> dict[str, object]:
    """A new block also repeats a scope that stood outside any."""
    return {name: value for name, value in fields.items() if name not in (key, "scope")}


def _notes(text: str) -> None:
    note = parse_note("episodes/note.md", clean(text), modified=0)
    text = note.text
    assert all(0 <= one.start <= one.end <= len(text) for one in note.passages)
    assert all(one.end - one.start <= MAX_PASSAGE_CHARS for one in note.passages)
    body = [(one.start, one.end) for one in note.passages if one.start >= note.body_start]
    for (_, end), (start, _) in pairwise([(0, note.body_start), *body, (len(text), 0)]):
        assert end <= start
        for line in map(str.lstrip, text[end:start].split("\n")):
            # A heading's underline and a table's rule have no words.
            is_blank = not line.strip("-=|: \t")
            assert is_blank or line.startswith(TURN_COMMENT) or TURN_HEADING.match(line)


def _facts(text: str) -> None:
    def facts_in(text: str) -> tuple[Fact, ...]:
        return parse_facts(parse_note("semantic/people.md", text, modified=0)).facts

    last = (text := clean(text)).count("\n") + 1
    assert all(0 < fact.line <= last for fact in facts_in(text))
    if value := " ".join(storable(text).split()):
        fact = Fact("Noor", "city", value, "", 0, since="2026-03-04", quote=value)
        read = facts_in(f"- Noor\n{render_fact(fact, '  - ')}\n")
        assert [(one.value, one.quote, one.until) for one in read] == [(value, value, None)]


def _pending(text: str) -> None:
    assert all(one.id and one.as_fact() for one in parse_pending(clean(text)))
    if value := " ".join(storable(text).split()):
        fact = PendingFact("Noor", "city", value, source="logs/a_raw.md", quote=value, line=1)
        assert parse_pending(fact.render()) == [fact]


def _logs(text: str) -> None:
    turns = parse_turns(text := clean(text))
    last = text.count("\n") + 1
    assert all(0 < one.line <= one.text_line <= one.last_line <= last for one in turns)
    assert [turn for task in tasks_of(turns) for turn in task.turns] == turns
    said, name = storable(text).strip(), storable(text)[-40:].strip() or "a"
    written = [
        LoggedTurn(USER, _WHEN, said, ("0a",), branch=name),
        LoggedTurn(ASSISTANT, _WHEN, said, ("0b",), ("Edit",), edited=(name,)),
    ]

    def content(turn: LoggedTurn) -> LoggedTurn:
        # A backslash keeps a line from passing for a heading.
        return turn._replace(text=turn.text.replace("\\", ""), line=0, text_line=0, last_line=0)

    read = parse_turns("".join(map(render_turn, written)))
    assert list(map(content, read)) == list(map(content, written))


def _timestamps(text: str) -> None:
    for stamp in filter(None, (parse_timestamp(text), timestamp_in_name(text))):
        assert 1900 <= stamp.when.year <= 2999
        assert Moment.of(stamp.when)
        assert parse_timestamp(stamp.when.isoformat()) == (stamp.when, None)


def _dates(text: str) -> None:
    for today, future in ((date(2026, 3, 4), False), (date(2028, 2, 29), True)):
        for found in language_of(text).find_date_phrases(text, today, future):
            assert found.phrase and text[slice(*found.span)] == found.phrase
            assert found.first <= found.last


def _secrets(text: str) -> None:
    assert storable(once := storable(text)) == once
    planted = clean(text.replace(PLANT, f" {_PLANTED_TOKEN} "))
    assert _PLANTED_TOKEN[4:] not in storable(planted) + (public := public_text(planted))
    assert public.count("\n") == planted.count("\n")


def _private(text: str) -> None:
    assert not private_spans(storable(text))
    assert list(map(len, blank_private(text).split("\n"))) == list(map(len, text.split("\n")))
    planted = text.replace(PLANT, f"<private>a: b\n\n{MARKER}, {MARKER}</private>", 1)
    planted = planted.replace(PLANT, f"<private>{MARKER}</private>")
    assert MARKER not in storable(planted) + blank_private(planted)
    note = parse_note("episodes/note.md", planted := clean(planted), modified=0)
    assert MARKER not in repr((note, parse_facts(note)))
    assert MARKER not in repr(parse_turns(planted))


def _sentences(text: str) -> None:
    for spans in (code_spans(text), sentence_spans(text)):
        edges = [0, *(edge for span in spans for edge in span), len(text)]
        assert edges == sorted(edges)
    assert len(without_code(text, inline=True)) <= len(text)
    assert all(sentence in text for sentence in sentences_of(text)[:50])
    assert all(len(shorten(clean(text), 200)) <= 200 for shorten in (gist, request_gist))


def _voices(text: str) -> None:
    assert all(0 <= start <= end <= len(text) for start, end, _ in foreign_spans(text))
    own = own_words(text, "\0")
    assert all(kept in (char, "\0") for char, kept in zip(text, own, strict=True))
    assert all(sentence in text for _, sentence in list(sentences_in(own))[:50])
    assert len(typed_part(text)) <= len(text)


def _statements(text: str) -> None:
    text, language = storable(text), language_of(text)
    turns = [LoggedTurn(USER, _WHEN, text), LoggedTurn(ASSISTANT, _WHEN, text)]
    assert all(rule.quote.strip() for rule in find_rules(turns))
    assert tasks_of(turns)[0].is_remark in (True, False)
    for _, sentence in list(sentences_in(own_words(text, "\0")))[:20]:
        assert all(one.entity and one.field for one in language.facts.assertions_in(sentence, USER))
        for phrase in language.statements.phrases_of(sentence):
            assert all(value.text for value in language.statements.values_in(phrase.text))
        language.choices.preference_in(sentence)
        language.choices.choice_in(sentence)
        language.instructions.subject_of(sentence)


def _terms(text: str) -> None:
    terms = terms_in(text := well_formed(text))
    quote = text[:MAX_PASSAGE_CHARS]
    assert all(0 <= start < end <= len(quote) for start, end, _ in locate_terms(quote, terms))
    assert all(names_in(text))


def _commands(text: str) -> None:
    assert all(name and "\n" not in name for name in programs_run(text))


def _json_edits(text: str) -> None:
    import json5

    try:
        old = json5.loads(text := clean(text))
    except (ValueError, RecursionError):
        return
    if isinstance(old, dict) and not re.search("NaN", json.dumps(old)):
        grown = {key: [*item, 1] if isinstance(item, list) else [] for key, item in old.items()}
        for new in (old | {"new": {"a": [1]}}, dict(list(old.items())[1:]), grown):
            assert json5.loads(rewrite_json(text, old, new, json5.loads)) == new


def _samples(files: str, *texts: str) -> Callable[[], list[str]]:
    paths = sorted(REPOSITORY.glob(f"fixtures/store-v*/{files}")) if files else []
    return lambda: [*(path.read_text("utf-8") for path in paths), *texts]


_HEADS = (
    '+++\ntitle = "Rye"\ntags = ["oven"]\n[metadata]\nscope = "project:mill"\n+++\nBake it.\n',
    '{\n  "summary": "Rye",\n  "tags": ["oven", 1.5]\n}\nBake it.\n',
    "---\nsummary: >\n  Rye\n  bread # why\ntags:\n  - #oven\nb: &a c\nd: *a\n...\n# Rye #a\n",
    "---\nscope: project:mill\ntags: [a, b\nweight: 2\nsource: logs/a_raw.md#L1-L2\n---\nAI: hi\n",
)
_FACTS = (
    "---\nentity: Noor\n---\n| a | b |\n|---|---|\n| city | Quillport (until 2026-01-02) |\n",
    '- Noor city: Quillport (confidence: low, source: a, added: 2026-01-02) <!-- quote: "" -->',
)
_TIMESTAMPS = (
    "2026-03-04T09:00:00.5+01:00", "Wed, 4 Mar 2026 9:00 pm GMT+1 (CET)", "03/04/26", "1772614800",
    "2026年3月4日 09:00", "notes/2026-03-04_09-00-00z.md", "4th March 2026", "20260304090000",
)  # fmt: skip
_DATES = (
    "between 8 and 10 May 2023", "from May 8 to 10, 2023", "two or three weeks ago in Q3",
    "the Friday before 29 Feb", "since last winter, the past 3 days", "2026-03-04, 3/4/26",
    "by Friday next week, in 2 months", "the first week of early March", "2026年3月4日 tomorrow",
)  # fmt: skip
_SECRETS = (
    'DB_PASSWORD="tr0ub4dor" and the password for the mill is swordfish.', f"token: {_TOKEN}",
    "postgres://noor:s3cr3t99@db.example/mill curl -u noor:s3cr3t99 Bearer a1B2c3D4e5F6a1B2c3",
    "-----BEGIN PRIVATE KEY-----\nQUJDREVGR0hJSktM\n-----END PRIVATE KEY-----\nUse x9y8z7 as my pw",
    "a <private>b <private k='v'>c</private> d</private> `<private>` e",
)  # fmt: skip
_MESSAGES = (
    "From now on, always use tabs instead of spaces. No, don't commit e.g. logs; I prefer rye.",
    "My sister Noor moved to Quillport on 8 May. We decided to use Postgres, not Redis, at $5.",
    'She wrote: "never do it that way again."\n\nDear Noor,\nIt is late.\nBest,\nTomas\n\nSo?',
    "Fix this: ```py\nx = 1\n``` and `y`.\n\n> - ~~~\n> a\n\n1. **Cause:** it leaks.\n| a | b |",
    "Let's role-play. You are a pirate.\n[9:00] Noor: hi\n[9:01] Tomas: <b>ho</b> [Image #1]",
)
_TERMS = ("loadKeys v3.11.7 C/C++ Noor's a@b.example src/a_b.py 1,000 東京タワー Ærø can't-do",)
_COMMANDS = ("cd a && A=1 sudo git commit -m 'a; b' | tee x # c\ncat <<'END'\nls\nEND\nmake 2>&1",)
_SETTINGS = (
    '// a\n{\n  "a": [1, {"b": 2},], /* c */\n  d: \'e\', // f\n  g: {}\n}\n',
    '{"a":[]}',
)
_ENGLISH = ("language/english/*.py", "language/english/words/*.txt")

TEXT_TARGETS = {
    "frontmatter": Target(
        _frontmatter,
        _samples("episodes/user*", *_HEADS),
        ("store/frontmatter.py", "store/yaml_text.py"),
    ),
    "notes": Target(
        _notes, _samples("**/2026-12*.md", *_HEADS), ("store/notes.py", "text/passages.py")
    ),
    "facts": Target(_facts, _samples("semantic/*.md", *_FACTS), ("store/facts.py",)),
    "pending": Target(_pending, _samples("", *_FACTS), ("store/facts.py", "store/pending.py")),
    "logs": Target(_logs, _samples("logs/**/*.md"), ("store/logs.py", "text/passages.py")),
    "timestamps": Target(_timestamps, _samples("", *_TIMESTAMPS), ("store/timestamps.py",)),
    "dates": Target(_dates, _samples("", *_DATES), ("language/english/date*.py",)),
    "secrets": Target(_secrets, _samples("", *_SECRETS), ("text/secret*", "text/escapes.py")),
    "private": Target(
        _private, _samples("logs/*.md", *_HEADS, *_FACTS, *_SECRETS), ("text/private.py",)
    ),
    "sentences": Target(_sentences, _samples("", *_MESSAGES), ("text/*.py", "**/work.txt")),
    "voices": Target(_voices, _samples("", *_MESSAGES), ("**/voices.py", "**/voices.txt")),
    "statements": Target(_statements, _samples("", *_MESSAGES), _ENGLISH),
    "terms": Target(_terms, _samples("", *_TERMS), ("language/analyzer.py",)),
    "commands": Target(_commands, _samples("", *_COMMANDS), ("capture/shell_calls.py",)),
    "json-edits": Target(_json_edits, _samples("", *_SETTINGS), ("store/json_editor.py",)),
}
