"""Files that are not UTF-8 are read by the store's setting, and edits keep their bytes."""

import random
import subprocess
import sys

import pytest

from memclaw import Memory
from memclaw.core.errors import FileError
from memclaw.core.settings import LEGACY_ENCODINGS
from memclaw.sync.texts import merge_file
from memclaw.text.encoding import SavedText, decode

# In Shift-JIS these hold bytes that Windows-1252 lacks, or reads as spaces and brackets.
JAPANESE = "あの窯は、千二百度です。ゾーン表"
NOTE = f"---\r\n# {JAPANESE}\ndate: 2026-01-02\r\ntags: [pots]\r\n---\r\nkiln {JAPANESE}\n"
SAVED = NOTE.encode("shift_jis")


def quote(memory):
    return memory.retrieve("kiln").results[0].quote.text


def test_changing_the_setting_reads_the_file_again(store):
    store.write("episodes/a.md", SAVED)
    assert JAPANESE not in quote(store.open())
    store.write("config.yaml", "legacyEncoding: Shift-JIS\n")
    answer = store.retrieve("千二百度")
    assert answer["results"][0]["quote"]["text"] == f"kiln {JAPANESE}"
    assert answer["warnings"] == []


def test_each_store_has_its_own_setting(tmp_path):
    texts = {"shift_jis": JAPANESE, "windows-1251": "Печь остыла к утру"}
    for encoding, text in texts.items():
        (tmp_path / encoding / "episodes").mkdir(parents=True)
        (tmp_path / encoding / "config.yaml").write_text(f"legacyEncoding: {encoding}\n")
        (tmp_path / encoding / "episodes/a.md").write_bytes(f"kiln {text}\n".encode(encoding))
    memories = {encoding: Memory(tmp_path / encoding) for encoding in texts}
    for encoding, memory in memories.items():
        memory.update("a", summary=texts[encoding])
        assert quote(memory) == f"kiln {texts[encoding]}"
        saved = (tmp_path / encoding / "episodes/a.md").read_bytes()
        assert saved.count(texts[encoding].encode(encoding)) == 2


@pytest.mark.parametrize("name", ["klingon", "utf-16", "rot13"])
def test_an_unusable_setting_is_refused(store, name):
    store.write("config.yaml", f"legacyEncoding: {name}\n")
    with pytest.raises(FileError, match=r"legacyEncoding cannot be.*shift_jis"):
        store.open()


def test_the_detector_knows_every_legacy_encoding():
    for encoding in LEGACY_ENCODINGS:
        assert decode(b"The kiln \xe0\xe1 is hot", "", encoding).encoding == encoding


def test_an_indexed_file_needs_no_detector(store):
    store.write("episodes/a.md", SAVED)
    store.write("episodes/b.md", "kiln café".encode("utf-16"))
    store.open().index()
    store.write("episodes/c.md", "\ufeffkiln café")
    program = (
        "import sys, memclaw; found = memclaw.Memory(sys.argv[1]).retrieve('kiln').results;"
        "print(len(found), {'chardet', 'frontmatter'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, store.path]).split() == [
        b"3",
        b"set()",
    ]


def test_an_edit_of_a_misread_file_keeps_its_other_bytes(store):
    path, memory = store.write("episodes/a.md", SAVED), store.open()
    memory.update("a", tags=["clay"])
    assert path.read_bytes() == SAVED.replace(b"pots", b"clay")
    with pytest.raises(FileError, match=r"a\.md:\d: is read as windows-1252, which has no '窯'"):
        memory.update("a", summary="窯")
    assert path.read_bytes() == SAVED.replace(b"pots", b"clay")


def test_a_snapshot_edit_keeps_the_other_entries_bytes(store):
    before = f"- {JAPANESE}\r\n- Likes tea\n- {JAPANESE}あ\n".encode("shift_jis")
    path = store.write("USER.md", before)
    store.open().edit_snapshot("USER.md", "replace", "Likes coffee", old="Likes tea")
    assert path.read_bytes() == before.replace(b"tea", b"coffee")


def test_a_line_with_unreadable_bytes_is_not_rewritten():
    saved = decode(SAVED, "a.md")
    with pytest.raises(FileError, match=r"a\.md:6: this line holds bytes that are not"):
        saved.encode(saved.text.replace("kiln", "oven"))


def test_a_sync_transcodes_no_legacy_text():
    base, line = b"- a\n- b\n- c\n", "- あの窯\n".encode("shift_jis")
    assert merge_file("USER.md", base, line + base, base + b"- d\n") == line + base + b"- d\n"
    assert merge_file("USER.md", base, line + base, base + "- é\n".encode()) is None


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "cp932", "utf-16-le", "utf-32-be"])
def test_lines_that_stay_keep_their_bytes(encoding):
    rng = random.Random(4)
    stray = {"utf-16-le": b"\x00\xd8", "utf-32-be": b"\x00\x11\x00\x00"}.get(encoding, b"\x81")
    for _ in range(300):
        ends = rng.choices(["\n", "\r\n", "\r"], k=rng.randint(1, 6))
        lines = [
            f"line {n} ".encode(encoding) + stray * rng.randint(0, 1) + end.encode(encoding)
            for n, end in enumerate(ends)
        ]
        saved, at = SavedText(b"".join(lines), encoding), rng.randrange(len(lines))
        edited = saved.text.split("\n")
        edited[at], lines[at] = "new", f"new{ends[at]}".encode(encoding)
        assert saved.encode("\n".join(edited)) == b"".join(lines)


def test_status_names_a_legacy_file_and_a_search_does_not(store):
    store.write("episodes/a.md", SAVED)
    store.write("episodes/b.md", "kiln café".encode("utf-16"))
    (problem,) = store.open().status()["problems"]
    assert problem["path"] == "episodes/a.md"
    assert "read as windows-1252 (legacyEncoding)" in problem["problem"]
    assert store.retrieve("kiln")["warnings"] == []


def test_upkeep_keeps_the_bytes_of_a_misread_file(store):
    before = SAVED.replace(b"2026", b"2020")
    path = store.write("episodes/project_a.md", before)
    store.json("consolidate")
    assert b"stale: true" in path.read_bytes()
    assert path.read_bytes().replace(b"stale: true\r\n", b"") == before


def test_sources_and_imports_are_read_by_the_setting(store, tmp_path):
    for folder in ("vault", "old"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.md").write_bytes(SAVED)
    store.write("config.yaml", f"legacyEncoding: shift_jis\nsources: ['{tmp_path / 'vault'}']\n")
    memory = store.open()
    memory.import_history("markdown", tmp_path / "old")
    shown = [memory.show(result.id).text for result in memory.retrieve("kiln").results]
    assert [JAPANESE in text for text in shown] == [True, True]
