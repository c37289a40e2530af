import pytest

from memclaw.core.errors import NotFoundError
from memclaw.library.browse import Clue, overview
from memclaw.text.tokens import count_tokens


def test_clues_come_from_frontmatter_else_tags_and_count_in_their_parents(store):
    store.note("a", "Text", clues=["Billing / Tax", "billing/refunds"], tags=["unused"])
    store.note("b", "A long paragraph.\n\n" * 3000, tags=["billing", "postgres"])
    assert store.open().clues() == [
        ("billing", 2),
        ("billing/refunds", 1),
        ("billing/tax", 1),
        ("postgres", 1),
    ]


def test_a_clue_has_its_newest_members_children_and_related_clues(store):
    store.note("a", "Text", tags=["billing/tax", "law"], timestamp="2026-01-01")
    old = store.note("b", "Text", tags=["billing", "law"], timestamp="2026-02-01")
    new = store.note("c", "Text", tags=["billing"], supersedes=["b"])
    store.note("d", "Text", tags=["billing-old", "law"])
    detail = store.json("clues", "Billing", "--limit", 2)
    assert detail["memories"] == 3
    assert [(m["id"], m["superseded"]) for m in detail["members"]] == [(new, False), (old, True)]
    assert [child["name"] for child in detail["children"]] == ["billing/tax"]
    assert detail["related"] == [{"name": "law", "shared": 2}]
    assert "billing/tax" in store.run("clues").stdout


def test_counts_follow_the_files(store):
    memory = store.open()
    store.note("a", "Text", tags=["ferry"])
    id = store.note("b", "Text", tags=["ferry", "tram"])
    assert memory.clues() == [("ferry", 2), ("tram", 1)]
    (store.path / id).unlink()
    store.note("a", "Text", tags=["bicycle"])
    assert memory.clues() == [("bicycle", 1)]


def test_hidden_memories_leak_through_no_count_or_suggestion(store):
    store.note("a", "Text", tags=["pricing"])
    store.note("b", "Text", tags=["pricing", "pricing/cuts", "merger"], scope="project:alder")
    memory = store.open(project="birch")
    assert memory.clues() == [("pricing", 1)]
    detail = memory.clue("pricing")
    assert (len(detail.members), detail.children, detail.related) == (1, (), ())
    with pytest.raises(NotFoundError) as error:
        memory.clue("mergr")
    assert "merger" not in str(error.value)
    with pytest.raises(NotFoundError, match="Did you mean merger"):
        store.open(project="alder").clue("mergr")


@pytest.mark.parametrize("budget", [0, 30, 500])
def test_the_overview_keeps_to_its_budget(budget):
    text = overview([Clue(f"话题{n % 7}/topic-{n}", 900 - n) for n in range(900)], budget)
    assert count_tokens(text) <= budget
    assert not budget or ("topic-0" in text and text.endswith("more"))
