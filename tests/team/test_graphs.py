"""The approximate vector index of a team, on pgvector."""

import json
import random
from datetime import timedelta

import pytest

from memclaw.core.model import TimeSpan
from memclaw.search.fallback import NEIGHBOURS, PASSAGES_PER_NEIGHBOUR
from tests.support import NOW, REPOSITORY

NOTES, PER_NOTE, MODEL = 210, 10, "ollama:a"
LIMIT = PASSAGES_PER_NEIGHBOUR * NEIGHBOURS
HIDDEN = "private:ana"


def random_vector(chance):
    vector = [chance.gauss(0, 1) for _ in range(64)]
    length = sum(x * x for x in vector) ** 0.5
    return [x / length for x in vector]


QUERIES = [random_vector(random.Random(number)) for number in range(10)]


def configure(path, server, model="a"):
    embedding = {"provider": "ollama", "baseUrl": server.url, "model": model, "batchSize": 500}
    path.write_text(json.dumps({"retrieval": {"fallback": "vector"}, "embedding": embedding}))
    return path


def publish(client, scope, count):
    chance, memories = random.Random(scope), []
    for hours in range(count):
        words = (" ".join(f"w{chance.randrange(999)}" for _ in range(12)) for _ in range(PER_NOTE))
        text = f"---\ntimestamp: {(NOW - timedelta(hours=hours)).isoformat()}\n---\n"
        memories.append({"text": text + "\n\n".join(words), "origin": f"{hours}.md"})
    assert client.post("/publish", json={"scope": scope, "memories": memories}).is_success


def graphs_of(team):
    with team.sql() as sql:
        return dict(
            sql.execute("SELECT indexname, indexdef FROM pg_indexes WHERE indexdef ~ 'hnsw'")
        )


def nearest(team, user, scopes, window=None, model=MODEL):
    """The results, and how often a graph was read."""
    from memclaw.team.database import TeamDatabase, act_as
    from memclaw.team.index import PostgresReader

    database = TeamDatabase(team.dsn)
    try:
        with database.transaction(writes=False) as connection:
            act_as(connection, user)
            reader = PostgresReader(connection, scopes, model)
            found = [
                [(n.chunk.header.id, n.passage, n.cosine) for n in reader.nearest(q, window, LIMIT)]
                for q in QUERIES
            ]
            ((scans,),) = connection.execute(
                """SELECT coalesce(sum(pg_stat_get_xact_numscans(pg_class.oid)), 0)
                   FROM pg_class JOIN pg_am ON pg_am.oid = relam WHERE amname = 'hnsw'"""
            )
            return found, scans
    finally:
        database.close()


def agreement(found, exact):
    assert [len(set(one)) for one in found] == [len(one) for one in exact]
    shared = (len({*ours[:5]} & {*all[:5]}) for ours, all in zip(found, exact, strict=True))
    return sum(shared) / (5 * len(exact))


def test_a_large_scope_is_searched_by_its_own_graph_whatever_is_hidden(deploy, server, tmp_path):
    config, team = configure(tmp_path / "server.yaml", server), deploy()
    team.serve(config=config)
    ana, ben = team.add_user("ana"), team.add_user("ben")
    publish(ana, "team", NOTES)
    publish(ben, "private", 3)
    seen = ["team", "private:ben"]
    windows = [None, *(TimeSpan.between(NOW - timedelta(hours=h), None, None) for h in (1, 99))]
    exact = [nearest(team, "ben", seen, window)[0] for window in windows]

    team.admin("--config", config, "team", "init")
    before = [nearest(team, "ben", seen, window) for window in windows]
    for (found, scans), scanned in zip(before, exact, strict=True):
        assert scans == len(QUERIES) and agreement(found, scanned) >= 0.95

    publish(ana, "private", 2 * NOTES)
    team.admin("--config", config, "team", "init")
    with team.sql() as sql:
        sql.execute("ANALYZE")
    assert len(graphs_of(team)) == 2 and HIDDEN not in str(graphs_of(team))
    assert [nearest(team, "ben", seen, window) for window in windows] == before
    assert nearest(team, "ben", [HIDDEN])[0] == [[]] * len(QUERIES)

    id = ana.post("/memories", json={"text": "Took the puppy to the vet.", "scope": "team"})
    found = ben.get("/retrieve", params={"q": "canine doctor"}).json()
    assert (found["results"][0]["id"], found["warnings"]) == (id.json()["id"], [])
    assert ana.delete(f"/memories/{id.json()['id']}").is_success
    assert id.json()["id"] not in ben.get("/retrieve", params={"q": "canine doctor"}).text


@pytest.mark.parametrize("schema", [1, 2])
def test_an_earlier_database_gets_graphs_and_keeps_only_sound_and_current_ones(
    deploy, server, tmp_path, schema
):
    config, team = configure(tmp_path / "server.yaml", server), deploy()
    sample = (REPOSITORY / f"fixtures/team-v{schema}.sql").read_text(encoding="utf-8")
    before, _, rows = sample.partition("-- rows")
    migrations = sorted((REPOSITORY / "memclaw/team/migrations").glob("*.sql"))[:schema]
    with team.sql() as sql:
        for script in (before, *(migration.read_bytes() for migration in migrations), rows):
            sql.execute(script)
    team.serve(config=config)
    publish(team.add_user("newcomer"), "team", NOTES)
    team.admin("--config", config, "team", "init")
    (name,) = graphs_of(team)
    with team.sql() as sql:
        # As an interrupted build leaves it.
        sql.execute(
            "UPDATE pg_index SET indisvalid = false WHERE indexrelid = %s::regclass", [name]
        )
    exact, scans = nearest(team, "newcomer", ["team"])
    assert scans == 0
    team.admin("--config", config, "team", "init")
    found, scans = nearest(team, "newcomer", ["team"])
    assert scans == len(QUERIES) and agreement(found, exact) >= 0.95
    team.admin("--config", configure(config, server, "b"), "team", "init")
    assert len(graphs_of(team)) == 1 and name not in graphs_of(team)
