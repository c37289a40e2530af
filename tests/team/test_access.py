import json
from contextlib import ExitStack, closing

import pytest

SCOPES = ("system", "team", "client:acme", "project:alder", "private")
CONTENT_TABLES = (
    "memories",
    "revisions",
    "totals",
    "chunks",
    "vocabulary",
    "postings",
    "embeddings",
)


def write(client, text, scope, **fields):
    response = client.post("/memories", json={"text": text, "scope": scope, **fields})
    assert response.status_code == 201, response.text
    return response.json()["id"]


def word_of(scope):
    return "quokka" + "".join(filter(str.isalpha, scope))


def test_every_role_in_every_scope_on_every_route(team):
    author = team.add_user("author")
    roles = {name: team.add_user(name, "--guest") for name in ("own", "write", "read", "none")}
    team.add_user("bystander", "--guest")
    for scope in SCOPES[:-1]:
        for name, level in (
            ("author", "write"),
            ("own", "own"),
            ("write", "write"),
            ("read", "read"),
        ):
            team.admin("team", "grant", name, scope, "--level", level)
    roles |= {"anonymous": team.client(None), "forged": team.client(author.token[:-6] + "AAAAAA")}

    for scope in SCOPES:
        word = word_of(scope)
        for role, client in roles.items():
            id = write(author, f"The {word} naps for {role}.", scope, tags=[word])
            is_known = role not in ("anonymous", "forged")
            reads = scope != "private" and role in ("own", "write", "read")
            writes = reads and role != "read"
            grant = {"name": "bystander", "scope": scope, "level": "read"}
            listings = (
                client.get("/retrieve", params={"q": word, "limit": 50}),
                client.post("/retrieve", json={"q": word, "scopes": [scope], "limit": 50}),
                client.get("/export"),
                client.get(f"{team.url}/timeline"),
                client.get(f"{team.url}/", params={"q": f"{word} {role}"}),
            )
            for response in listings:
                assert response.status_code == (200 if is_known else 401)
                assert (id in response.text) == reads, (role, scope, response.url)
            assert (word in client.get("/clues").text) == reads
            may_add = writes or scope == "private"
            refusal = 403 if reads else 404
            expected = (
                (client.get("/me"), 200),
                (client.get(f"/memories/{id}"), 200 if reads else 404),
                (client.get("/why-not", params={"q": "x", "id": id}), 200 if reads else 404),
                (
                    client.post("/memories", json={"text": "Mine.", "scope": scope}),
                    201 if may_add else 403,
                ),
                (
                    client.post("/publish", json={"scope": scope, "memories": [{"text": "Too."}]}),
                    200 if may_add else 403,
                ),
                (client.post("/grants", json=grant), 200 if reads and role == "own" else 403),
                (client.delete(f"/memories/{id}"), 200 if writes else refusal),
                (client.post("/purge", json={"id": id}), 200 if writes else refusal),
            )
            for response, status in expected:
                assert response.status_code == (status if is_known else 401), (
                    role,
                    scope,
                    response.url,
                )
            assert author.get(f"/memories/{id}").status_code == (404 if writes else 200)


