"""The first page, the search and the records, in Chromium."""

import json
import re
import shlex
from contextlib import ExitStack
from datetime import date, timedelta

import pytest

from memclaw.core.settings import Weights, camel_case
from tests.support import Store
from tests.web.serving import PRICING, sample_store, serve
from tests.web.test_browser import (  # noqa: F401
    COLOURS,
    UNFOLD_ALL,
    browser,
    follow,
    luminance,
    playwright,
    pytestmark,
    tab_to,
)

expect = playwright.expect
NOW = "2026-12-25T12:00:00Z"
NOTES, ON_SAILING = 2000, 766


@pytest.fixture
def visit(browser):  # noqa: F811
    """Opens a store, or a running site, without JavaScript. Nothing may load from elsewhere."""
    with ExitStack() as stack:

        def visit(site, *options, **settings):
            if isinstance(site, Store):
                site = stack.enter_context(serve(site, *options, MEMCLAW_NOW=NOW))
            settings = {"base_url": site.origin, "java_script_enabled": False} | settings
            page = stack.enter_context(browser.new_context(**settings)).new_page()
            page.on(
                "request", lambda sent: strays.extend([sent.url] * (site.origin not in sent.url))
            )
            page.on("console", lambda said: strays.extend([said.text] * ("Policy" in said.text)))
            page.set_default_timeout(15_000)
            page.goto(site.url)
            return page

        strays = []
        yield visit
    assert strays == []


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A note a day. Each says less of the harbour than the one after it."""
    store = Store(tmp_path_factory.mktemp("large") / "store")
    for n in range(NOTES):
        day = date(2026, 12, 20) - timedelta(days=n)
        body = f"The harbour took in cargo{n}. " + " ".join(f"w{n}x{k}" for k in range(n // 25))
        fields = {"tags": ["crew/deck"] * (n % 10 == 0), "clues": ["sailing"] * (n < ON_SAILING)}
        store.note(f"n{n}", body, timestamp=f"{day}T10:00:00Z", summary=f"Entry {n}", **fields)
    store.run("index")
    with serve(store, MEMCLAW_NOW=NOW) as site:
        yield site


def prompt(store, monkeypatch, text, at="2026-12-24T09:00:00Z", **payload):
    store.write("config.yaml", "injection: {deadline: 30}")
    monkeypatch.setenv("MEMCLAW_NOW", at)
    host = "claude-code" if "hook_event_name" in payload else "before-llm"
    return store.run("hook", host, stdin=json.dumps({"prompt": text} | payload)).stdout


def ask_why(page, query, name, more=""):
    page.goto(f"/?q={query}{more}")
    page.get_by_label("Expected another memory?").fill(name)
    page.get_by_role("button", name="Why not?").click()
    return page.locator(".diagnosis")


def titles(page):
    return page.locator(".entries .title").all_inner_texts()


def test_an_empty_store_offers_a_form_and_next_steps(store, visit):
    store.run("init")
    page = visit(store)
    commands = page.get_by_role("region", name="Next steps").locator("pre").all_inner_texts()
    assert len(commands) == 4 and commands[0].endswith(" install")
    for command in commands:
        _, flag, place, *rest = shlex.split(command)
        assert (flag, place) == ("--store", str(store.path))
        store.run(*rest, "--help")
    page.locator("textarea").fill("The spare key is under the heron.")
    page.locator("main form button.primary").click()
    page.get_by_role("link", name="Home").click()
    expect(page.get_by_role("region", name="Learnt lately")).to_contain_text("spare key")
    expect(page.get_by_text("Next steps")).to_have_count(0)


def test_a_store_with_only_a_folder_outside_is_not_said_to_know_nothing(store, tmp_path, visit):
    Store(tmp_path / "vault").write("heron.md", "The spare key is under the heron.")
    store.run("sources", "add", tmp_path / "vault")
    page = visit(store)
    expect(page.get_by_role("heading", level=1)).to_have_text("The store itself is empty")
    assert "outside the store are searched" in page.content() and "heron" not in page.content()


def test_the_first_page_tells_what_memory_did(tmp_path, monkeypatch, visit):
    store = sample_store(tmp_path)
    store.note("new", "Moored at Gullhaven. <private>by night</private>", timestamp=NOW)
    store.write("semantic/_pending.md", "- Felix role: juggler (confidence: low)\n")
    prompt(store, monkeypatch, "Mahesh's third tier", at="2026-10-01T09:00:00Z")
    prompt(store, monkeypatch, "Mahesh's third tier", at="2026-12-23T09:00:00Z")
    for text in ("Mahesh's third tier", "zeppelin hangar doors"):
        prompt(store, monkeypatch, text)
    tokens = sum(one["tokens"] for one in store.open().injections(3))
    page = visit(store)
    assert "Moored at Gullhaven" in titles(page)[0] and "by night" not in page.content()
    expect(page.get_by_role("region", name="Awaits review")).to_contain_text("juggler")
    assert page.locator(".figures b").all_inner_texts() == ["3", "2", str(tokens)]

    chart = page.get_by_role("img", name=re.compile("Prompts a day.*3 prompts, 2 injections"))
    full = chart.bounding_box()["height"]
    heights = [bar.bounding_box()["height"] / full for bar in chart.locator(".whole, .part").all()]
    assert heights == pytest.approx([0.5, 0.5, 1, 0.5], abs=0.03)
    page.get_by_text("As a table").click()
    expect(page.get_by_role("row").nth(1)).to_have_text(re.compile(r"2026-12-24\s*2\s*1\s*\d"))
    page.get_by_role("searchbox").fill("third tier")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text("Found")


def test_why_not_takes_a_title_and_the_limit_and_gives_the_true_rank(large, visit):
    page = visit(large)
    ranked = large.store.ids("harbour", limit=1000)
    deep, near = (f"Entry {re.search(r'[0-9]+', ranked[at])[0]}" for at in (702, 11))
    expect(ask_why(page, "harbour", deep)).to_contain_text("It ranks 703")
    expect(ask_why(page, "harbour", near, "&limit=15")).to_contain_text("returned, as result 12")
    ask_why(page, "harbour", near).get_by_role("link", name="Show 12 results").click()
    expect(page.locator(".sought h3")).to_have_text(f"12 {near}")


@pytest.mark.parametrize("button", ["Add the alias", "Add the tag", "Restore it"])
def test_a_button_applies_the_fix_and_the_page_shows_the_result(store, visit, button):
    id = store.note("pup", "Took the puppy to the vet.", summary="Puppy day", tags=["puppy"])
    query, name = ("puppy", "pup") if button == "Restore it" else ("hound", "Puppy day")
    if button == "Restore it":
        store.run("delete", id)
    page = visit(store)
    card = ask_why(page, query, name, "&w.summary=3")
    expect(page.locator(".result")).to_have_count(0)
    card.get_by_role("button", name=button).dblclick()
    expect(card).to_contain_text("returned, as result 1")
    expect(page.locator(".sought")).to_contain_text("Puppy day")
    assert "w.summary=3" in page.url
    (result,) = store.retrieve(query)["results"]
    assert result["tags"] == ["puppy", *["hound"] * (button == "Add the tag")]


def test_why_not_lets_one_choose_between_namesakes(store, visit):
    for name in ("first", "second"):
        store.note(name, f"The {name} ferry.", summary="Ferry times")
    page = visit(store)
    ask_why(page, "second", "ferry times")
    page.locator(".entries li", has_text="first.md").get_by_role("link").click()
    expect(page.locator(".diagnosis")).to_contain_text("It lacks: second")


def test_every_member_of_a_large_clue_can_be_reached(large, visit):
    page, seen = visit(large), []
    page.get_by_role("link", name="sailing").click()
    while (older := page.get_by_role("link", name="Older")).count():
        seen += titles(page)
        older.click()
    assert seen + titles(page) == [f"Entry {n}" for n in range(ON_SAILING)]


def test_a_long_timeline_has_pages_months_and_tags(large, visit):
    page = visit(large)
    follow(page, "nav a:text-is('Timeline')")
    tab_to(page, "a:text-is('Skip the list')")
    page.keyboard.press("Enter")
    follow(page, "[aria-label='Page 40']")
    assert titles(page) == [f"Entry {n}" for n in range(1950, 2000)]
    page.get_by_role("link", name="2024 366").click()
    page.get_by_role("link", name="Feb 2024 29").click()
    days = page.locator(".entries time").all_inner_texts()
    assert days == [f"2024-02-{day:02}" for day in range(29, 0, -1)]
    page.get_by_role("link", name="#crew/deck").first.click()
    page.get_by_role("link", name="Older").click()
    assert titles(page) == [f"Entry {n}" for n in range(500, 1000, 10)]
    page.goto("/timeline?tag=Crew")
    expect(page.get_by_role("heading", level=1)).to_have_text("#Crew 200")
    page.goto("/timeline?page=99")
    page.get_by_role("link", name="Newer").click()
    assert titles(page)[-1] == "Entry 1999"


def test_the_labels_of_the_weights_are_true(store, visit):
    store.note("old", "The ferry leaves from pier nine.", summary="Old", confidence="low")
    store.note("new", "The ferry now leaves from the mole.", summary="New", supersedes=["old"])
    page = visit(store)

    def tried(name, value):
        """What the label says of the weight, and what is left of the older note's score."""
        page.goto(f"/?q=ferry+pier&w.{name}={value}")
        label = page.locator("fieldset", has=page.locator(f"[name='w.{name}']")).locator(".scale")
        older = page.locator(".result", has=page.get_by_role("link", name="Old", exact=True))
        totals = older.locator(".total").all_inner_texts()
        return label.inner_text(), float(totals[0].split()[-1]) if totals else 0

    (label, whole), (_, usual) = tried("superseded", 1), tried("superseded", 0.5)
    assert label == "1 keeps all of it, and 0 keeps nothing."
    assert whole > usual > tried("superseded", 0)[1] == 0
    label, untouched = tried("confidence", 0)
    assert label.startswith("0 takes nothing") and untouched > tried("confidence", 1)[1]
    assert tried("history", 0)[1] == tried("history", 9)[1] and "nothing" in tried("history", 0)[0]
    assert page.locator("fieldset input").count() == len(set(map(camel_case, Weights._fields)))


