"""Which words of a query find which words of a note."""

import pytest


@pytest.mark.parametrize(
    "query",
    ["canary OR blue-green", "owner:Mira", "can't skip", '"rollout', "(rollout", "rollout AND"],
)
def test_search_syntax_is_only_text(store, query):
    id = store.note("a", "blue-green rollout, owner: Mira, can't skip")
    assert store.ids(query) == [id]


@pytest.mark.parametrize("query", ["*", "", '""', "the of"])
def test_a_query_without_words_finds_nothing(store, query):
    store.note("a", "The name of the ferry *")
    assert store.retrieve(query)["verdict"] == "none"


@pytest.mark.parametrize(
    ("written", "query"),
    [
        ("We are migrating", "migrated"),
        ("Zoë's café", "zoe cafe"),
        ("Straße", "strasse"),
        ("ＦＥＲＲＹ", "ferry"),
        ("周五之前完成数据库迁移", "数据库"),
        ("周五之前完成数据库迁移", "迁移"),
        ("来週サーバーを再起動する", "再起動"),
        ("내일 배포를 진행합니다", "배포"),
        ("使用Redis缓存", "redis"),
        ("Переезд в четверг", "переезд"),
        ("loadTenantKeys", "load_tenant_keys"),
        ("loadTenantKeys", "tenant"),
        ("load_tenant_keys", "load tenant keys"),
        ("Shipped v3.11.7", "3.11"),
        ("Written in C/C++", "c++"),
        ("See src/billing/export.py", "export.py"),
        ("Ask orla@example.com", "orla"),
    ],
)
def test_a_word_is_found(store, written, query):
    id = store.note("a", written)
    store.note("b", "Something unrelated")
    assert (store.ids(query), store.retrieve(query)["verdict"]) == ([id], "found")


@pytest.mark.parametrize(
    ("query", "exact", "similar"),
    [
        ("load_tenant_keys", "`load_tenant_keys` retries", "Load it.\n\nA tenant left.\n\nKeys."),
        ("2031-04-09", "Froze deploys on 2031-04-09", "Froze deploys on 2031-09-04"),
        ("C++", "Written in C++ today", "Written in C#"),
        ("3.11.7", "Runs on 3.11.7 today", "Runs on 3.11.2"),
        ("orla@example.com", "Ask orla@example.com", "Ask orla@example.org"),
        ('"red kiln"', "Glaze in the red kiln", "The kiln is red"),
    ],
)
def test_the_exact_form_comes_first(store, query, exact, similar):
    id = store.note("a", exact)
    store.note("b", similar, timestamp="2026-12-24T10:00:00Z")
    assert store.ids(query)[0] == id


def test_an_unknown_short_identifier_counts_as_missing(store):
    store.note("a", "The bucket is full")
    assert store.retrieve("S3 bucket")["missing"] == ["s3"]
    store.note("b", "It runs on EC2")
    assert store.retrieve("EC3")["missing"] == ["ec3"]


def test_a_pasted_prompt_is_cut_to_its_telling_words(store):
    id = store.note("a", "The kiln thermostat is broken")
    pasted = " ".join(f"line{number} of output" for number in range(6000))
    answer = store.retrieve(f"{pasted} what about the kiln thermostat?")
    assert answer["results"][0]["id"] == id
    assert {"kiln", "thermostat"} <= set(answer["keywords"]) and len(answer["keywords"]) <= 64


@pytest.mark.parametrize(
    ("typed", "meant"), [("Mahes", "mahesh"), ("Mahseh", "mahesh"), ("thermostta", "thermostat")]
)
def test_typos_are_repaired(store, typed, meant):
    store.note("a", "Mahesh fixed the thermostat")
    assert store.retrieve(typed)["expansions"] == [
        {"word": typed.lower(), "to": meant, "origin": "typo"}
    ]


@pytest.mark.parametrize("typed", ["55440", "2.17", "horse"])
def test_numbers_and_short_words_are_not_repaired(store, typed):
    store.note("a", "The house uses port 55441 since 2.16")
    assert store.ids(typed) == []


def test_aliases_work_both_ways_and_count_less(store):
    typed, aliased = store.note("z", "The skiff leaks"), store.note("a", "The sea canoe leaks")
    memory = store.open()
    assert store.ids("skiff") == [typed]
    memory.add_aliases("skiff", "sea canoe")
    assert store.ids("skiff") == [typed, aliased]
    assert store.ids("sea canoe") == [aliased, typed]
    assert store.retrieve("skiff")["expansions"][0]["source"] == "semantic/aliases.yaml"
    memory.remove_aliases("skiff")
    assert store.ids("skiff") == [typed]


def test_shipped_aliases_outlast_a_broken_file_and_can_be_turned_off(store):
    id = store.note("a", "Kubernetes is down")
    store.write("semantic/aliases.yaml", "a: b\nskiff: [dory\n")
    assert store.ids("k8s") == [id]
    assert store.retrieve("k8s")["warnings"][0].startswith("semantic/aliases.yaml:2:")
    store.write("config.yaml", "aliasPacks: []")
    assert store.ids("k8s") == []


def test_a_time_mentioned_in_passing_asks_for_nothing(store):
    store.note("kiln", "Fired the kiln.", timestamp="2026-12-25T08:00:00Z")
    assert store.retrieve("I need this done today")["verdict"] == "none"
    for query in ("today", "what did we do today", "show me everything from today"):
        assert store.retrieve(query)["verdict"] == "found"
