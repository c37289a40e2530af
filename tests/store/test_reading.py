"""However a note was saved, it gives the result of the clean file."""

import codecs
import os

import pytest

BODY = "Zoë moved the café’s rollout to the “harbour” site.\n\nThe crew is informed."
FIELDS = {
    "timestamp": "timestamp: 2026-11-23T00:00:00Z",
    "tags": "tags: [launch, harbour]",
    "summary": "summary: Rollout plan",
}


def note(**lines):
    return "---\n" + "\n".join((FIELDS | lines).values()) + f"\n---\n{BODY}\n"


CLEAN = note()
SAVED = {
    "BOM": codecs.BOM_UTF8 + CLEAN.encode(),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16 from Notepad": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "UTF-16 unmarked": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "two BOMs": 2 * codecs.BOM_UTF8 + CLEAN.encode(),
    "no last line end": CLEAN.rstrip(),
    "blank first line": "\n" + CLEAN,
    "trailing spaces": CLEAN.replace("\n", "  \n"),
    "title": note(summary="title: Rollout plan"),
    "folded summary": note(summary="summary: >\n  Rollout\n  plan"),
    "date": note(timestamp="date: 2026-11-23"),
    "created": note(timestamp="created: '2026-11-23 00:00'"),
    "key case": note(timestamp="Date: 2026-11-23", summary="TITLE: Rollout plan"),
    "tags in lines": note(tags="tags:\n  - launch\n  - harbour"),
    "tags with commas": note(tags="Tags: launch, harbour"),
    "tags with spaces": note(tags="tags: launch harbour"),
    "tags with a comment": note(tags="tags: [launch, harbour] # from the #ops list"),
    "hashtags": note(tags="tags: #launch #harbour"),
    "hashtags quoted": note(tags='tags: ["#launch", "#harbour"]'),
    "hashtags in brackets": note(tags="tags: [#launch, #harbour]"),
    "hashtags in lines": note(tags="tags:\n  - #launch\n  - #harbour"),
    "hashtag after a tag": note(tags="Tags: launch, #harbour"),
    "written date": note(timestamp="date: November 23, 2026"),
    "dotted date": note(timestamp="date: 23.11.2026"),
    "US date": note(timestamp="date: 11/23/2026"),
    "offset": note(timestamp="timestamp: 2026-11-23T09:00:00+09:00"),
}


def outcome(store):
    answer = store.retrieve("zoe cafe rollout launch")
    (result,) = answer["results"]
    kept = {key: result[key] for key in ("timestamp", "summary", "tags", "score")}
    return kept, result["quote"]["text"], answer["warnings"]


@pytest.mark.parametrize("way", SAVED)
def test_same_result_as_the_clean_file(store, way):
    store.write("episodes/a.md", CLEAN)
    expected = outcome(store)
    store.write("episodes/a.md", SAVED[way])
    assert outcome(store) == expected


@pytest.mark.parametrize("name", ["2026-11-23.md", "2026-11-23_заметка.md", "会議 2026-11-23.MD"])
def test_date_only_in_the_file_name(store, name):
    store.write(f"episodes/{name}", "The ferry leaves at noon")
    (result,) = store.retrieve("ferry")["results"]
    assert (result["id"], result["timestamp"]) == (f"episodes/{name}", "2026-11-23T00:00:00Z")
    assert result["quote"]["lines"] == [1, 1]


def test_a_plain_file_has_its_heading_hashtags_and_modification_time(store):
    path = store.write("episodes/a.md", "# Ferry times\n\nNoon daily #travel `#code`\n")
    os.utime(path, (1_780_272_000, 1_780_272_000))
    (result,) = store.retrieve("ferry")["results"]
    assert (result["summary"], result["tags"]) == ("Ferry times", ["travel"])
    assert result["timestamp"] == "2026-06-01T00:00:00Z"


def test_an_ambiguous_date_is_warned_of(store):
    store.write("episodes/a.md", note(timestamp="date: 03/04/2026"))
    (warning,) = store.retrieve("rollout")["warnings"]
    assert warning.startswith("episodes/a.md:2: the date is ambiguous")


