import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cli.walking import PRINTING_JSON
from tests.support import NOW, REPOSITORY, Store, memclaw
from tests.surface.sample import invoke


def sign_in(store, team, name):
    client = team.add_user(name)
    store.run("team", "login", team.url, stdin=client.token)
    return client


def test_only_what_is_published_reaches_colleagues_marked_with_its_author(team, store, tmp_path):
    ana, ben = store, Store(tmp_path / "ben")
    sign_in(ana, team, "ana"), sign_in(ben, team, "ben")
    ana.note("ferry", "The ferry leaves at noon. DB_PASSWORD=hunter2hunter", tags=["trips"])
    ana.note("diary", "The ferry makes me seasick.")
    ben.note("own", "My ferry ticket is in the drawer.")
    ben.write("config.yaml", "injection: {deadline: 30}\nteam: {timeout: 30}\n")
    ana.run("team", "publish", "ferry", "--dry-run")
    assert ben.ids("ferry") == ["episodes/own.md"]

    (published,) = ana.json("team", "publish", "ferry")["published"]
    found = ben.retrieve("ferry noon")
    assert [(r["id"], r["author"]) for r in found["results"]] == [
        (published["team_id"], "ana"),
        ("episodes/own.md", None),
    ]
    assert "shared by ana" in " ".join(
        ben.run("retrieve", "--explain", "ferry noon").stdout.split()
    )
    shown = ben.run("show", published["team_id"]).stdout
    assert "noon" in shown and "hunter2" not in shown
    context = ben.run("hook", "before-llm", stdin='{"prompt": "what leaves at noon?"}').stdout
    assert "shared by ana" in context
    group = {
        "hook": "before_prompt_build",
        "event": {"prompt": "noon"},
        "ctx": {"sessionKey": "agent:main:x:group:1"},
    }
    assert json.loads(ben.run("hook", "openclaw", stdin=json.dumps(group)).stdout) == {}

    ana.note("ferry", "The ferry leaves at dusk.")
    ana.run("team", "publish", "ferry")
    assert ben.ids("noon") == [] and ben.ids("dusk") == [published["team_id"]]
    assert ana.ids("dusk") == ["episodes/ferry.md"]
    ana.run("team", "unpublish", published["team_id"])
    assert ben.ids("dusk") == []


def test_publishing_again_keeps_the_teams_edit_until_it_is_forced(team, store):
    sign_in(store, team, "ana")
    ben = team.add_user("ben")
    store.note("ferry", "The ferry leaves at noon.", participants=["Orla"])
    id = store.json("team", "publish", "ferry")["published"][0]["team_id"]
    document = ben.get(f"/memories/{id}").json()
    assert "Orla" in document["markdown"]
    form = {"id": id, "markdown": "The ferry leaves at one.", "version": document["version"]}
    ben.post(f"{team.url}/edit", data=form, headers={"Origin": team.url})
    store.run("team", "publish", "ferry")
    assert "at one" in ben.get(f"/memories/{id}").json()["markdown"]
    store.note("ferry", "The ferry leaves at dusk.")
    store.run("team", "publish", "ferry", status=1)
    assert "at one" in ben.get(f"/memories/{id}").json()["markdown"]
    store.run("team", "publish", "ferry", "--force")
    assert "at dusk" in ben.get(f"/memories/{id}").json()["markdown"]


def test_a_scope_that_is_not_granted_does_not_stop_the_rest(team, store):
    ana = sign_in(store, team, "ana")
    store.note("deal", "The discount is 37%.", scope="client:alder")
    store.note("ferry", "The ferry leaves at noon.")
    done = store.run("team", "publish", "deal", "ferry", "--all-scopes", status=1)
    assert "client:alder" in done.stderr
    assert ["ferry" in m["markdown"] for m in ana.get("/export").json()["memories"]] == [True]


def test_ones_own_id_unpublishes_ones_own_copies_in_every_scope(team, store, tmp_path):
    other = Store(tmp_path / "ben")
    ana, _ = sign_in(store, team, "ana"), sign_in(other, team, "ben")
    for member in (store, other):
        id = member.note("ferry", "The ferry leaves at noon.")
        member.run("team", "publish", id)
    store.run("team", "publish", id, "--to", "private")
    (store.path / id).unlink()
    done = store.run("team", "unpublish", "episodes/never.md", id, status=1)
    assert done.stdout.count("Removed team/") == 2 and "never.md" in done.stderr
    assert [memory["author"] for memory in ana.get("/export").json()["memories"]] == ["ben"]