def test_a_miss_because_of_scope_says_so_and_its_link_agrees(store, monkeypatch, visit):
    store.note("key", "The kiln fires at cone six.", scope="project:pottery")
    monkeypatch.setenv("MEMCLAW_PROJECT", "garden")
    prompt(store, monkeypatch, "Which cone does the kiln fire at?")
    store.note("later", "The kiln fires slowly at cone ten.", timestamp="2026-12-25T00:00:00Z")
    page = visit(store)
    page.goto("/injections")
    row = page.locator(".prompts > li")
    expect(row).to_contain_text("saw global, project:garden")
    expect(row).to_contain_text("A match lies in project:pottery, which this prompt could not see")
    row.locator(".title").click()
    expect(page.locator(".verdict")).to_contain_text("Nothing found")
    page.get_by_role("link", name="Search everything in view").click()
    expect(page.locator(".result", has_text="cone six")).to_be_visible()

    narrow = visit(store, "--project", "garden")
    narrow.goto("/injections")
    expect(narrow.locator(".prompts > li")).to_have_count(1)
    assert "pottery" not in narrow.content()


def test_a_skipped_memory_is_named_and_a_prompt_never_finds_itself(tmp_path, monkeypatch, visit):
    store, turn = sample_store(tmp_path), {"hook_event_name": "UserPromptSubmit", "session_id": "a"}
    for text in ("Mahesh's third tier", "Mahesh's third tier", "The zeppelin hangar has red doors"):
        prompt(store, monkeypatch, text, **turn)
    prompt(store, monkeypatch, "", hook_event_name="SessionEnd", session_id="a")
    page = visit(store)
    page.goto("/injections?show=silent")
    again = page.locator(".prompts > li", has_text="third tier")
    expect(again).to_contain_text("The conversation has it already")
    expect(again.locator(".held a", has_text=PRICING)).to_be_visible()
    page.get_by_role("link", name="zeppelin hangar").click()
    expect(page.locator(".verdict")).not_to_contain_text("Found:")
    page.get_by_role("link", name="Search everything in view").click()
    expect(page.locator(".verdict")).to_contain_text("Found:")


