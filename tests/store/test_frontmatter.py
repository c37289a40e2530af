"""Frontmatter in YAML, TOML and JSON is read alike, and edited without harm."""

import random

import frontmatter
import pytest

from memclaw.core.errors import FileError
from memclaw.store.frontmatter import compose, read_frontmatter, with_field, with_items
from memclaw.store.yaml_text import comments_in, load_yaml, with_value

HEADS = {
    "YAML": "---\ntitle: 1.10 # mine\ndate: 2026-11-23\nscope: client:acme\ntags:\n- no\n---\n",
    "TOML": '+++\ntitle = 1.10 # mine\ndate = 2026-11-23\nscope = "client:acme"\n'
    'tags = ["no"]\n[extra]\nown = true\n+++\n',
    "JSON": '{\n  "title": 1.10,\n  "date": "2026-11-23",\n  "scope": "client:acme",\n'
    '  "tags": ["no"]\n}\n',
}


@pytest.mark.parametrize("format", HEADS)
def test_each_format_reads_alike(store, format):
    store.write("episodes/a.md", HEADS[format] + "\nThe kiln is hot.\n")
    assert store.ids("kiln") == []
    (result,) = store.open(client="acme").retrieve("kiln").to_dict()["results"]
    assert (result["summary"], result["tags"]) == ("1.10", ["no"])
    assert (result["timestamp"][:10], result["quote"]["text"]) == ("2026-11-23", "The kiln is hot.")


@pytest.mark.parametrize("format", HEADS)
@pytest.mark.parametrize("damage", [("1.10", '"open'), ("\n---\n", "\n"), ("\n+++\n", "\n")])
def test_a_scope_holds_in_broken_frontmatter(store, format, damage):
    store.write("episodes/a.md", HEADS[format].replace(*damage) + "The kiln is hot.\n")
    assert store.ids("kiln") == []
    assert len(store.open(client="acme").retrieve("kiln").results) == 1


@pytest.mark.parametrize("format", HEADS)
def test_each_format_is_edited_in_place(format):
    text = HEADS[format] + "Body\n"
    edited = with_items(with_field(text, "stale", True), ["tags"], ["no"], ["clay"])
    fields = read_frontmatter(text, "").fields | {"stale": "true", "tags": ["no", "clay"]}
    assert read_frontmatter(edited, "").fields == fields
    undone = with_field(with_field(text, "stale", True), "stale", None)
    assert undone.replace("\n\n[extra]", "\n[extra]") == text


@pytest.mark.parametrize("text", ['{\n  "glaze": "celadon"\n}\n', "{\n  celadon();\n}\nCode.\n"])
def test_a_note_that_only_begins_with_a_brace_is_text(store, text):
    store.write("episodes/a.md", text)
    answer = store.retrieve("celadon")
    assert (len(answer["results"]), answer["warnings"]) == (1, [])


@pytest.mark.parametrize("format", HEADS)
@pytest.mark.parametrize("damage", [("1.10", '"open'), ("\n---\n", "\n"), ("\n+++\n", "\n")])
def test_an_edit_of_broken_frontmatter_keeps_its_scope(format, damage):
    edited = with_field(HEADS[format].replace(*damage) + "Body\n", "stale", True)
    fields = read_frontmatter(edited, "").fields
    assert (fields["scope"], fields["stale"]) == ("client:acme", "true")


@pytest.mark.parametrize("text", ["---\nProse between rules\n---\nMore\n", '{\n  "a": "b"\n}\n'])
def test_what_only_looks_like_frontmatter_is_not_edited(text):
    edited = with_field(text, "stale", True)
    fields, body_start, warning = read_frontmatter(edited, "")
    assert (fields["stale"], edited[body_start:], warning) == ("true", text, None)


def test_an_edit_that_would_change_more_is_refused():
    text = "---\ntitle: &t a\nother: *t\n---\n"
    with pytest.raises(FileError, match=r"a\.md: its frontmatter cannot be edited, because"):
        with_field(text, "title", "b", "a.md")