def test_a_projects_memories_stay_in_that_project_and_owners_grant(team, store, tmp_path):
    ben = Store(tmp_path / "ben")
    sign_in(store, team, "ana"), sign_in(ben, team, "ben")
    store.note("deal", "The discount is 37%.", scope="project:alder")
    assert (
        "may not write" in store.run("team", "publish", "--scope", "project:alder", status=1).stderr
    )
    team.admin("team", "grant", "ana", "project:alder", "--level", "own")
    store.run("team", "publish", "--scope", "project:alder")
    assert not ben.open(project="alder").retrieve("discount").results
    store.run("team", "grant", "ben", "project:alder", "--level", "read")
    assert ben.open(project="alder").retrieve("discount").verdict == "found"
    assert not ben.open(project="birch").retrieve("discount").results


def test_a_slow_or_dead_server_costs_only_its_results(store, server):
    store.note("own", "The ferry leaves at noon.")
    store.write("team.json", json.dumps({"url": server.url, "token": "secret-token"}))
    store.write("config.yaml", "team: {timeout: 0.3}\n")
    server.script = ["hang", (200, {"results": [7]}, {}), (401, {"error": "revoked"}, {})]
    for attempt in range(4):
        if attempt == 3:
            server.stop()
        found = store.retrieve("ferry")
        assert found["verdict"] == "found"
        assert found["warnings"][0].startswith("Team results are missing")
        assert "secret-token" not in found["warnings"][0]


def test_a_token_is_not_sent_in_the_clear(store):
    done = store.run("team", "login", "http://memory.example.com", "--token", "x", status=1)
    assert "https://" in done.stderr and not (store.path / "team.json").exists()


def test_an_export_is_a_store_of_all_that_one_may_see(team, store, tmp_path):
    ana, ben = sign_in(store, team, "ana"), team.add_user("ben")
    drafts = [{"text": f"Ferry note {n}."} for n in range(250)]
    ben.post("/publish", json={"scope": "team", "memories": drafts})
    ben.post("/memories", json={"text": "Ben is interviewing.", "scope": "private"})
    ana.post("/memories", json={"text": "Ana likes walruses.", "scope": "private"})
    copy = Store(tmp_path / "copy")
    for _ in range(2):
        assert store.json("team", "export", copy.path) == {"exported": 251}
    assert len(copy.files()) == 251
    found = copy.retrieve("walruses")
    assert (found["verdict"], found["warnings"], copy.ids("interviewing")) == ("found", [], [])


def test_the_server_ranks_as_a_local_store_does_also_after_edits_and_a_reindex(team, store):
    chance, client = random.Random(6), sign_in(store, team, "ana")
    words = ["ferry", "kiln", "Mahesh", "budget", "glaze", "invoice", "puppy", "k8s", "数据库"]

    def write_notes(numbers):
        for n in numbers:
            body = "\n\n".join(" ".join(chance.choices(words, k=6)) for _ in range(3))
            when = f"2026-11-01T{n // 60:02}:{n % 60:02}:00Z"
            store.note(
                f"{n}",
                body,
                tags=chance.sample(words, 1),
                timestamp=when,
                supersedes=[f"{n + 1}.md"] * (n == 4),
            )
        return store.json("team", "publish", "--scope", "global")["published"]

    write_notes(range(150))
    local_id = {one["team_id"]: one["id"] for one in write_notes(range(0, 150, 3))}
    store.run("team", "logout")
    for _ in range(2):
        for query in (
            "ferry budget",
            "Mahes kubernetes",
            '"kiln glaze" in November',
            "数据库 puppy",
            "last month",
        ):
            remote = client.get("/retrieve", params={"q": query, "now": NOW.isoformat()}).json()
            local = store.retrieve(query)
            assert [local_id[r["id"]] for r in remote["results"]] == [
                r["id"] for r in local["results"]
            ]
            assert [r["score"] for r in remote["results"]] == pytest.approx(
                [r["score"] for r in local["results"]]
            )
        with team.sql() as sql:
            sql.execute("UPDATE meta SET value = 'older' WHERE key = 'index'")
        assert "team init" in team.admin("team", "serve", "--port", "0", status=1).stderr
        assert json.loads(team.admin("team", "init", "--json").stdout)["reindexed"] == 150


