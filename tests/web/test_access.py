"""Who may reach the local server, and what it will never show."""

import re
import socket
import subprocess
import sys

import pytest

from tests.web.serving import PRICING, sample_store, serve, words

PAGES = ("/", "/timeline", "/clues", "/facts", "/review", "/injections", "/runs", "/archive")
PAGES += ("/add", "/forget", "/rules")
FORMS = ("/edit", "/archive", "/restore", "/review/fact", "/review/alias", "/review/skill")
FORMS += ("/add", "/purge", "/forget", "/forgotten", "/rules", "/facts/delete")
TOKEN = "a+b/c&d;e"
OUTSIDE = "---\nsummary: Zebra plans\ntags: [billing]\n---\n- zebra: unspeakable\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    store = sample_store(tmp_path_factory.mktemp("access"))
    store.write("../vault/zebra.md", OUTSIDE)
    store.write("config.yaml", "sources: [../vault]\n# unspeakable\n")
    store.write("index/note.md", OUTSIDE)
    with serve(store, MEMCLAW_TOKEN=TOKEN) as served:
        yield served


def test_every_route_needs_the_token(site):
    assert site.token == TOKEN and site.origin.startswith("http://127.0.0.1:")
    for path in (*PAGES, f"/memory?id={PRICING}", "/nowhere", "/?token=wrong", "/?token=%C3%A9"):
        response = site.stranger.get(path)
        assert response.status_code == 401 and "A token is needed" in response.text
        assert "set-cookie" not in response.headers
    for path in FORMS:
        response = site.stranger.post(path, data={"id": PRICING}, headers={"Origin": site.origin})
        assert response.status_code == 401


def test_the_address_sets_a_cookie_that_is_not_the_token(site):
    port = site.origin.rpartition(":")[2]
    for headers, status in (({}, 200), ({"Sec-Fetch-Site": "none"}, 303)):
        response = site.client.get("/facts", params={"q": "a", "token": TOKEN}, headers=headers)
        cookie = response.headers["set-cookie"]
        assert response.status_code == status and TOKEN not in cookie + response.text
        assert cookie.startswith(f"memclaw_{port}=")
        assert "HttpOnly" in cookie and "SameSite=strict" in cookie
    assert response.headers["location"] == "/facts?q=a"
    query = site.url.partition("?")[2]
    assert (
        site.client.get(f"{site.origin}//elsewhere?{query}", headers=headers).headers["location"]
        == "/"
    )


def test_the_api_takes_only_the_bearer_token(site):
    path, bearer = "/api/v1/retrieve?q=third+tier", {"Authorization": f"Bearer {TOKEN}"}
    assert "token" in site.client.get(path).json()["error"]
    assert site.stranger.get(path, headers={"Authorization": "Bearer no"}).status_code == 401
    assert site.stranger.get(path, headers=bearer).json()["results"][0]["id"] == PRICING

    misspelt = {"text": "Ferry at one", "scop": "client:acme"}
    assert "scop" in site.stranger.post("/api/v1/memories", json=misspelt, headers=bearer).text
    assert site.store.ids("ferry") == []
    made = site.stranger.post("/api/v1/memories", json={"text": "Ferry at noon"}, headers=bearer)
    path = f"/api/v1/memories/{made.json()['id']}"
    assert "Ferry at noon" in site.stranger.get(path, headers=bearer).json()["markdown"]
    assert site.stranger.delete(path, headers=bearer).status_code == 200
    assert "No memory" in site.stranger.get(path, headers=bearer).json()["error"]


def test_host_and_origin_are_checked(site):
    port, before = site.origin.rpartition(":")[2], site.store.files()
    for host, status in (
        (f"localhost:{port}", 200),
        (f"other.example:{port}", 403),
        ("localhost:1", 403),
    ):
        assert site.client.get(site.url, headers={"Host": host}).status_code == status
    for origin in ("http://other.example", "http://127.0.0.1:1", "null", None):
        headers = {"Origin": origin} if origin else {}
        for path in FORMS:
            assert site.client.post(path, data={"id": PRICING}, headers=headers).status_code == 403
    foreign = {"Origin": "http://other.example", "Authorization": f"Bearer {TOKEN}"}
    assert site.client.delete(f"/api/v1/memories/{PRICING}", headers=foreign).status_code == 403
    assert site.store.files() == before


def test_every_answer_has_the_security_headers(site):
    for client in (site.client, site.stranger):
        for path in ("/", "/nowhere", "/api/v1/clues", "/static/style.css"):
            headers = client.get(path).headers
            assert "default-src 'none'" in headers["content-security-policy"]
            assert "unsafe" not in headers["content-security-policy"]
            assert headers["x-content-type-options"] == "nosniff"


def test_nothing_outside_the_store_is_served(site):
    root = site.store.path
    links = {
        "episodes/link.md": "../vault/zebra.md",
        "episodes/folder": "../vault",
        "episodes/settings.md": "config.yaml",
        "semantic/link.md": "../vault/zebra.md",
        "archive/episodes/old.md": "../vault/zebra.md",
        "index/runs/2026-12-01T00-00-00.log": "../vault/zebra.md",
    }
    for link, target in links.items():
        (root / link).parent.mkdir(parents=True, exist_ok=True)
        try:
            (root / link).symlink_to(root / target)
        except OSError:
            pytest.skip("this account may not create symbolic links")
    assert "unspeakable" in site.store.run("retrieve", "zebra", "--no-record").stdout

    names = ("../vault/zebra.md", "zebra", str(root.parent / "vault/zebra.md"), "config.yaml")
    for id in (*names, *links, "episodes/folder/zebra.md", "index/note.md", "team.json", "\0"):
        assert "unspeakable" not in site.get("/memory", 404, id=id)
        site.post("/edit", 404, id=id, markdown="changed", version="")
        site.post("/archive", 404, id=id)
    site.post("/restore", 404, id="episodes/old.md")
    site.get("/static/..%2Fpages.py", 404)
    site.get("/runs", 404, name="../note")
    site.get("/", 404, q="zebra", why="../vault/zebra.md")
    for path in (*PAGES, "/clue?name=billing", "/?q=zebra", "/?q=billing+plans"):
        assert not re.search("unspeakable|Zebra plans", words(site.get(path))), path
    assert "outside the store are not shown" in site.get("/", q="zebra")
    assert site.store.read("../vault/zebra.md") == OUTSIDE


def test_a_named_scope_hides_the_others(site, tmp_path):
    acme = "episodes/2026-11-10_acme-renewal.md"
    site.get("/memory", id=acme)
    store = sample_store(tmp_path)
    store.write("semantic/acme.md", "---\nscope: client:acme\n---\n- Acme: renews\n")
    store.write("archive/episodes/old.md", "---\nscope: client:acme\n---\nAcme left\n")
    store.write("index/runs/2026-12-01T00-00-00.log", "episode    Acme called\n")
    with serve(store, "--project", "lantern") as narrow:
        narrow.get("/memory", 404, id=acme)
        narrow.post("/archive", 404, id=acme)
        narrow.post("/restore", 404, id="episodes/old.md")
        for path in (*PAGES, "/?q=renew+sign-on"):
            assert "acme" not in narrow.get(path).lower(), path


def test_serve_says_why_it_cannot_start(store):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        refusal = store.run("serve", "--port", port, status=1)
    assert f"127.0.0.1:{port}" in refusal.stderr and "--port" in refusal.stderr
    assert not refusal.stdout

    script = "import sys; sys.modules['uvicorn'] = None; from memclaw.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "serve"], capture_output=True, text=True)
    assert done.returncode == 1 and 'pip install ".[web]"' in done.stderr
