"""On a team nobody's edit is silently undone, and what is unpublished stays gone."""

import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from memclaw.library.publish import team_copies
from tests.support import REPOSITORY, Store
from tests.team import conftest

cluster, deploy = conftest.cluster, conftest.deploy
WHEN = "2026-11-01T10:00:00Z"


class Office:
    """Ana publishes from a store. Ben works on the server, and Cleo sees only `team`."""

    def __init__(self, team, store):
        self.team, self.store = team, store
        self.ana, self.ben, self.cleo = map(team.add_user, ("ana", "ben", "cleo"))
        with team.sql() as sql:
            sql.execute("INSERT INTO scopes VALUES ('client:acme')")
            sql.execute(
                "INSERT INTO grants VALUES ('ana', 'client:acme', 2), ('ben', 'client:acme', 2)"
            )
        store.run("team", "login", team.url, stdin=self.ana.token)

    def write(self, text="The ferry leaves at noon.", name="ferry", **fields):
        return self.store.note(name, text, timestamp=WHEN, **fields)

    def publish(self, *options, name="ferry"):
        done = self.store.json("team", "publish", name, "--all-scopes", *options)
        return done["published"][0]["team_id"]

    def conflict(self, name="ferry", store=None):
        said = (store or self.store).run("team", "publish", name, "--all-scopes", status=1).stderr
        assert "--force" in said
        return " ".join(said.split())

    def edit(self, id, text, by=None, version=None):
        client = by or self.ben
        version = version or client.get(f"/memories/{id}").json()["version"]
        form = {"id": id, "markdown": text, "version": version}
        return client.post(f"{self.team.url}/edit", data=form, headers={"Origin": self.team.url})

    def seen(self, by=None):
        memories = (by or self.ben).get("/export").json()["memories"]
        return [(m["markdown"].splitlines()[-1], m["archived"]) for m in memories]

    def other_device(self, path):
        shutil.copytree(self.store.path, path, ignore=shutil.ignore_patterns("index", ".locks"))
        return Store(path)

    def tables_with(self, word):
        with self.team.sql() as sql:
            tables = sql.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'memclaw'")
            return [
                table
                for (table,) in tables.fetchall()
                if word in str(sql.execute(f"SELECT t::text FROM {table} t").fetchall()).lower()
            ]


@pytest.fixture
def office(deploy, store):
    team = deploy()
    team.serve()
    return Office(team, store)


@pytest.mark.parametrize(("edits", "archives"), [(True, True), (True, False), (False, True)])
def test_a_mates_work_stays_or_is_a_conflict(office, edits, archives):
    office.write()
    id = office.publish()
    if edits:
        office.edit(id, "The ferry leaves at one.")
    if archives:
        office.ben.delete(f"/memories/{id}")
    theirs = [(f"The ferry leaves at {'one' if edits else 'noon'}.", archives)]
    assert "by ben" in office.store.json("team", "publish", "ferry")["kept"][0]
    assert office.seen() == theirs
    office.write("The ferry leaves at dusk.")
    assert "by ben" in office.conflict() and office.seen() == theirs
    office.publish("--force")
    assert office.seen() == [("The ferry leaves at dusk.", False)]


def test_a_new_scope_moves_the_copy_with_its_edit_and_a_stale_device_cannot_widen_it(
    office, tmp_path
):
    office.write()
    office.edit(office.publish(), "The ferry leaves at one.")
    stale = office.other_device(tmp_path / "stale")
    office.write(scope="client:acme")
    id = office.publish()
    assert id.startswith("team/client/acme/")
    assert office.seen() == [("The ferry leaves at one.", False)]
    assert office.ben.get("/retrieve", params={"q": "ferry"}).json()["results"][0]["id"] == id
    assert "moved" in office.conflict(store=stale)
    assert office.seen(office.cleo) == []
    assert office.cleo.get("/retrieve", params={"q": "ferry"}).json()["results"] == []

    office.write()
    assert "edited by ben" in office.conflict() and office.seen(office.cleo) == []
    office.publish("--force")
    assert office.seen() == office.seen(office.cleo) == [("The ferry leaves at noon.", False)]


def test_a_copy_that_cannot_move_is_named(office):
    office.write()
    office.publish()
    office.write(scope="client:birch")
    said = office.store.run("team", "publish", "ferry", "--all-scopes", status=1).stderr
    assert "memclaw team unpublish episodes/ferry.md" in " ".join(said.split())


def test_a_renamed_file_keeps_its_copy(office, tmp_path):
    old = office.write()
    office.edit(office.publish(), "The ferry leaves at one.")
    (office.store.path / old).rename(office.store.path / "episodes/boat.md")
    unknowing = office.other_device(tmp_path / "other")
    (unknowing.path / "published.json").unlink()
    assert "edited by ben" in office.conflict("boat", unknowing)
    assert "/boat-" in office.publish(name="boat")
    assert office.seen() == [("The ferry leaves at one.", False)]

    (office.store.path / "episodes/boat.md").unlink()
    office.write(name="ship", scope="client:acme")
    office.publish(name="ship")
    assert office.seen(office.cleo) == [] and len(office.seen()) == 1


def test_a_stale_device_does_not_undo_its_owners_later_version(office, tmp_path):
    office.write()
    office.publish()
    stale = office.other_device(tmp_path / "stale")
    office.write("The ferry leaves at dusk.")
    office.publish()
    assert "earlier version" in office.conflict(store=stale)
    office.write()
    office.publish()
    assert office.seen() == [("The ferry leaves at noon.", False)]


