"""WordNet's data is a download, so a one-sense WordNet is written in its file format."""

import os

LEXICAL_FILES = "".join(f"{number:02}\tfile{number}\t1\n" for number in range(45))
LICENCE = "  1 WordNet 3.0 Copyright sample\n"


def write_wordnet(folder):
    folder.mkdir(parents=True)
    for part in ("noun", "verb", "adj", "adv"):
        for name in (f"index.{part}", f"data.{part}", f"{part}.exc"):
            (folder / name).write_bytes(b"" if name.endswith("exc") else LICENCE.encode())
    offset = f"{len(LICENCE):08}"
    sense = f"{offset} 06 n 02 rucksack 0 haversack 0 000 | a bag carried on the back\n"
    words = "".join(f"{word} n 1 0 1 0 {offset}\n" for word in ("haversack", "rucksack"))
    (folder / "data.noun").write_bytes((LICENCE + sense).encode())
    (folder / "index.noun").write_bytes((LICENCE + words).encode())
    (folder / "lexnames").write_text(LEXICAL_FILES)
    (folder / "index.sense").touch()


def test_wordnet_suggests_an_alias_where_it_is_installed(store, tmp_path):
    store.note("bag", "The haversack is in the attic.")
    assert store.json("retrieve", "rucksack")["verdict"] == "none"
    assert store.json("aliases", "suggest")["suggestions"] == []
    write_wordnet(tmp_path / "nltk_data/corpora/wordnet")
    installed = os.environ | {"NLTK_DATA": str(tmp_path / "nltk_data")}
    (suggestion,) = store.json("aliases", "suggest", env=installed)["suggestions"]
    assert (suggestion["alias"], suggestion["origin"]) == ("haversack", "wordnet")
