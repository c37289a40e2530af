import re

import pytest

from memclaw import MemclawError, Memory
from memclaw.core.settings import Settings
from memclaw.store.config import load_configuration
from tests.support import REPOSITORY, Store

MEMORYCLAW_CONFIG = """\
memoryclaw:
  path: ./memoryclaw
  disableDefaultMemory: true
  retrieval:
    primary: keyword
    minPrimaryResults: 2
    fallback: none
    maxResults: 2
    blendStrategy: primary_first
  llm:
    provider: ollama
    model: small
  consolidation:
    interval: 60
    skillThreshold: 7
    factValidation: true
    pendingReview: true
  semantic:
    files: [contacts.md, projects.md]
"""


def test_the_shipped_file_uncommented_gives_the_defaults(store):
    shipped = (REPOSITORY / "config.yaml").read_text(encoding="utf-8")
    settings = re.sub(r"(?m)^# ", "", shipped.partition("\n\n")[2])
    assert "\nweights:" in settings
    for text in (shipped, settings):
        store.write("config.yaml", text)
        configuration = load_configuration(store.path)
        assert (configuration.settings, configuration.warnings) == (Settings(), ())


@pytest.mark.parametrize(
    ("text", "line", "nearest"),
    [
        ("retreival:\n  maxResults: 2", 1, "retrieval"),
        ("retrieval:\n  max_results: 2", 2, "maxResults"),
        ("maxResults: 2", 1, "retrieval.maxResults"),
    ],
)
def test_a_misspelt_key_is_a_warning(store, text, line, nearest):
    store.write("config.yaml", text)
    (warning,) = store.retrieve("anything")["warnings"]
    assert f"config.yaml:{line}:" in warning and f"Did you mean {nearest}?" in warning


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        ("retrieval:\n  maxResults: many", 2, "whole number"),
        ("retrieval:\n  maxResults: 0", 2, "from 1"),
        ("retrieval:\n  fallback: magic", 2, "none, vector"),
        ("weights:\n  tags: nan", 2, "a number"),
        ("retrieval: 5", 1, "indented"),
        ("timezone: Mars/Olympus", 1, "Europe/Berlin"),
        ("sources: [{path: a, scope: mine}]", 1, "project:NAME"),
        ("path: a\ntimezone: 'open\n", 2, "quotes"),
    ],
)
def test_a_wrong_value_is_an_error(store, text, line, fix):
    store.write("config.yaml", text)
    with pytest.raises(MemclawError, match=rf"config\.yaml:{line}: .*{fix}"):
        store.open()


def test_each_way_of_naming_a_store_beats_the_ones_before(home, monkeypatch):
    (home / "config.yaml").write_text("path: ./planted\n")
    assert Memory().path == home / ".memclaw"
    (home / ".openclaw/memoryclaw").mkdir(parents=True)
    assert Memory().path == home / ".openclaw/memoryclaw"
    for variable in ("MEMORYCLAW_CONFIG", "MEMCLAW_CONFIG"):
        (home / f"{variable}.yaml").write_text(f"path: ./{variable}\n")
        monkeypatch.setenv(variable, str(home / f"{variable}.yaml"))
        assert Memory().path == home / variable
    assert Memory(config="config.yaml").path == home / "planted"
    monkeypatch.setenv("MEMCLAW_STORE", "~/from-variable")
    assert Memory(config="config.yaml").path == home / "from-variable"
    assert Memory("given").path == home / "given"


@pytest.mark.parametrize("folder", [".openclaw/memoryclaw", "backup/memoryclaw"])
def test_a_memoryclaw_folder_opens_as_it_is(home, folder):
    store = Store(home / folder)
    config = store.write("config.yaml", MEMORYCLAW_CONFIG)
    for number in range(3):
        store.note(f"trip{number}", f"Ferry number {number}", confidence="medium")
    before = store.files()
    for memory in (Memory(store.path), Memory(config=config)):
        with memory:
            answer = memory.retrieve("ferry", record=False)
        assert (len(answer.results), answer.warnings) == (2, ())
    assert store.files() == before


def test_sources_are_searched_and_never_written(store, home):
    vault = Store(home / "vault")
    vault.write("trips/Ferry.md", "The boat leaves at noon")
    vault.write(".trash/old.md", "The boat sank")
    before = vault.files()
    store.write("config.yaml", "sources: [~/vault, ~/unmounted]")
    answer = store.retrieve("boat")
    (id,) = (result["id"] for result in answer["results"])
    assert id == "../home/vault/trips/Ferry.md"
    assert "unmounted" in answer["warnings"][0]
    assert store.open().show(id).text == "The boat leaves at noon"
    with pytest.raises(MemclawError, match="only episodes and logs"):
        store.open().delete(id, purge=True)
    assert vault.files() == before


def test_changing_a_source_takes_effect_at_once(store, home):
    Store(home / "vault").write("a.md", "The boat leaves at noon")
    for sources, count in [
        ("[~/vault]", 1),
        ("[{path: ~/vault, scope: 'client:acme'}]", 0),
        ("[~/vault/a.md]", 1),
        ("[]", 0),
    ]:
        store.write("config.yaml", f"sources: {sources}")
        assert len(store.ids("boat")) == count, sources