def test_a_long_prompt_is_searched_again_by_its_words(store, monkeypatch, visit):
    store.note("kiln", "The kiln fires at cone six.", summary="Firing")
    opening = "Well, so, as it is, and as it was, if you will. " * 8
    prompt(store, monkeypatch, text := f"{opening}<private>walrus</private> The kiln's cone?")
    page = visit(store)
    page.goto("/injections")
    expect(page.locator(".prompts > li")).to_contain_text(re.compile(r"4\d\d characters"))
    assert len(text) > 400 and "walrus" not in page.content()
    page.locator(".prompts .title").click()
    expect(page.locator(".result")).to_contain_text("Firing")


def test_a_failed_hook_has_a_row(store, monkeypatch, visit):
    store.note("kiln", "The kiln fires at cone six.")
    monkeypatch.setenv("MEMCLAW_NOW", NOW)
    for _ in range(3):
        store.run("hook", "claude-code", stdin="{")
    page = visit(store)
    expect(page.get_by_role("alert")).to_contain_text("3 failures")
    page.get_by_role("alert").get_by_role("link").click()
    expect(page.locator(".failed")).to_have_text(re.compile("failed 3 times.*not valid JSON", re.S))
    narrow = visit(store, "--project", "garden")
    for path in ("/", "/injections"):
        narrow.goto(path)
        assert "not valid JSON" not in narrow.content() and "memclaw status" in narrow.content()


