"""The pages as a team server uses them, here over a local store."""

import httpx
import pytest

from tests.web.serving import PRICING, field, running, sample_store


@pytest.fixture
def client(tmp_path):
    from memclaw.core.errors import UnauthorizedError
    from memclaw.web.api import create_api
    from memclaw.web.local_backend import LocalBackend
    from memclaw.web.pages import add_pages

    class Authored(LocalBackend):
        def timeline(self, *arguments):
            page = super().timeline(*arguments)
            return page._replace(entries=[one._replace(author="Odile") for one in page.entries])

    store = sample_store(tmp_path)
    backend = Authored(store.open())

    def backend_for(request):
        if request.cookies.get("memclaw_token") != "right":
            raise UnauthorizedError("The token has expired.")
        return backend

    app = create_api(backend_for)
    add_pages(app, backend_for, has_login=True)
    with (
        running(app) as origin,
        httpx.Client(
            base_url=origin, headers={"Origin": origin}, trust_env=False, timeout=60
        ) as client,
    ):
        yield client
    backend.library.index.close()
    store.close()


def test_signing_in_leads_to_the_page_that_was_asked_for(client):
    form = client.get("/timeline?page=1")
    assert form.status_code == 401 and "expired" not in form.text
    assert client.get("/api/v1/clues").json() == {"error": "The token has expired."}

    def sign_in(token):
        fields = {"token": token, "next": field(form.text, "next")}
        return client.post("/sign-in", data=fields, follow_redirects=True)

    assert "not a token" in sign_in("two; words").text
    assert "expired" in sign_in("wrong").text
    assert "by Odile" in sign_in(" right\n").text
    assert client.post("/sign-out", follow_redirects=True).status_code == 401
    draft = {"id": PRICING, "markdown": "Typed words", "version": ""}
    assert "Typed words</textarea>" in client.post("/edit", data=draft).text


def test_the_cookie_is_guarded(client):
    fields = {"token": "right", "next": "//other.example"}
    plain = client.post("/sign-in", data=fields)
    cookie = plain.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    assert plain.headers["location"] == "/"
    behind_tls = {"Origin": "https://team.example", "Host": "team.example"}
    assert (
        "Secure" in client.post("/sign-in", data=fields, headers=behind_tls).headers["set-cookie"]
    )
    for path in ("/sign-in", "/sign-out", "/archive"):
        foreign = client.post(path, data=fields, headers={"Origin": "https://other.example"})
        assert foreign.status_code == 403
