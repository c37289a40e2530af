import json
import subprocess
import sys

import pytest
import yaml

from tests.support import NOW

PARAPHRASE = "canine doctor"


def configure(store, server, provider="ollama", retrieval=None, **embedding):
    url = server.url + ("" if provider == "ollama" else "/v1")
    embedding = {"provider": provider, "baseUrl": url, "model": "a"} | embedding
    config = {"retrieval": {"fallback": "vector", **(retrieval or {})}, "embedding": embedding}
    store.write("config.yaml", json.dumps(config))


@pytest.fixture
def notes(store):
    store.write("semantic/aliases.yaml", "")
    store.note(
        "pup", "Some words to begin with, about nothing.\n\nTook the puppy to the vet on Friday."
    )
    store.note("bills", "The invoice went out late again this month.")
    return store


@pytest.mark.parametrize("provider", ["ollama", "openai-compatible"])
@pytest.mark.parametrize("blend", ["weighted", "primary_first"])
def test_a_paraphrase_is_found_and_explained(notes, server, provider, blend):
    configure(notes, server, provider, {"blendStrategy": blend})
    assert notes.json("index")["embedded"] == 3
    server.requests.clear()
    found = notes.retrieve(PARAPHRASE)
    first = found["results"][0]
    assert (found["verdict"], first["id"], first["via"]) == ("found", "episodes/pup.md", "vector")
    assert first["quote"]["text"] == "Took the puppy to the vet on Friday."
    assert (first["model"], first["cosine"]) == (f"{provider}:a", pytest.approx(1, abs=0.02))
    assert found["fallback"]["ran"] and "0 confident keyword results" in found["fallback"]["reason"]
    assert server.embedded == [PARAPHRASE]
    assert "cosine with line 6" in notes.run("retrieve", "--explain", PARAPHRASE).stdout


def test_above_the_threshold_no_model_is_imported_or_called(notes, server):
    configure(notes, server)
    notes.run("index")
    server.requests.clear()
    program = (
        "import sys, memclaw; found = memclaw.Memory(sys.argv[1]).retrieve('late invoice');"
        "print(found.verdict, {'httpx', 'numpy', 'onnxruntime', 'nltk'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, notes.path], capture_output=True, text=True
    )
    assert done.stdout.strip() == "found set()"
    assert not notes.retrieve("ok thanks")["fallback"]["ran"]
    assert server.requests == []


def test_the_threshold_counts_confident_hits(notes, server):
    configure(notes, server, retrieval={"minPrimaryResults": 2})
    notes.run("index")
    found = notes.retrieve("late invoice")
    assert found["fallback"]["ran"]
    assert found["results"][0]["via"] == "keyword"


def test_when_off_the_trace_says_how_to_turn_it_on(notes):
    fallback = notes.retrieve(PARAPHRASE)["fallback"]
    assert not fallback["ran"]
    assert "would have run" in fallback["reason"] and "init --vectors" in fallback["reason"]


def test_a_low_cosine_is_not_found(notes, server):
    configure(notes, server, foundCosine=0.9)
    notes.run("index")
    found = notes.retrieve("hound")
    assert (found["verdict"], found["results"][0]["confident"]) == ("weak", False)
    assert notes.retrieve("glacier")["verdict"] != "found"


def test_vectors_are_cached_by_content(notes, server):
    configure(notes, server)
    notes.run("index")
    (notes.path / "episodes/pup.md").rename(notes.path / "episodes/renamed.md")
    notes.note(
        "bills", "The invoice went out late again this month.\n\nIt was paid within the week."
    )
    assert notes.json("index")["embedded"] == 1
    assert notes.json("index", "--rebuild")["embedded"] == 0
    assert notes.ids(PARAPHRASE)[0] == "episodes/renamed.md"


def test_embedding_resumes_after_a_failure(notes, server):
    configure(notes, server, batchSize=1)
    server.script = [None, *[(400, {"error": "out of memory"}, {})] * 2]
    failed = notes.open().index()
    assert (failed["embedded"], failed["complete"]) == (1, False)
    assert "out of memory" in failed["warnings"][0]
    assert notes.open().index()["embedded"] == 2


@pytest.mark.parametrize(
    ("answer", "calls", "complete"),
    [
        ((429, {"error": {"message": "slow down"}}, {"retry-after-ms": "1"}), 2, True),
        ((503, "busy", {"Retry-After": "0"}), 2, True),
        ((429, {"error": {"message": "pay", "code": "insufficient_quota"}}, {}), 1, False),
        ((429, "later", {"Retry-After": "9000"}), 1, False),
        ((401, {"error": {"message": "bad key"}}, {}), 1, False),
        ((200, "<html>", {}), 1, False),
        ((200, {"data": [{"index": 0, "embedding": ["x"]}]}, {}), 1, False),
    ],
)
def test_only_passing_failures_are_retried(notes, server, answer, calls, complete, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "sesame")
    configure(notes, server, "openai-compatible", apiKey="$TEST_KEY")
    server.script = [answer]
    assert notes.open().index()["complete"] == complete
    assert len(server.requests) == calls
    assert server.requests[0][2]["Authorization"] == "Bearer sesame"