def test_an_injected_fact_shows_its_value(store, monkeypatch, visit):
    store.write("semantic/people.md", "- Odile\n  - role: harbour pilot\n  - boat: Petrel\n")
    assert "Petrel" in prompt(store, monkeypatch, "What is Odile's boat?")
    assert "Petrel" not in store.read("journal/injections.jsonl")
    page = visit(store)
    page.goto("/injections")
    page.locator(".items li", has_text="Odile · boat: Petrel").get_by_role("link").click()
    expect(page.locator(".cited")).to_contain_text("Petrel")
    store.write(
        "semantic/people.md", "- Odile\n  - role: pilot\n  - boat: <private>Petrel</private>\n"
    )
    page.goto("/injections")
    assert "Petrel" not in page.content() and "changed or removed" in page.content()


def test_marking_as_noise_keeps_the_place_and_silences_the_memory(tmp_path, monkeypatch, visit):
    store = sample_store(tmp_path)
    assert PRICING in prompt(store, monkeypatch, "Mahesh's third tier", at="2026-12-23T09:00:00Z")
    filler = json.dumps({"at": NOW, "prompt": "Go on", "why": "a chore"})
    store.write(
        "journal/injections.jsonl", store.read("journal/injections.jsonl") + f"{filler}\n" * 45
    )
    page = visit(store)
    page.goto("/injections?page=2")
    page.get_by_role("button", name="Noise").first.dblclick()
    expect(page.locator(".given").get_by_role("status")).to_be_in_viewport()
    assert PRICING not in prompt(store, monkeypatch, "Mahesh's third tier")
    page.get_by_role("link", name="Marked 1").click()
    page.get_by_role("button", name="Take back").first.dblclick()
    expect(page.get_by_role("status")).to_have_text("The mark is taken back.")


def test_runs_are_summed_up_and_link_to_where_files_lie_now(store, monkeypatch, visit):
    for name in ("kiln notes", "kiln again"):
        store.note(name, "The kiln fires at cone six, and it cools for two whole days afterwards.")
    for day in (21, 22, 23):
        monkeypatch.setenv("MEMCLAW_NOW", f"2026-12-{day}T09:00:00Z")
        store.run("consolidate")
    page = visit(store)
    page.goto("/runs")
    expect(page.locator(".summary")).to_contain_text("1 duplicate merged")
    links = page.locator("dt:has-text('merged') + dd a")
    addresses = [link.get_attribute("href") for link in links.all()]
    assert len(addresses) == 3 and ["archive" in one for one in addresses] == [True, False, True]
    for address in addresses:
        assert page.goto(address).ok and "cone six" in page.content()
    page.goto("/runs")
    expect(page.get_by_role("link", name="2026-12-23")).to_have_count(0)
    page.get_by_text("2 runs changed nothing").click()
    page.get_by_role("link", name="2026-12-23").click()
    expect(page.locator(".summary")).to_have_text("This run found nothing to change.")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_pages_are_legible_and_fit_a_phone(tmp_path, monkeypatch, visit, scheme):
    store = sample_store(tmp_path)
    prompt(store, monkeypatch, "Mahesh's third tier")
    store.run("hook", "claude-code", stdin="{")
    store.run("consolidate")
    phone = {"viewport": {"width": 320, "height": 600}, "color_scheme": scheme}
    page = visit(store, java_script_enabled=True, **phone)
    for path in ("/", "/timeline", "/injections", "/runs", "/?q=hound+tier&why=" + PRICING):
        assert page.goto(path).ok
        page.evaluate(UNFOLD_ALL)
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, path
        for element, *pair in page.evaluate(COLOURS):
            darker, lighter = sorted(map(luminance, pair))
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5, (path, element)
