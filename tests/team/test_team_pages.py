"""A team's pages in Chromium."""

import pytest

from tests.web import test_editing
from tests.web.test_editing import TYPED, expect, press, save

browser, context, pytestmark = test_editing.browser, test_editing.context, test_editing.pytestmark


@pytest.fixture
def ana(team):
    return team.add_user("ana")


@pytest.fixture
def id(ana):
    return ana.post("/memories", json={"text": "The ferry leaves.", "scope": "team"}).json()["id"]


def signed_in(context, team, token, path="/"):
    page = context.new_page()
    page.goto(team.url + path)
    page.get_by_label("Paste the token").fill(token)
    press(page, "Sign in")
    return page


def test_a_link_from_another_site_opens_but_its_form_does_nothing(context, team, ana, id):
    page = signed_in(context, team, ana.token)
    # The same server under another name is another site to a browser.
    elsewhere = f"{team.url.replace('127.0.0.1', 'localhost')}/chat"
    chat = f"""<main><a href="{team.url}/memory?id={id}">Look</a>
        <form method="post" action="{team.url}/edit"><input name="markdown" value="Planted">
        <button>Send</button></form></main>"""
    page.route(elsewhere, lambda route: route.fulfill(body=chat, content_type="text/html"))
    page.goto(elsewhere)
    press(page, "Look", "link")
    expect(page.locator(".lines")).to_contain_text("The ferry leaves.")
    page.goto(elsewhere)
    press(page, "Send")
    expect(page.get_by_role("heading")).to_have_text("Not allowed")
    assert "Planted" not in page.content()


def test_a_reader_reads_the_archive_and_gets_no_buttons(context, team, ana, id):
    hidden = ana.post("/memories", json={"text": "Unspeakable plans."}).json()["id"]
    for one in (id, hidden):
        version = ana.get(f"/memories/{one}").json()["version"]
        form = {"id": one, "markdown": "The ferry stays.", "version": version}
        ana.post(f"{team.url}/edit", data=form, headers={"Origin": team.url})
        ana.delete(f"/memories/{one}")
    ben = team.add_user("ben")
    team.admin("team", "grant", "ben", "team", "--level", "read")
    page = signed_in(context, team, ben.token, "/archive")
    assert page.locator(".entries li").count() == 1 and page.locator(".entries form").count() == 0
    press(page, "The ferry stays.", "link")
    assert page.locator("main button, main .button").count() == 0
    page.locator(".versions a").click()
    expect(page.locator(".lines")).to_contain_text("The ferry leaves.")
    for name in (hidden, f"archive/{hidden}"):
        assert page.goto(f"{team.url}/memory?id={name}&earlier=1").status == 404
    assert page.goto(f"{team.url}/purge?id=archive/{id}").status == 403
    for name, status in ((id, 403), (hidden, 404)):
        purge = ben.post(f"{team.url}/purge", data={"id": name}, headers={"Origin": team.url})
        assert purge.status_code == status


def test_an_edit_that_would_be_mangled_or_reverted_is_refused(context, team, ana, id):
    before = ana.get(f"/memories/{id}").json()
    page = signed_in(context, team, ana.token, f"/edit?id={id}")
    for line, cause in (
        ("tags: [open", "is not valid YAML"),
        ("timestamp: 2026-04-31", "is not a date"),
        ("scope: client:acme", "belongs to team"),
        ("metadata: {scope: 'client:acme'}", "belongs to team"),
        ("shared_with: system", "belongs to team"),
    ):
        save(page, text := f"---\n{line}\n---\nThe ferry stays.")
        expect(page.get_by_role("alert")).to_contain_text(cause)
        expect(page.get_by_label("Markdown")).to_have_value(text)
    assert ana.get(f"/memories/{id}").json() == before
    save(page, before["markdown"].replace("leaves", "stays"))
    expect(page.get_by_role("status")).to_have_text("Saved.")


def test_a_new_memory_outlasts_a_lost_sign_in_and_can_be_purged(context, team, ana):
    page = signed_in(context, team, ana.token, "/add")
    offered = page.locator("datalist option").evaluate_all("all => all.map(one => one.value)")
    assert offered == ["private", "team"]
    page.get_by_label("What should be remembered?").fill(TYPED)
    page.get_by_label("Scope").fill("team")
    team.admin("team", "revoke-tokens", "ana")
    press(page, "Remember")
    expect(page.get_by_role("alert")).to_contain_text("no longer signed in")
    token = team.admin("team", "token", "ana").stdout.split()[-1]
    signed_in(context, team, token)
    press(page, "Remember")
    expect(page.locator(".lines")).to_contain_text("quince")
    assert team.add_user("ben").get("/retrieve", params={"q": "quince"}).json()["results"]
    press(page, "Purge…", "link")
    press(page, "Purge for good")
    assert team.client(token).get("/export").json()["memories"] == []


def test_a_form_that_is_sent_to_two_servers_succeeds_on_both(team, ana, id):
    first, version = team.url, ana.get(f"/memories/{id}").json()["version"]
    team.serve()
    edit = {"markdown": "The ferry stays.", "version": version}
    for path, fields in (("/edit", edit), ("/archive", {}), ("/restore", {})):
        for url in (first, team.url):
            answer = ana.post(url + path, data={"id": id} | fields, headers={"Origin": url})
            assert answer.status_code == 303, answer.text