def test_the_fallback_runs_on_pgvector_within_grants(deploy, server, tmp_path):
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
    ana, ben = team.add_user("ana"), team.add_user("ben")
    server.script = [(400, {"error": "busy"}, {})]
    for text, scope in (
        ("Took the puppy to the vet.", "private"),
        ("The invoice went out late.", "team"),
    ):
        assert ana.post("/memories", json={"text": text, "scope": scope}).status_code == 201
    assert (
        "no vectors yet"
        in ana.get("/retrieve", params={"q": "canine doctor"}).json()["warnings"][0]
    )
    team.admin("--config", config, "team", "init")
    found, hidden = (c.get("/retrieve", params={"q": "canine doctor"}).json() for c in (ana, ben))
    assert (found["verdict"], found["results"][0]["via"]) == ("found", "vector")
    assert (hidden["fallback"]["ran"], hidden["results"]) == (True, [])


def test_two_servers_share_a_database_and_a_kill_loses_no_acknowledged_write(team):
    import httpx

    first = team.add_user("ana")
    doomed = team.serve()
    second = team.client(first.token)

    def write(number):
        if number == 40:
            doomed.kill()
        body = {"text": f"The ferry number {number} sails.", "scope": "team"}
        try:
            return (first, second)[number % 2].post("/memories", json=body).json()["id"]
        except httpx.TransportError:
            return first.post("/memories", json=body).json()["id"]

    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(write, range(80)))
    found = first.get("/retrieve", params={"q": "ferry", "limit": 200}).json()["results"]
    assert len(ids) == 80 and {result["id"] for result in found} == ids


def test_a_database_of_the_first_schema_opens_whole(deploy):
    team = deploy()
    with team.sql() as sql:
        sql.execute(
            (REPOSITORY / "fixtures/team-v1.sql")
            .read_text(encoding="utf-8")
            .partition("-- rows")[0]
        )
        sql.execute((REPOSITORY / "memclaw/team/migrations/001_start.sql").read_bytes())
        sql.execute(
            (REPOSITORY / "fixtures/team-v1.sql")
            .read_text(encoding="utf-8")
            .partition("-- rows")[2]
        )
    team.serve()
    client = team.client(team.admin("team", "token", "ana").stdout.strip())
    (result,) = client.get("/retrieve", params={"q": "ferry"}).json()["results"]
    assert (result["author"], result["scope"]) == ("ana", "team")
    assert len(client.get("/export").json()["memories"]) == 2


def test_a_missing_or_wrong_address_is_a_clear_error(monkeypatch):
    pytest.importorskip("psycopg", reason="needs the team extra")
    assert "MEMCLAW_TEAM_DSN is not set" in memclaw("team", "init", status=1).stderr
    monkeypatch.setenv("MEMCLAW_TEAM_DSN", "hunter2 is no address")
    assert "hunter2" not in memclaw("team", "init", status=1).stderr


def test_the_web_ui_signs_in_and_edits_without_overwriting(team):
    ana, browser = team.add_user("ana"), team.client(None)
    id = ana.post("/memories", json={"text": "The ferry <b>leaves</b>.", "scope": "team"}).json()[
        "id"
    ]
    version = ana.get(f"/memories/{id}").json()["version"]

    def post(path, **form):
        return browser.post(team.url + path, data=form, headers={"Origin": team.url})

    assert browser.get(f"{team.url}/").status_code == 401
    post("/sign-in", token=team.add_user("ben").token, next="/")
    assert "&lt;b&gt;" in browser.get(f"{team.url}/", params={"q": "ferry"}).text
    assert browser.get("/me").status_code == 401
    assert post("/edit", id=id, markdown="The ferry stays.", version=version).status_code < 400
    assert post("/edit", id=id, markdown="The ferry sinks.", version=version).status_code == 409
    post("/archive", id=id)
    assert ana.get("/retrieve", params={"q": "ferry"}).json()["results"] == []
    post("/restore", id=id)
    (result,) = ana.get("/retrieve", params={"q": "ferry"}).json()["results"]
    assert (result["quote"]["text"], result["author"]) == ("The ferry stays.", "ben")


