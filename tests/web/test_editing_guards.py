"""What the forms must not show or change, and the cases that need no browser."""

import json
import re

import pytest

from tests.web.serving import field, serve, words

ACME = "---\nscope: client:acme\n---\n"


def forget(site, subject, **fields):
    seen = field(site.post("/forget", 200, subject=subject, **fields), "seen")
    return site.post("/forget", 200, subject=subject, seen=seen, **fields)


def test_a_named_scope_bounds_every_form(store):
    moved = store.note("moved", "The walrus is unspeakable", scope="client:acme")
    store.note("feedback_acme", "Never say unspeakable", scope="client:acme")
    store.note("gone", "An unspeakable narwhal", scope="client:acme")
    store.write("USER.md", f"{ACME}- unspeakable\n")
    store.write("semantic/acme.md", f"{ACME}- Acme: unspeakable\n")
    store.write("skills/a.draft.json", json.dumps({"scope": "client:acme", "name": "unspeakable"}))
    name = store.open(all_scopes=True).forget("narwhal").archived
    with serve(store) as wide:
        wide.save(moved, "The walrus is public")
        assert "unspeakable" in wide.get("/memory", id=moved, earlier=1)
    before = store.files()
    with serve(store, "--project", "lantern") as site:
        for path in ("/rules", "/add", "/forget", "/archive", "/review", f"/memory?id={moved}"):
            assert not re.search("unspeakable|acme|gone|Version 1", site.get(path)), path
        for id in (
            "USER.md",
            "skills/a.draft.json",
            "episodes/gone.md",
            "archive/episodes/gone.md",
        ):
            for path in ("/memory", "/edit", "/purge"):
                site.get(path, 404, id=id)
            site.post("/edit", 404, id=id, markdown="changed", version="")
            site.post("/purge", 404, id=id)
        for path in ("/memory", "/edit"):
            site.get(path, 404, id=moved, earlier=1)
        site.get("/forgotten", 404, name=name)
        site.get("/facts/delete", 404, entity="Acme", scope="client:acme")
        site.post("/facts/delete", 404, file="semantic/acme.md", key="Acme")
        site.post("/rules", 404, file="USER.md", text="More")
        for action in ("restore", "purge"):
            site.post("/forgotten", 404, name=name, action=action)
        assert "No line in view" in site.post("/forget", 200, subject="unspeakable")
        for path in ("/add", "/rules"):
            assert "not in view" in site.post(path, 400, text="More", scope="client:acme")
        assert "not in view" in site.save(moved, f"{ACME}The walrus", 400)
    assert store.files() == before


def test_no_form_follows_a_link_out_of_the_store(store):
    outside = store.write("../vault/zebra.md", "- zebra: unspeakable\n")
    id = store.note("plain", "Plain words")
    version = f"archive/revised/{id}.versions/version.txt"
    for link in ("USER.md", "skills/a/SKILL.md", "episodes/feedback_a.md", version):
        (store.path / link).parent.mkdir(parents=True, exist_ok=True)
        try:
            (store.path / link).symlink_to(outside)
        except OSError:
            pytest.skip("this account may not create symbolic links")
    with serve(store) as site:
        assert "unspeakable" not in site.get("/rules") + site.post("/forget", 403, subject="zebra")
        site.get("/memory", 404, id=id, earlier=1)
        site.post("/rules", 404, file="USER.md", text="More")
        for name in ("USER.md", "skills/a/SKILL.md", "archive/episodes/../../episodes/plain.md"):
            site.get("/memory", 404, id=name)
            site.post("/edit", 404, id=name, markdown="changed", version="")
    assert outside.read_text() == "- zebra: unspeakable\n"


def test_only_our_own_form_is_handed_back(store):
    with serve(store) as site:
        for origin, is_kept in ((site.origin, True), ("http://other.example", False), ("", False)):
            headers = {"Origin": origin} if origin else {}
            for client in (site.stranger, site.client):
                fields = {"text": "Planted words", "scope": "no scope"}
                answer = client.post("/add", data=fields, headers=headers)
                assert answer.status_code >= 400 and ("Planted words" in answer.text) == is_kept
                assert "default-src 'none'" in answer.headers["content-security-policy"]


def test_a_fault_that_the_file_had_stops_no_edit(store):
    store.write(id := "episodes/old.md", "---\nconfidence: sure\ndate: 2026-01-02\n---\nWords\n")
    with serve(store) as site:
        site.save(id, text := "---\ndate: 2026-01-02\nconfidence: sure\n---\nMore words\n")
    assert store.read(id) == text


def test_what_is_done_already_is_no_failure(store):
    id = store.note("ferry", "At noon")
    with serve(store) as site:
        version = field(site.get("/edit", id=id), "version")
        store.note("ferry", "At one")
        site.post("/edit", id=id, markdown=store.read(id), version=version)
        store.open().delete(id)
        site.post("/archive", id=id)
        store.open().restore(id)
        site.post("/restore", id=id)
        # The same forms again are new wishes, since another came between them.
        site.post("/archive", id=id)
        assert not (store.path / id).exists()


def test_a_memory_that_becomes_wholly_private_is_still_saved(store):
    id = store.note("ferry", "At noon")
    with serve(store) as site:
        fields = {"id": id, "version": field(site.get("/edit", id=id), "version")}
        fields["markdown"] = "<private>At noon</private>\n"
        answer = site.client.post(
            "/edit", data=fields, headers={"Origin": site.origin}, follow_redirects=True
        )
        assert answer.status_code == 200 and "Saved." in words(answer.text)
        assert "At noon" not in answer.text and "<private>At noon" in store.read(id)


def test_a_forget_can_be_purged_later(store):
    store.note("pets", "The cat sleeps.\n\nThe axolotl swims.")
    with serve(store) as site:
        forget(site, "axolotl")
        site.post("/forgotten", 200, name=field(site.get("/forget"), "name"), action="purge")
        assert "Nothing. What you forget" in site.get("/forget")
    assert not any(b"axolotl" in content for content in store.files().values())


def test_long_lists_come_in_pages(store):
    for number in range(60):
        store.note(f"feedback_{number}", f"Rule number {number}.")
        store.write(f"archive/episodes/{number}.md", f"Archived number {number}.\n")
    with serve(store) as site:
        for path in ("/rules", "/archive"):
            both = site.get(path) + site.get(path, page=2)
            assert sorted(map(int, re.findall(r"number (\d+)\.", both))) == list(range(60))
            assert both.count('rel="next"') == both.count('rel="prev"') == 1