@pytest.mark.parametrize(
    ("before", "path", "value", "after"),
    [
        ("é: 😀\na:  x  # c\nb: 1\n", ["a"], "v", "é: 😀\na: v  # c\nb: 1\n"),
        ("a: | # c\n  # one\n\n  two\n\n# d\nb: 1\n", ["a"], "v", "a: v # c\n\n# d\nb: 1\n"),
        ("a:\n- x # c\n# d\nb: '#'\n", ["a"], None, "# c\n# d\nb: '#'\n"),
        ("# c\n", ["a", "b"], "v", "# c\na:\n  b: v\n"),
        ("a: # c\nz: 1\n", ["a", "b"], "v", "a: # c\n  b: v\nz: 1\n"),
        ("a:\n    x: 1\n# c\nz: 1\n", ["a", "b"], "v", "a:\n    x: 1\n    b: v\n# c\nz: 1\n"),
        ("a: {x: 1, b: 2} # c\n", ["a", "b"], "v", "a: {x: 1, b: v} # c\n"),
    ],
)
def test_the_editor_keeps_every_other_character(before, path, value, after):
    assert with_value(before, path, value) == after


VALUES = [
    " x",
    "",
    " 'a # b'",
    " [a,\n  b]",
    "\n- a\n- b",
    "\n  in: é",
    " >\n  a\n\n  b",
    " {a: b}",
]


def test_random_edits_change_one_value_and_keep_every_comment():
    rng = random.Random(2)
    for _ in range(500):
        entries = [
            f"k{n}:{rng.choice(VALUES)}\n" + rng.choice(["", "\n", f"# c{n}\n"]) for n in range(4)
        ]
        text, at = "".join(entries), rng.randrange(5)
        value = rng.choice([None, "new", ["a", "b"]])
        edited = with_value(text, [f"k{at}"], value)
        assert {f"k{at}": None} | load_yaml(edited) == load_yaml(text) | {f"k{at}": value}
        assert comments_in(edited) == comments_in(text)
        assert all(
            e.partition("\n#")[0].rstrip() in edited for e in entries[:at] + entries[at + 1 :]
        )


def test_the_library_reads_any_value_that_we_write():
    rng = random.Random(3)
    pieces = ["a", "Zoë", "no", "1.10", "~", " ", "\n---\n", "\x85", "😀", *"#:,[]{}\"'\\*&-\t"]
    for _ in range(1000):
        first, second = ("".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(2))
        fields = {"summary": first, "clues": [first, second], "metadata": {"own": second}}
        text = with_field(compose(fields, "Body"), "title", second)
        post = frontmatter.loads(text)
        assert (post.metadata, post.content) == (fields | {"title": second}, "Body"), text
        assert read_frontmatter(text, "").fields == post.metadata, text


def test_the_library_reads_the_files_of_a_used_store(store):
    memory = store.open()
    memory.remember("The kiln: hot # very", tags=["no", "a: b"])
    said = "Always fire the kiln at night. We decided to use celadon. Mira lives in Lisbon."
    memory.log([{"role": "user", "content": said}, {"role": "assistant", "content": "Noted."}])
    store.json("consolidate", "--all")
    headed = [path for path in store.path.rglob("*.md") if path.read_bytes().startswith(b"---")]
    assert len(headed) >= 3
    for path in headed:
        text = path.read_text("utf-8")
        ours, post = read_frontmatter(text, ""), frontmatter.loads(text)
        assert post.content == text[ours.body_start :].strip()
        assert len(post.metadata) == len(ours.fields)
        assert [post.get(key) for key in ("summary", "tags")] == [
            ours.fields.get(key) for key in ("summary", "tags")
        ]


@pytest.mark.parametrize("format", HEADS)
def test_each_format_can_be_updated(store, format):
    path = store.write("episodes/a.md", HEADS[format] + "Old.\n")
    store.open(client="acme").update("a", "New.", tags=["clay"])
    text = path.read_text("utf-8")
    expected = read_frontmatter(HEADS[format], "").fields | {"tags": ["clay"]}
    assert read_frontmatter(text, "").fields == expected
    assert text.startswith(HEADS[format][:20]) and text.endswith("\nNew.\n")