def test_a_memorys_page_shows_its_real_author_and_scope(team):
    ana = team.add_user("ana")
    id = ana.post("/memories", json={"text": "The ferry leaves.", "scope": "team"}).json()["id"]
    form = {
        "id": id,
        "markdown": "---\nauthor: ben\nscope: client:acme\n---\nThe ferry stays.",
        "version": ana.get(f"/memories/{id}").json()["version"],
    }
    refused = ana.post(f"{team.url}/edit", data=form, headers={"Origin": team.url})
    assert refused.status_code == 400 and "belongs to team" in refused.text
    form["markdown"] = form["markdown"].replace("scope: client:acme\n", "")
    ana.post(f"{team.url}/edit", data=form, headers={"Origin": team.url})
    page = ana.get(f"{team.url}/memory", params={"id": id}).text
    heading = page.partition("<h1")[2].partition("</p>")[0]
    assert "The ferry stays." in heading and "by ana" in heading and ">team<" in heading
    assert "acme" not in heading


def test_other_languages_rank_as_they_do_locally(team, store):
    client = sign_in(store, team, "ana")
    notes = ("Die Stromrechnung für die Häuser ist da.", "我的猫叫年糕", "Tôi đã bán xe máy.")
    for number, note in enumerate(notes):
        store.note(f"n{number}", note)
    store.run("team", "publish", "--scope", "global")
    store.run("team", "logout")
    for query in ("Wo ist die Rechnung für das Haus?", "Haus", "猫", "Ai đã bán xe máy?"):
        remote = client.get("/retrieve", params={"q": query, "now": NOW.isoformat()}).json()
        theirs, own = (
            [(r["quote"]["text"], round(r["score"], 3), one["language"]) for r in one["results"]]
            for one in (remote, store.retrieve(query))
        )
        assert theirs == own != []


def test_sections_and_entries_rank_as_they_do_locally(team, store):
    client = sign_in(store, team, "ana")
    store.note("berths", "## Upper\n\n| gate | code |\n|-|-|\n| east | 64 |\n\n## Lower\n\nA gate.")
    store.note("diary", "## 2026-03-02\nOiled the gate.\n\n## 2026-11-05\nPainted the gate.")
    store.run("team", "publish", "--scope", "global")
    shared = store.retrieve("upper east code")["results"]
    assert {tuple(result["quote"]["columns"]) for result in shared} == {("gate", "code")}
    store.run("team", "logout")
    for query in ("upper east code", "lower gate", "gate in March", "last month"):
        remote = client.get("/retrieve", params={"q": query, "now": NOW.isoformat()}).json()
        theirs, own = (
            [(r["quote"]["text"], r["quote"]["context"], round(r["score"], 3)) for r in results]
            for results in (remote["results"], store.retrieve(query)["results"])
        )
        assert theirs == own != []


def test_why_not_takes_a_title_among_what_the_member_may_see(team):
    ana, ben = team.add_user("ana"), team.add_user("ben")
    note = {"text": "It leaves at noon", "summary": "Ferry times"}
    shared = ana.post("/memories", json=note | {"scope": "team"}).json()["id"]
    ana.post("/memories", json=note)
    asked = {"q": "boat", "id": "ferry times"}
    diagnosis = ben.get("/why-not", params=asked).json()
    assert diagnosis["id"] == shared
    assert [(fix["kind"], fix["command"]) for fix in diagnosis["actions"]] == [("advice", None)]
    ben.post("/memories", json={"text": "Noon, noon", "tags": ["noon"]})
    asked["q"] = "noon"
    assert ben.get("/why-not", params=asked).json()["status"] == "returned"
    assert ben.get("/why-not", params=asked | {"limit": 1}).json()["status"] == "outranked"
    refused = ana.get("/why-not", params=asked)
    assert refused.status_code == 404 and "2 memories" in refused.text and shared in refused.text


def test_every_team_command_prints_json(team, store):
    ran, database = set(), {"MEMCLAW_TEAM_DSN": team.dsn}

    def run(name, *arguments):
        done = invoke(store, "team", name, *arguments, "--json", env=database)
        assert done.exit_code == 0, done.output
        ran.add(f"team {name}")
        return json.loads(done.stdout)

    id = store.note("ferry", "The ferry leaves at noon.")
    run("init"), run("add-user", "ana")
    run("login", team.url, "--token", run("token", "ana")["token"])
    run("grant", "ana", "project:kite"), run("revoke", "ana", "project:kite"), run("users")
    run("publish", id), run("export", "exported"), run("unpublish", id)
    run("logout"), run("revoke-tokens", "ana")
    assert ran == {name for name in PRINTING_JSON if name.startswith("team ")}