def test_broken_frontmatter_is_named_and_stays_searchable(store):
    good = [store.note(f"good{n}", f"Orchard row {n}") for n in range(10)]
    broken = {
        "starred": ("---\ntags: [a]\ntitle: *Plan*\n---\nquince\n", "quince", 3),
        "colons": ("---\ntopic: a: b\n---\nmedlar\n", "medlar", 2),
        "unclosed": ("---\ntitle: Open\n\ndamson\n", "damson", 1),
    }
    for name, (text, _, _) in broken.items():
        store.write(f"episodes/{name}.md", text)
    assert sorted(store.ids("orchard", limit=20)) == good
    for name, (_, word, line) in broken.items():
        answer = store.retrieve(word)
        assert [result["id"] for result in answer["results"]] == [f"episodes/{name}.md"]
        assert any(w.startswith(f"episodes/{name}.md:{line}:") for w in answer["warnings"])


def test_reading_changes_no_file(store):
    store.write("episodes/bad.md", "---\ntitle: [open\ntags: [fruit]\n---\nquince\n")
    store.write("episodes/a.md", "\ufeff---\r\n# mine\r\nown: 1\r\ntags: [fruit]\r\n---\r\nfig\r\n")
    before, memory = store.files(), store.open()
    assert [memory.index()["indexed"] for _ in range(2)] == [2, 0]
    assert [result["tags"] for result in store.retrieve("fruit")["results"]] == [["fruit"]] * 2
    assert store.files() == before


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
SKIPPED = {
    "20 MB": lambda: b"quince " * 3_000_000,
    "alias bomb": lambda: f"---\n{BOMB}---\nquince",
    "levels deep": lambda: "---\na: " + "[" * 60 + "]" * 60 + "\n---\nquince",
    "binary": lambda: bytes(range(256)) * 20 + b" quince",
}


@pytest.mark.parametrize("cause", SKIPPED)
def test_files_over_a_limit_are_skipped_with_a_warning(store, cause):
    good = store.note("good", "quince")
    store.write("episodes/odd.md", SKIPPED[cause]())
    answer = store.retrieve("quince")
    assert [result["id"] for result in answer["results"]] == [good]
    (warning,) = answer["warnings"]
    assert warning.startswith("episodes/odd.md") and cause in warning
    assert store.open().status()["problems"][0]["path"] == "episodes/odd.md"
    assert store.open().why_not("quince", "odd").status == "not-indexed"


def test_a_bomb_behind_a_syntax_error_is_harmless(store):
    store.write("episodes/odd.md", f"---\ntopic: a: b\n{BOMB}---\nquince")
    assert store.ids("quince") == ["episodes/odd.md"]


def test_a_link_that_loops_is_not_followed(store):
    id = store.note("a", "quince")
    (store.path / "episodes/loop").symlink_to(store.path / "episodes")
    assert store.ids("quince") == [id]


FACT_FILES = {
    "fields": "- Orla:\n  email: orla@example.com\n",
    "bullets": "* **Orla**:\n\t* email: orla@example.com\n",
    "page": "---\nentity: Orla\n---\n- email: orla@example.com\n",
    "Windows": "# People\r\n\r\n- Orla:\r\n  email: orla@example.com\r\n".encode("utf-16"),
    "no colon after the name": "- Orla\n  - email: orla@example.com\n",
    "table": "| Name | email |\n|---|:--|\n| Orla | orla@example.com |\n",
}


@pytest.mark.parametrize("way", FACT_FILES)
def test_facts_however_written(store, way):
    store.write("semantic/people.md", FACT_FILES[way])
    answer = store.retrieve("What is Orla's email?")
    facts = [(fact["entity"], fact["field"], fact["value"]) for fact in answer["facts"]]
    assert (answer["verdict"], facts) == ("found", [("Orla", "email", "orla@example.com")])


def test_pending_facts_are_counted_and_not_searched(store):
    store.write("semantic/_pending.md", "- Orla: orla@example.com\n")
    assert store.retrieve("Orla")["verdict"] == "none"
    assert store.open().status()["counts"]["pending_facts"] == 1
