import subprocess

import pytest

from memclaw import MemclawError
from tests.support import NOW, require_git

SCOPE = "project:alder"
HIDDEN = {
    "episodes/discount.md": f"---\nscope: {SCOPE}\ntags: [kiln]\n---\nBramwell's discount is 37%",
    "episodes/broken.md": f"---\ntopic: a: b\nScope: {SCOPE}\n---\nkiln discount",
    "episodes/open.md": f"---\ntitle: Open\n\nscope: {SCOPE}\n\nkiln discount",
    "episodes/empty.md": f"---\nscope: {SCOPE}\ndate: someday\n---\n",
    "episodes/deep.md": f"---\nscope: {SCOPE}\na: {'[' * 60}\n---\nkiln",
    "episodes/newer.md": f"---\nscope: {SCOPE}\nsupersedes: shared\n---\nkiln",
    "semantic/deals.md": f"---\nscope: {SCOPE}\n---\n- Bramwell: discount 37%\n- kiln: hot\n",
    "logs/day_raw.md": f"---\nscope: {SCOPE}\n---\nkiln discount",
    "archive/episodes/old.md": f"---\nscope: {SCOPE}\n---\nkiln",
    "archive/episodes/older.md": f"---\nscope: {SCOPE}\na: {'[' * 60}\n---\nkiln",
}


def attempt(call, *arguments, **options):
    try:
        answer = call(*arguments, **options)
    except MemclawError as error:
        return str(error)
    return answer.to_dict() if hasattr(answer, "to_dict") else answer


def all_that_is_seen(memory):
    queries = ("kiln", "discount", "Bramwel", "37%", "what happened this year")
    names = ("discount", "episodes/discont.md", "broken", "deep", "empty", "old", "older", "olde")
    return [
        *(attempt(memory.retrieve, query, now=NOW, record=False) for query in queries),
        *(attempt(memory.why_not, "kiln", name, now=NOW) for name in (*names, "shared")),
        *(attempt(call, name) for call in (memory.show, memory.restore) for name in names),
        *(attempt(memory.delete, name, purge=True) for name in names),
        attempt(memory.show, "shared", log=True),
        attempt(memory.delete_fact, "deals", "Bramwell"),
        attempt(memory.audit),
        attempt(memory.memories, tags=["kiln"]),
        attempt(memory.memories, scope=SCOPE),
        attempt(memory.facts),
        attempt(memory.why_not, "kiln", "Bramwell's discount is 37%", now=NOW),
    ]


def test_another_project_cannot_tell_that_hidden_memories_exist(store):
    store.note("shared", "The kiln is hot", source="day_raw.md")
    memory = store.open(project="birch")
    before = all_that_is_seen(memory)
    for name, text in HIDDEN.items():
        store.write(name, text)
    assert all_that_is_seen(memory) == before
    for widened in (store.open(project="Alder"), store.open(all_scopes=True)):
        answer = widened.retrieve("Bramwel discount")
        assert answer.results[0].id == "episodes/discount.md" and answer.facts
        assert any("deep.md" in warning for warning in answer.warnings)


def test_deleting_an_episode_leaves_a_log_of_another_scope(store):
    store.write("logs/day_raw.md", HIDDEN["logs/day_raw.md"])
    store.open().delete(store.note("shared", "kiln", source="day_raw.md"), purge=True)
    assert store.read("logs/day_raw.md") == HIDDEN["logs/day_raw.md"]


@pytest.mark.parametrize("kind", ["project", "agent", "client"])
def test_a_named_scope_is_seen_only_by_its_owner(store, kind):
    store.open().remember("kiln", scope=f"{kind}:alder")
    seen = {k: store.open(**{k: "alder"}).audit() for k in ("project", "agent", "client")}
    assert [k for k, entries in seen.items() if entries] == [kind]


def git(folder, *arguments):
    require_git()
    folder.mkdir(parents=True, exist_ok=True)
    identity = ("-c", "user.name=Orla", "-c", "user.email=orla@example.com")
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def test_a_project_is_its_repository(store, home):
    repository, namesake = home / "work/shop", home / "other/shop"
    git(repository, "init")
    git(repository, "commit", "--allow-empty", "-m", "Start")
    git(repository, "worktree", "add", home / "feature")
    git(namesake, "init")
    (repository / "src").mkdir()
    ours = store.open(cwd=repository / "src").remember("Our kiln", scope="project")
    theirs = store.open(cwd=namesake).remember("Their kiln", scope="project")
    expected = {repository: [ours], home / "feature": [ours], namesake: [theirs], home: []}
    assert {cwd: [e.id for e in store.open(cwd=cwd).audit()] for cwd in expected} == expected