def test_the_database_itself_hides_rows_even_from_a_superusers_connection(deploy, server, tmp_path):
    import psycopg

    config = tmp_path / "server.yaml"
    config.write_text(
        json.dumps(
            {
                "retrieval": {"fallback": "vector"},
                "embedding": {"provider": "ollama", "baseUrl": server.url},
            }
        )
    )
    team = deploy()
    team.serve(config=config)
    ana, _ = team.add_user("ana"), team.add_user("ben")
    for scope in ("private", "team"):
        for text in ("The first draft of a note.", "The second draft of a note."):
            ana.post(
                "/publish", json={"scope": scope, "memories": [{"text": text, "origin": "a.md"}]}
            )
    with team.sql() as sql:
        forced = "SELECT bool_and(relrowsecurity AND relforcerowsecurity) FROM pg_class"
        assert sql.execute(
            f"{forced} WHERE relnamespace = 'memclaw'::regnamespace AND relkind = 'r'"
        ).fetchone()[0]
        sql.execute("SET ROLE memclaw_request")
        for user, visible in (("", set()), ("ben", {"team"}), ("ana", {"team", "private:ana"})):
            sql.execute("SELECT set_config('memclaw.user', %s, false)", (user,))
            for table in CONTENT_TABLES:
                assert {
                    scope for (scope,) in sql.execute(f"SELECT scope FROM {table}")
                } == visible, table
        sql.execute("SELECT set_config('memclaw.user', 'ben', false)")
        assert {name for (name,) in sql.execute("SELECT name FROM grants")} == {"ben"}
        assert sql.execute("UPDATE grants SET level = 3").rowcount == 0
        for statement in (
            "SELECT * FROM meta",
            "SELECT * FROM tokens",
            "INSERT INTO grants VALUES ('ben', 'private:ana', 1)",
            "INSERT INTO memories VALUES ('x', 'system', 'ben', 'x')",
            "UPDATE memories SET scope = 'private:ana'",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege), sql.transaction():
                sql.execute(statement)
        assert sql.execute("DELETE FROM memories").rowcount == 1


def test_hidden_memories_change_no_byte_of_a_reply(team):
    ana, ben = team.add_user("ana"), team.add_user("ben")
    team.admin("team", "grant", "ana", "client:acme")
    when = "2026-12-01T10:00:00Z"
    for number in range(90):
        id = write(
            ben,
            f"The discount for order {number} was agreed.",
            "team",
            timestamp=when,
            tags=["deals"],
        )
    hidden = {
        "text": "Dolores gets a discount of 37% on ferries.",
        "scope": "client:acme",
        "timestamp": when,
    }

    def replies(hidden_id):
        queries = ("discount", "Dolors discounts", "ferry 37%", "what happened in December 2026")
        responses = [ben.get("/retrieve", params={"q": q, "now": when}) for q in queries]
        responses += [
            ben.get("/why-not", params={"q": "Dolors ferry", "id": i}) for i in (id, hidden_id)
        ]
        responses += [ben.get(path) for path in ("/clues", "/export", f"/memories/{hidden_id}")]
        responses += [ben.post("/memories", json=hidden), ben.delete(f"/memories/{hidden_id}")]
        return [(response.status_code, response.content) for response in responses]

    before = replies("team/client/acme/none.md")
    hidden_id = ana.post("/memories", json=hidden).json()["id"]
    for scope in ("private", "client:acme"):
        drafts = [
            {"text": f"Dolores, discount {n}.", "tags": ["deals", "ferries"], "supersedes": [id]}
            for n in range(150)
        ]
        assert ana.post("/publish", json={"scope": scope, "memories": drafts}).status_code == 200
    assert replies(hidden_id) == before


def test_term_lookups_use_an_index_under_the_policy(team):
    ana = team.add_user("ana")
    ana.post(
        "/publish",
        json={"scope": "team", "memories": [{"text": f"word{n} x{n * 7}"} for n in range(500)]},
    )
    with team.sql() as sql:
        sql.execute("ANALYZE; SET ROLE memclaw_request")
        sql.execute("SELECT set_config('memclaw.user', 'ana', true)")
        for table, condition in (
            ("postings", "term = ANY ('{word7,x14}')"),
            ("vocabulary", "term = ANY ('{word7}')"),
            ("vocabulary", "term >= 'x10' AND term < 'x11'"),
        ):
            plan = [
                line for (line,) in sql.execute(f"EXPLAIN SELECT * FROM {table} WHERE {condition}")
            ]
            assert any("Index Cond" in line and "term" in line for line in plan), plan


