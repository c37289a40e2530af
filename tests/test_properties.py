"""What holds for any store and any query, tried on seeded random ones."""

import math
import random
import shutil

import pytest
import yaml

from tests.support import NOW

WORDS = (
    "ferry", "harbour", "kiln", "glaze", "Orla", "Bramwell", "invoice", "budget", "spending",
    "painter", "paint", "the", "of", "load_keys", "v2.1.0", "C++", "café", "数据库迁移", "배포",
    "orla@example.com", "road trip", "roadtrip", "2026-12-03", "#kiln", "\n", "\n\n", ".",
    "\n\nassistant: ", "\n\nuser: ", "\n\n# ",
)  # fmt: skip
ODD = (
    *"\"'*^():{}[]-+,.#&!|>%@`\\/~=?;_ \t\n\r", "\0", "\ud800", "\udfff", "\x1b[2J", "\x85",
    "\u2028", "\ufeff", "\u202e", "\u0301", "İ", "ß", "ﬃ", "½", "²", "٣", "℀", "😀", "한",
    "。", "AND", "OR", "NOT", "NEAR(", "tokens:", "---\n", "tags: ", "scope: ", "date: ", "<<: ",
    "null", "no",
    "1e9", "'s", "++", "v1.", "0000-00-00", "9999-12-31", "99999999999 years ago", "last ", "May",
    "a" * 300, "kiln", "### user (2026-12-01 10:00)\n", "2026-13-45T00:00:00Z",
)  # fmt: skip
FORMULAS = {
    "sum": lambda *values: sum(values),
    "product": lambda *values: math.prod(values),
    "max": lambda *values: max(values),
    "min": lambda *values: min(values),
    "idf": lambda n, total: math.log(1 + (max(total - n, 0) + 0.5) / (n + 0.5)),
    "bm25": lambda w, n, length, k1, b: w * (k1 + 1) * n / (n + k1 * (1 + b * (length - 1))),
    "decay": lambda w, days, half_life: w * math.exp(-math.log(2) * days / half_life),
    "saturate": lambda w, n, halfway: w * n / (n + halfway),
}
seeded = pytest.mark.parametrize("seed", range(3))


def prose(rng, most):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, most)))


def noise(rng):
    return "".join(rng.choices(ODD, k=rng.randint(1, 14)))


def question(rng):
    return prose(rng, 4) + rng.choice(
        ["", "", " last week", " in October", " Bramwel", ' "a kiln"']
    )


def write_random_note(store, rng, number):
    store.note(
        f"n{number}",
        prose(rng, rng.choice([5, 60, 60, 600, 4000 if number == 0 else 9])),
        timestamp=f"2026-{rng.randint(10, 12)}-{rng.randint(10, 24)}T10:00:00Z",
        summary=rng.choice(["", prose(rng, 4)]),
        tags=rng.sample(WORDS[:9], rng.randint(0, 2)),
        confidence=rng.choice(["high", "low"]),
        type=rng.choice(["episode", "feedback"]),
        scope=rng.choice(["global"] * 5 + ["client:acme"]),
        supersedes=[f"n{rng.randrange(25)}"] if rng.random() < 0.2 else [],
    )


def random_answers(store, seed):
    rng, memory = random.Random(seed), store.open()
    for number in range(25):
        write_random_note(store, rng, number)
    return [memory.retrieve(question(rng), now=NOW).to_dict() for _ in range(25)]


def recomputed(node):
    if "op" not in node:
        return node["value"]
    value = FORMULAS[node["op"]](*map(recomputed, node["parts"]))
    assert value == pytest.approx(node["value"]), node["label"]
    return value


def assert_quotes_stand(store, answer):
    for quote in (result["quote"] for result in answer["results"]):
        first, last = quote["lines"]
        cited = store.read(quote["path"]).split("\n")[first - 1 : last]
        assert quote["text"] in "\n".join(cited)
        assert quote["text"].count("\n") == last - first


@seeded
def test_each_tree_recomputes_to_its_score(store, seed):
    answers = random_answers(store, seed)
    assert sum(len(answer["results"]) for answer in answers) > 50
    for answer in answers:
        scores = [result["score"] for result in answer["results"]]
        assert [recomputed(r["explanation"]) for r in answer["results"]] == pytest.approx(scores)
        assert scores == sorted(scores, reverse=True)


@seeded
def test_each_quote_stands_at_its_lines(store, seed):
    for answer in random_answers(store, seed):
        assert_quotes_stand(store, answer)


@seeded
def test_any_text_is_a_query(store, seed):
    rng, memory = random.Random(seed), store.open()
    id = store.note("a", " ".join(WORDS))
    store.write("semantic/facts.md", "- kiln: hot\n")
    for text in ["", "".join(noise(rng) for _ in range(1000)), *(noise(rng) for _ in range(200))]:
        assert memory.retrieve(text, now=NOW, record=False).to_dict()["warnings"] == []
        assert memory.why_not(text, id, now=NOW).id == id


@seeded
def test_any_text_is_a_note(store, seed):
    rng = random.Random(seed)
    keys = ("tags", "date", "title", "scope", "confidence", "weight", "source", "supersedes")
    for number in range(150):
        fields = "".join(f"{key}: {noise(rng)}\n" for key in rng.sample(keys, 2))
        text = rng.choice(["", f"---\n{fields}---\n"]) + f"{noise(rng)}\n\nquince {noise(rng)}"
        folder = rng.choice(["episodes", "episodes", "logs", "semantic"])
        store.write(f"{folder}/{number}.md", text.replace("\0", "").encode("utf-8", "replace"))
    answer = store.retrieve("quince", limit=200, all_scopes=True)
    expected = {name for name in store.files() if not name.startswith("semantic/")}
    assert {result["id"] for result in answer["results"]} == expected
    assert_quotes_stand(store, answer)


@seeded
def test_a_kept_index_ranks_as_a_rebuilt_one(store, seed):
    rng, memory = random.Random(seed), store.open()
    for _ in range(70):
        number, action = rng.randrange(25), rng.random()
        path = store.path / f"episodes/n{number}.md"
        if action < 0.2 and path.exists():
            path.unlink()
        elif action < 0.4 and path.exists():
            path.replace(path.with_stem(f"n{rng.randrange(25)}"))
        elif action < 0.5:
            store.write("semantic/facts.md", f"- Orla: {prose(rng, 5)}\n- kiln: {prose(rng, 5)}")
        else:
            write_random_note(store, rng, number)
        memory.retrieve(question(rng), now=NOW)
    queries = [question(rng) for _ in range(15)]
    kept = [store.retrieve(query) for query in queries]
    memory.close()
    shutil.rmtree(store.path / "index")
    assert [store.retrieve(query) for query in queries] == kept


@seeded
def test_what_is_remembered_reads_back(store, seed):
    rng, memory = random.Random(seed), store.open()
    for number in range(40):
        summary, tag, body = (
            text.encode("utf-8", "replace").decode()
            for text in (rng.choice(ODD), noise(rng), f"{noise(rng)} entry{number}")
        )
        id = memory.remember(body, summary=summary, tags=[tag], timestamp=NOW)
        head, _, saved = store.read(id).removeprefix("---\n").partition("\n---\n")
        assert yaml.safe_load(head) == {"timestamp": NOW, "summary": summary, "tags": [tag]}
        assert saved.split() == body.replace("\0", "").split()
        answer = memory.retrieve(f"entry{number}", record=False)
        assert (answer.results[0].id, answer.results[0].timestamp) == (id, NOW)
        assert answer.warnings == ()
