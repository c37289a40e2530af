"""`memclaw sources`, and what it makes of config.yaml."""

import os
import random
import shutil

import pytest

from memclaw.store.yaml_text import load_yaml, with_added_items, without_item
from tests.hosts.installs import write
from tests.support import Store


@pytest.fixture
def vault(home):
    write(home / "vault/kite.md", "The kite is red")
    write(home / "vault/boats/ferry.md", "The ferry leaves at noon")
    write(home / "vault/photo.png", b"\x89PNG")
    return home / "vault"


def test_a_folder_is_searched_from_add_to_remove_and_never_written(store, vault):
    store.run("init")
    config, files = store.read("config.yaml"), Store(vault).files()
    assert "no sources" in store.run("sources", "list").stdout
    assert f"Added {vault}: 2 notes" in store.run("sources", "add", "vault").stdout
    assert "# sources: []\nsources:\n  - " in store.read("config.yaml")
    assert store.ids("ferry") == ["../home/vault/boats/ferry.md"]
    listed = {"path": str(vault), "scope": "global", "exists": True, "notes": 2}
    assert store.json("sources", "list")["sources"] == [listed]
    store.run("sources", "remove", "~/vault/")
    assert store.ids("ferry") == []
    assert (store.read("config.yaml"), Store(vault).files()) == (config, files)


def test_a_scope_keeps_its_notes_out_of_other_views(store, vault):
    assert store.json("sources", "add", vault, "--scope", "client:Acme")["notes"] == 2
    assert store.ids("ferry") == []
    assert store.json("retrieve", "ferry", "--client", "acme")["results"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "sources: [NEW]\n"),
        ("sources: []  # mine\n", "sources: [NEW]  # mine\n"),
        (
            "sources: [../a]  # mine\ntimezone: UTC\n",
            "sources: [../a, NEW]  # mine\ntimezone: UTC\n",
        ),
        ("sources:\n- ../a  # one\n# two\n", "sources:\n- ../a  # one\n- NEW\n# two\n"),
        ("sources:\n  - path: ../a\n", "sources:\n  - path: ../a\n  - NEW\n"),
        ("sources:\n  - ../a", "sources:\n  - ../a\n  - NEW\n"),
        ("sources: ../a\n", 'sources: ["../a", NEW]\n'),
        ("memclaw:\n  sources: [../a]\n", "memclaw:\n  sources: [../a, NEW]\n"),
        ("memoryclaw:\n  timezone: UTC\n", "memoryclaw:\n  timezone: UTC\n  sources: [NEW]\n"),
        ("\ufeff# é\r\nsources:\r\n- ../a\r\n", "\ufeff# é\r\nsources:\r\n- ../a\r\n- NEW\r\n"),
    ],
)
def test_the_config_keeps_its_layout(store, vault, before, after):
    config = store.write("config.yaml", before)
    assert store.json("sources", "add", vault)["notes"] == 2
    assert config.read_bytes().decode() == after.replace("NEW", '"~/vault"')
    store.run("sources", "remove", vault)
    assert "vault" not in config.read_bytes().decode()
    if "../a" in before and before.endswith("\n") and before != "sources: ../a\n":
        assert config.read_bytes().decode() == before


def test_items_come_and_go_and_comments_stay():
    generator = random.Random(1)
    for _ in range(200):
        items = generator.choices(["a", "'b, c'", "{path: d, scope: e}", '"- f # g"'], k=3)
        indent = generator.choice(["", "  "])
        text = generator.choice(
            [
                f"k: [{', '.join(items)}]  # 1\n# 2\n# 3\nz: y\n",
                "k: [\n"
                + "".join(f"  {item},  # {n}\n" for n, item in enumerate(items, 1))
                + "]\n",
                "k:\n" + "".join(f"{indent}- {item}  # {n}\n" for n, item in enumerate(items, 1)),
                f"k:\n  - path: p  # 1\n    # 2\n    scope: q\n  - {items[0]}\n  # 3\n  -\n    r\n",
            ]
        )
        old, number = load_yaml(text)["k"], generator.randrange(3)
        edited = without_item(with_added_items(text, ["k"], [{"n": "m"}]), ["k"], number)
        assert load_yaml(edited)["k"] == [*old[:number], *old[number + 1 :], {"n": "m"}]
        assert all(f"# {n}\n" in edited for n in (1, 2, 3)), edited


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["vualt"], "there is no such folder"),
        (["vault/boats/../boats"], "is a source already"),
        (["vault/boats/ferry.md"], "lies in the source"),
        (["vault"], "holds the source"),
        (["vault/photo.png"], "neither a folder nor a markdown file"),
        (["../store"], "belongs to the store"),
        (["../store/episodes"], "belongs to the store"),
        (["vault/kite.md", "--scope", "acme"], "project:NAME"),
    ],
)
def test_what_is_refused_changes_nothing(store, vault, arguments, cause):
    store.write("config.yaml", "sources: [~/vault/boats]\n")
    store.note("own", "The store's own")
    before = store.files()
    assert cause in store.run("sources", "add", *arguments, status=1).stderr
    assert store.files() == before


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_a_link_is_the_same_folder(store, vault, home):
    store.run("sources", "add", vault)
    (home / "same").symlink_to(vault)
    (home / "inner").symlink_to(vault / "boats")
    assert "already" in store.run("sources", "add", "same", status=1).stderr
    assert "lies in" in store.run("sources", "add", "inner", status=1).stderr
    assert store.json("sources", "remove", "same")["path"] == str(vault)


@pytest.mark.parametrize("name", ["no", "Kim's [old] #1, {notes}", "заметки", "- 100%"])
def test_any_name_stays_text(store, home, name):
    write(home / name / "kite.md", "The kite is red")
    assert store.json("sources", "add", home / name)["notes"] == 1


def test_a_folder_that_is_gone_can_be_removed(store, vault):
    store.run("sources", "add", vault)
    shutil.rmtree(vault)
    assert "missing" in store.run("sources", "list").stdout
    assert f"Did you mean {vault}?" in store.run("sources", "remove", "valt", status=1).stderr
    assert store.json("sources", "remove", vault)["warnings"] == []


def test_the_first_source_creates_the_store(store, vault):
    shutil.rmtree(store.path)
    assert store.json("sources", "add", vault / "kite.md")["notes"] == 1
    assert "## The shipped alias packs" in store.read("config.yaml")