def test_models_are_never_mixed_and_keywords_work_throughout(notes, server):
    def warning():
        found = notes.retrieve("puppy glacier walrus")
        assert found["results"][0]["id"] == "episodes/pup.md"
        return " ".join(found["warnings"])

    server.dimensions = 8
    configure(notes, server)
    assert "no vectors" in warning().replace("No memory in view has vectors", "no vectors")
    notes.run("index")
    assert warning() == ""
    for model, server.dimensions in (("b", 16), ("c", 8)):
        configure(notes, server, model=model)
        assert f"now ollama:{model}" in warning()
        assert notes.json("index")["embedded"] == 3
        assert warning() == ""
    server.dimensions = 12
    assert "12 dimensions" in warning()
    assert notes.json("index", "--rebuild")["embedded"] == 3
    notes.note("new", "Written after the last run of the index.")
    assert "have no vectors yet" in warning()
    server.stop()
    assert "did not answer" in warning()


def test_a_hanging_provider_times_out(notes, server):
    configure(notes, server, timeout=0.2)
    notes.run("index")
    server.script = ["hang"]
    assert "timed out" in notes.retrieve(PARAPHRASE)["warnings"][0]


def test_memoryclaws_llm_section_gives_the_model_and_its_prefixes(notes, server):
    llm = {"provider": "ollama", "baseUrl": server.url, "embeddingModel": "nomic-embed"}
    notes.write("config.yaml", json.dumps({"retrieval": {"fallback": "vector"}, "llm": llm}))
    notes.run("index")
    notes.retrieve(PARAPHRASE)
    assert server.requests[0][1]["model"] == "nomic-embed-text"
    assert server.embedded[0].startswith("search_document: ")
    assert server.embedded[-1] == f"search_query: {PARAPHRASE}"


def test_vectors_respect_scopes_dates_and_purges(notes, server):
    notes.note("pup", "Took the puppy to the vet on Friday.", scope="project:alder")
    configure(notes, server)
    notes.run("index")
    assert "episodes/pup.md" not in notes.ids(PARAPHRASE)
    assert notes.ids(PARAPHRASE, all_scopes=True)[0] == "episodes/pup.md"
    assert notes.ids(PARAPHRASE, all_scopes=True, since=NOW) == []
    notes.run("delete", "pup", "--purge", "--all-scopes")
    notes.note("pup", "Took the puppy to the vet on Friday.")
    assert notes.json("index")["embedded"] == 1


def test_an_accepted_suggestion_makes_vectors_unnecessary(notes, server):
    configure(notes, server)
    notes.run("index")
    assert notes.json("retrieve", "hound")["fallback"]["ran"]
    (suggestion,) = notes.json("aliases", "suggest")["suggestions"]
    assert (suggestion["word"], suggestion["alias"]) == ("hound", "puppy")
    assert (suggestion["query"], suggestion["id"]) == ("hound", "episodes/pup.md")
    notes.run("aliases", "suggest", "--accept", "hound")
    found = notes.retrieve("hound")
    assert (found["verdict"], found["fallback"]["ran"]) == ("found", False)
    assert notes.json("aliases", "suggest")["suggestions"] == []


@pytest.mark.parametrize(
    "config",
    [
        None,
        "# mine\nmemoryclaw:\n    retrieval:\n        fallback: none  # for now\n",
        "retrieval: {maxResults: 3, fallback: none}\n",
    ],
)
def test_the_real_model_finds_paraphrases_with_no_shared_word(store, config):
    pytest.importorskip("onnxruntime", reason="needs the vector extra")
    if config:
        store.write("config.yaml", config)
    store.note("car", "The sedan would not start, so a mechanic replaced its battery.")
    store.note("diet", "Priya cannot eat peanuts or shellfish; she carries an EpiPen.")
    store.note("deploy", "Releases go out on Tuesdays after the smoke tests pass.")
    store.run("init", "--vectors")
    assert all(
        line in store.read("config.yaml")
        for line in ("# mine", "# for now")
        if line in (config or "")
    )
    assert "fallback: vector" in yaml.safe_dump(yaml.safe_load(store.read("config.yaml")))
    for query, name in (
        ("automobile engine trouble fixed", "car"),
        ("when do we ship to production", "deploy"),
    ):
        found = store.retrieve(query, weights={"alias": 0})
        first = found["results"][0]
        assert (found["verdict"], first["id"], first["matches"]) == (
            "found",
            f"episodes/{name}.md",
            [],
        )
    assert store.retrieve("medieval Icelandic poetry")["verdict"] != "found"