def test_the_api_refuses_a_conflict_whole_and_an_earlier_clients_copy_moves(office):
    def publish(*texts):
        origins = ("episodes/ferry.md", "episodes/kiln.md")
        memories = [{"text": t, "origin": o} for t, o in zip(texts, origins, strict=False)]
        return office.ana.post("/publish", json={"scope": "team", "memories": memories})

    publish("At ten.")
    (id,) = publish("At noon.").json()["ids"]
    office.edit(id, "At one.")
    assert publish("At noon.").json()["ids"] == [id]
    assert publish("At dusk.", "The kiln is hot.").status_code == 409
    assert office.seen() == [("At one.", False)]
    office.write(scope="client:acme")
    office.conflict()
    assert office.seen(office.cleo) == [] and office.seen() == [("At one.", False)]

    note = {"text": "The glaze is green.", "scope": "team"}
    id = office.ana.post("/memories", json=note).json()["id"]
    for archiver, status in ((office.ana, 201), (office.ben, 409)):
        archiver.delete(f"/memories/{id}")
        assert office.ana.post("/memories", json=note).status_code == status


def test_of_writers_at_once_one_wins_and_the_others_are_told(office):
    def publish(text):
        memories = [{"text": text, "origin": "a.md"}]
        return office.ana.post("/publish", json={"scope": "team", "memories": memories})

    (id,) = publish("At noon.").json()["ids"]
    version = office.ben.get(f"/memories/{id}").json()["version"]
    with ThreadPoolExecutor(3) as pool:
        attempts = {
            "At one.": pool.submit(office.edit, id, "At one.", office.ben, version),
            "At two.": pool.submit(office.edit, id, "At two.", office.cleo, version),
            "At three.": pool.submit(publish, "At three."),
        }
    (winner,) = [text for text, done in attempts.items() if done.result().status_code != 409]
    assert office.seen() == [(winner, False)]
    version = office.ben.get(f"/memories/{id}").json()["version"]
    office.cleo.delete(f"/memories/{id}")
    late = office.edit(id, "At four.", version=version)
    assert late.status_code == 409 and "At four." in late.text


@pytest.mark.parametrize("is_renamed", [False, True])
def test_the_named_command_removes_every_trace_and_nothing_brings_it_back(
    office, tmp_path, is_renamed
):
    store, id = office.store, office.write("The quokka naps.", "quokka", tags=["quokka"])
    office.edit(office.publish(name="quokka"), "The quokka sleeps.")
    stale = office.other_device(tmp_path / "stale")
    if is_renamed:
        (store.path / id).rename(store.path / (id := "episodes/a quokka.md"))
    (copy,) = team_copies(store.path, [id, office.write("Never sent.", "unsent")])
    assert (copy.id, copy.is_certain) == (id, not is_renamed)
    (store.path / id).unlink()
    assert {"memories", "revisions", "postings"} <= set(office.tables_with("quokka"))
    store.run(*shlex.split(copy.command)[1:])
    assert team_copies(store.path, [id]) == [] and "quokka" not in store.read("published.json")

    assert "removed" in office.conflict("quokka", stale)
    (stale.path / "episodes/quokka.md").rename(stale.path / "episodes/pet.md")
    office.conflict("pet", stale)
    old_client = {"scope": "team", "memories": [{"text": "quokka", "origin": "episodes/quokka.md"}]}
    for scope in ("team", "client:acme"):
        assert office.ana.post("/publish", json=old_client | {"scope": scope}).status_code == 409
    assert office.tables_with("quokka") == []


def test_what_was_unpublished_here_goes_back_only_by_name(office):
    office.write()
    office.publish()
    office.store.run("team", "unpublish", "ferry")
    office.store.run("team", "publish", "--scope", "global", status=1)
    assert office.seen() == []
    office.publish()
    assert len(office.seen()) == 1


def test_a_store_without_receipts_may_have_published_if_it_is_signed_in(store):
    id = store.note("ferry", "The ferry leaves at noon.")
    assert team_copies(store.path, [id]) == []
    store.write("team.json", "{}")
    assert team_copies(store.path, [id]) == [(id, f"memclaw team unpublish {id}", False)]


@pytest.mark.parametrize(("schema", "status"), [(1, 200), (2, 409)])
def test_a_database_of_each_schema_opens_whole(deploy, schema, status):
    team = deploy()
    sample = (REPOSITORY / f"fixtures/team-v{schema}.sql").read_text(encoding="utf-8")
    before, _, rows = sample.partition("-- rows")
    with team.sql() as sql:
        sql.execute(before)
        for migration in sorted((REPOSITORY / "memclaw/team/migrations").glob("*.sql"))[:schema]:
            sql.execute(migration.read_bytes())
        sql.execute(rows)
    team.serve()
    ana = team.client(team.admin("team", "token", "ana").stdout.strip())
    assert len(ana.get("/export").json()["memories"]) == 2
    body = {"scope": "team", "memories": [{"text": "Hot.", "origin": "episodes/kiln.md"}]}
    assert ana.post("/publish", json=body).status_code == status
    assert ana.post("/purge", json={"id": "team/0123456789abcdef"}).json()["purged"]


def test_a_long_summary_is_published_whole(office):
    office.write(summary="The ferry is late. " * 60 + "Blame the quokka.")
    id = office.publish()
    assert "Blame the quokka." in office.ben.get(f"/memories/{id}").json()["markdown"]