def test_tokens_expire_and_tokens_and_grants_can_be_revoked(team):
    ana = team.add_user("ana")
    id = write(ana, "The ferry leaves at noon.", "team")
    expired = team.admin("team", "token", "ana", "--days", "0").stdout.strip()
    assert team.client(expired).get("/me").status_code == 401
    team.admin("team", "revoke", "ana", "team")
    assert ana.get(f"/memories/{id}").status_code == 404
    team.admin("team", "revoke-tokens", "ana")
    assert ana.get("/retrieve", params={"q": "ferry"}).status_code == 401
    assert "exists already" in team.admin("team", "add-user", "ana", status=1).stderr
    assert "no user" in team.admin("team", "grant", "nobody", "team", status=1).stderr
    assert "cannot be granted" in team.admin("team", "grant", "ana", "private", status=1).stderr
    assert "not a team scope" in team.admin("team", "grant", "ana", "private:ben", status=1).stderr


def test_bodies_rates_and_bad_input_have_limits(deploy):
    team = deploy()
    team.serve("--rate-limit", "100")
    ana, ben = team.add_user("ana"), team.add_user("ben")
    assert ana.post("/memories", json={"text": "x" * 3_000_000}).status_code == 413
    for body in ("{", "[]", '{"text": " "}', '{"text": "a", "scope": "global"}', "[" * 50_000):
        assert (
            ana.post(
                "/memories", content=body, headers={"Content-Type": "application/json"}
            ).status_code
            == 400
        )
    text = "ferry\0 \ud800 '); DROP TABLE memories; --"
    odd = json.dumps({"text": text, "tags": ["\0"], "scope": "team"})
    assert (
        ana.post("/memories", content=odd, headers={"Content-Type": "application/json"}).status_code
        == 201
    )
    assert ana.get("/retrieve", params={"q": "ferry\0 %s ' \" *"}).json()["verdict"] == "found"
    assert ana.get("/memories/a%00b").status_code == 404
    assert any(ana.get("/me").status_code == 429 for _ in range(200))
    assert ben.get("/me").status_code == 200


def test_a_role_that_is_no_superuser_is_told_what_to_ask_for(deploy):
    team = deploy(owner="app")
    done = team.admin("team", "init", status=1)
    with team.sql() as sql:
        sql.execute(done.stderr.split("`")[1])
    team.serve()
    ana, ben = team.add_user("ana"), team.add_user("ben")
    write(ana, "The ferry leaves at noon.", "private")
    verdicts = [
        client.get("/retrieve", params={"q": "ferry"}).json()["verdict"] for client in (ana, ben)
    ]
    assert verdicts == ["found", "none"]


def test_a_stranger_in_the_request_role_cannot_name_a_user(team):
    import psycopg

    write(team.add_user("ana"), "The ferry leaves at noon.", "private")
    with team.sql() as sql:
        sql.execute("CREATE ROLE neighbour LOGIN IN ROLE memclaw_request")
    counts = []
    for dsn in (team.dsn, team.dsn.replace("postgres@", "neighbour@")):
        with psycopg.connect(dsn) as sql:
            sql.execute("SET ROLE memclaw_request; SELECT set_config('memclaw.user', 'ana', true)")
            counts += sql.execute("SELECT count(*) FROM memclaw.memories").fetchone()
    assert counts == [1, 0]


def test_the_first_request_after_all_connections_were_lost_is_answered(deploy):
    from memclaw.team.database import POOL_SIZE, TeamDatabase

    team = deploy()
    with closing(TeamDatabase(team.dsn)) as database:
        with ExitStack() as stack:
            held = [stack.enter_context(database.transaction()) for _ in range(POOL_SIZE)]
            pids = [connection.info.backend_pid for connection in held]
        with team.sql() as connection:
            for pid in pids:
                connection.execute("SELECT pg_terminate_backend(%s, 5000)", (pid,))
        with database.transaction() as connection:
            assert connection.execute("SELECT 1").fetchone() == (1,)


def test_a_body_without_its_content_type_is_told_what_it_lacks(team):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = team.add_user("ana").post("/memories", content='{"text": "Ferry."}', headers=form)
    assert reply.status_code == 400 and "Content-Type: application/json" in reply.text
