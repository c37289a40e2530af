"""Adding, editing and removing in Chromium, and what happens to typed text when that fails."""

import json
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest

from memclaw.store.files import locked
from tests.web import test_browser
from tests.web.serving import MARKUP, PRICING, sample_store, serve
from tests.web.test_browser import COLOURS, UNFOLD_ALL, follow, luminance, playwright, tab_to

browser, pytestmark, expect = test_browser.browser, test_browser.pytestmark, playwright.expect
TYPED = f"\nÜber the  quince & {MARKUP}\n"
DATED = "---\ntimestamp: 2026-12-01T10:00:00Z\n---\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with serve(sample_store(tmp_path_factory.mktemp("editing"))) as served:
        yield served


@pytest.fixture
def context(browser):
    with browser.new_context() as context:
        context.set_default_timeout(15_000)
        yield context


@pytest.fixture
def page(context, site):
    return opened(context, site)


def opened(context, site, path=""):
    page = context.new_page()
    page.goto(site.url)
    if path:
        page.goto(site.origin + path)
    return page


def press(page, name, role="button"):
    with page.expect_navigation():
        page.locator("main").get_by_role(role, name=name, exact=True).first.click()


def save(page, text):
    page.get_by_label("Markdown").fill(text)
    press(page, "Save")


def double_click(page, name):
    """Both requests leave, and the browser shows the answer to the second."""
    button, sent = page.get_by_role("button", name=name, exact=True).first, []
    button.click(trial=True)
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    button.evaluate("button => { button.click(); setTimeout(() => button.click(), 150) }")
    while len(sent) < 2:
        page.wait_for_event("request")


@contextmanager
def slowed(store):
    """A store that is busy for a moment, so that the first answer cannot come between clicks."""
    is_held = threading.Event()

    def hold():
        with locked(store.path):
            is_held.set()
            time.sleep(1.2)

    (thread := threading.Thread(target=hold)).start()
    is_held.wait()
    yield
    thread.join()


def test_an_empty_store_gets_its_first_memory_by_keyboard(browser, store):
    store.open().init()
    with serve(store) as site, browser.new_context(java_script_enabled=False) as context:
        page = opened(context, site, "/add")
        expect(page.get_by_label("What should be remembered?")).to_be_focused()
        for text in ("The ferry leaves at noon.", "Ferry times", "travel, boats", "Project:Kite"):
            page.keyboard.type(text)
            page.keyboard.press("Tab")
        follow(page, "button:text-is('Remember')")
        expect(page.get_by_role("status")).to_have_text("Added.")
    (entry,) = store.open(all_scopes=True).audit()
    assert (entry.summary, entry.tags) == ("Ferry times", ("travel", "boats"))
    assert entry.scope == "project:kite" and "leaves at noon" in store.read(entry.id)


@pytest.mark.parametrize(
    ("label", "value", "cause"),
    [
        ("Scope", "lantern", "is not a scope"),
        ("Date", "2026-04-31", "not a clear date"),
        ("Replaces", "nothing-at-all", "No memory in view"),
    ],
)
def test_a_refused_new_memory_keeps_every_field(site, page, label, value, cause):
    before = site.store.files()
    page.goto(f"{site.origin}/add")
    page.evaluate(UNFOLD_ALL)
    page.get_by_label("Type").select_option("reference")
    fields = {"What should be remembered?": TYPED, "Summary": MARKUP, "Tags": "a, b", label: value}
    for name, text in fields.items():
        page.get_by_label(name).fill(text)
    press(page, "Remember")
    expect(page.get_by_role("alert")).to_contain_text(cause)
    for name, text in (fields | {"Type": "reference"}).items():
        expect(page.get_by_label(name)).to_have_value(text)
    assert site.store.files() == before


def test_a_draft_that_back_restores_does_not_overwrite_a_change(site, page):
    id = site.store.note("contested", "As opened")
    page.goto(f"{site.origin}/edit?id={id}")
    page.get_by_label("Markdown").fill(DATED + "As typed")
    page.get_by_role("link", name="Timeline").click()
    site.store.note("contested", "As changed meanwhile")
    page.go_back()
    expect(page.get_by_label("Markdown")).to_have_value(DATED + "As typed")
    press(page, "Save")
    expect(page.locator(".diff")).to_contain_text("-As changed meanwhile")
    assert "As changed meanwhile" in site.store.read(id)
    press(page, "Replace the current version")
    assert site.store.read(id) == DATED + "As typed"


def test_a_draft_outlasts_its_file(site, page):
    id = site.store.note("fleeting", "As opened")
    page.goto(f"{site.origin}/edit?id={id}")
    page.get_by_label("Markdown").fill(TYPED)
    page.get_by_role("link", name="Timeline").click()
    (site.store.path / id).unlink()
    page.go_back()
    expect(page.get_by_role("alert")).to_contain_text("No memory in view")
    expect(page.get_by_label("Markdown")).to_have_value(TYPED)


def test_typed_text_outlasts_a_restart(context, tmp_path):
    store = sample_store(tmp_path)
    forms = {
        f"/edit?id={PRICING}": ("Markdown", "Save"),
        "/add": ("What should be remembered?", "Remember"),
        "/rules": ("A new rule", "Add the rule"),
    }
    with serve(store) as first:
        pages = {path: opened(context, first, path) for path in forms}
        for path, page in pages.items():
            page.get_by_label(forms[path][0]).fill(TYPED + path)
        early, left = (opened(context, first, f"/edit?id={PRICING}") for _ in range(2))
        left.get_by_label("Markdown").fill(TYPED)
        left.get_by_role("link", name="Timeline").click()
    early.get_by_label("Markdown").fill(TYPED)
    with early.expect_event("requestfailed"):
        early.get_by_role("button", name="Save").click(no_wait_after=True)

    with serve(store, "--port", first.origin.rpartition(":")[2]) as second:
        early.reload()
        left.go_back()
        for page in (early, left):
            expect(page.get_by_label("Markdown")).to_have_value(TYPED)
        for path, page in pages.items():
            press(page, forms[path][1])
            expect(page.get_by_role("alert")).to_contain_text("in another tab")
            expect(page.get_by_label(forms[path][0])).to_have_value(TYPED + path)
            assert page.locator(".store, nav").count() == 0
        opened(context, second)
        for path, page in pages.items():
            press(page, forms[path][1])
            expect(page.get_by_role("status")).to_be_visible()
            assert any((TYPED.strip() + "\n" + path).encode() in f for f in store.files().values())


def test_a_text_that_is_too_large_comes_back(site, page):
    before, text = site.store.files(), ("€" * 80 + "\n") * 3000
    page.goto(f"{site.origin}/add")
    page.set_default_timeout(90_000)  # laying out so much text takes a busy machine long
    page.locator("textarea").evaluate(
        "(area, text) => { area.hidden = true; area.value = text }", text
    )
    press(page, "Remember")
    expect(page.get_by_role("alert")).to_contain_text("2 MB")
    assert page.locator("textarea").input_value() == text and site.store.files() == before


def test_a_store_that_cannot_be_locked_keeps_the_text(site, page):
    id, lock = site.store.note("barred", "As opened"), site.store.path / ".locks/store.lock"
    page.goto(f"{site.origin}/edit?id={id}")
    lock.unlink(missing_ok=True)
    lock.mkdir(parents=True)
    with ExitStack() as stack:
        stack.callback(lock.rmdir)
        save(page, DATED + TYPED)
        expect(page.get_by_role("alert")).to_contain_text("store.lock")
    press(page, "Save")
    assert site.store.read(id) == DATED + TYPED


def test_a_double_click_counts_once(site, page):
    store = site.store

    def twice(path, button, notice, prepare=lambda: None):
        page.goto(site.origin + path)
        prepare()
        with slowed(store):
            double_click(page, button)
        expect(page.get_by_role("status")).to_contain_text(notice)

    store.write(id := "episodes/twice.md", "Once, about a pangolin\n")
    typed = "Twice, about a pangolin"
    twice(f"/edit?id={id}", "Save", "Saved.", lambda: page.get_by_label("Markdown").fill(typed))
    assert len([name for name in store.files() if "twice.md.versions" in name]) == 1
    twice(f"/memory?id={id}", "Archive", "Archived.")
    twice("/archive?q=twice", f"Restore {id}", "Restored.")

    def preview():
        page.get_by_label("Subject").fill("pangolin")
        press(page, "Preview")

    twice("/forget", "Forget these", "in the archive", preview)
    facts = ("Felix role: juggler", "Felix hobby: chess")
    store.write("semantic/_pending.md", "".join(f"- {one} (confidence: low)\n" for one in facts))
    twice("/review", "Accept", "Accepted.")
    assert len(store.open().pending_facts()) == 1
    store.write("skills/moor.draft.json", json.dumps({"name": "moor", "steps": ["tie up"]}))
    twice("/review", "Approve", "Approved.")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("timestamp: 2026-04-31", ":2: '2026-04-31' is not a date"),
        ("scope: lantern", ":2: 'lantern' is not a scope. Use global"),
        ("confidence: sure", "is no confidence"),
        ("tags: [open", "is not valid YAML"),
    ],
)
def test_an_edit_that_would_be_misread_is_refused(site, page, line, cause):
    id, text = site.store.note("checked", "As opened"), f"---\n{line}\n---\nAs typed"
    before = site.store.files()
    page.goto(f"{site.origin}/edit?id={id}")
    save(page, text)
    expect(page.get_by_role("alert")).to_contain_text(cause)
    expect(page.get_by_label("Markdown")).to_have_value(text)
    assert site.store.files() == before


def test_an_earlier_version_can_be_read_and_brought_back(site, page):
    id = site.store.note("kiln", "The kiln is red. <private>Key under the mat</private>")
    first = site.store.read(id)
    page.goto(f"{site.origin}/edit?id={id}")
    save(page, DATED + "The kiln is blue.")
    follow(page, ".versions a")
    expect(page.locator(".lines")).to_contain_text("The kiln is red.")
    expect(page.locator(".added").last).to_have_text("+The kiln is blue.")
    assert "the mat" not in page.content()
    press(page, "Edit from this version", "link")
    press(page, "Save")
    assert site.store.read(id) == first and page.locator(".versions a").count() == 2


def test_an_archived_memory_can_be_read_and_purged(site, page):
    id = site.store.note("tapir", "The tapir naps. <private>In the shed</private>")
    page.goto(f"{site.origin}/edit?id={id}")
    save(page, site.store.read(id) + "Daily.")
    for number in range(60):
        site.store.write(f"archive/episodes/2027-01-01_newer-{number}.md", "A newer one\n")
    press(page, "Archive")
    expect(page.locator(".entries a")).to_contain_text(["The tapir naps."])
    page.get_by_label("Filter").fill("TAPIR naps")
    press(page, "Filter")
    follow(page, ".entries a")
    expect(page.locator(".lines")).to_contain_text("Daily.")
    assert page.locator(".versions a").count() == 1 and "the shed" not in page.content()
    site.store.note("tapir", "A namesake, about okapis")
    press(page, "Purge…", "link")
    assert "the shed" not in page.content()
    press(page, "Purge for good")
    expect(page.get_by_role("status")).to_contain_text("for good")
    assert not any(b"tapir naps" in content for content in site.store.files().values())
    assert "okapis" in site.store.read(id)


def test_a_draft_skill_can_be_mended_and_then_approved(site, page):
    path = "skills/launch.draft.json"
    site.store.write(path, '{"name": "launch", "steps": ["fuel the zeppelin"]')
    page.goto(f"{site.origin}/review")
    press(page, "Edit launch", "link")
    save(page, "{still broken")
    expect(page.get_by_role("alert")).to_contain_text("not valid JSON")
    save(page, '{"name": "launch", "steps": ["moor the zeppelin"]}')
    expect(page.locator(".lines")).to_contain_text("moor the zeppelin")
    page.goto(f"{site.origin}/review")
    press(page, "Approve")
    assert site.store.ids("zeppelin") == ["skills/launch.json"]
    press(page, "Reject launch")
    assert site.store.ids("zeppelin") == []


def test_rules_and_the_user_file_reach_the_snapshot(context, store):
    (memory := store.open()).init()
    with serve(store) as site:
        page = opened(context, site, "/rules")
        page.get_by_label("A new rule").fill("Never force-push")
        press(page, "Add the rule")
        follow(page, ".entries a:text-is('Edit')")
        save(page, page.get_by_label("Markdown").input_value().replace("push", "push to main"))
        page.goto(f"{site.origin}/rules")
        press(page, "Edit USER.md", "link")
        save(page, "- Lives in Tromsø\n" * 500)
        expect(page.get_by_role("alert")).to_contain_text("its cap is")
        save(page, "- Lives in Tromsø\n")
        page.goto(f"{site.origin}/rules")
        tab_to(page, "[aria-label='Add to MEMORY.md'] [name=text]")
        page.keyboard.type("Backups run at six")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        page.get_by_label("A new entry in MEMORY.md").fill("backups run at six")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("has that entry already")
        expect(page.get_by_role("textbox")).to_have_value("backups run at six")
        for words in ("Never force-push to main", "Lives in Tromsø", "Backups run at six"):
            assert memory.snapshot().count(words) == 1


def test_a_subject_is_forgotten_after_a_preview_and_restored(site, page):
    store = site.store
    hidden = "<private>\nThe axolotl hides a key\n</private>"
    store.note("pets", f"The cat sleeps.\n\nThe axolotl swims.\n\n{hidden}")
    before = store.files()
    page.goto(f"{site.origin}/forget")
    expect(page.get_by_label("Subject")).to_be_focused()
    page.keyboard.type("axolotl")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator(".taken [data-line]")).to_have_text(["The axolotl swims.", "[private]"])
    assert store.files() == before and "axolotl" not in page.url

    store.note("later", "Another axolotl came.")
    before = store.files()
    press(page, "Forget these")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
    assert store.files() == before
    follow(page, "button:text-is('Forget these')")
    assert store.ids("axolotl") == [] and store.ids("cat sleeps")

    press(page, "See what went, or restore it", "link")
    lines = ["Another axolotl came.", "The axolotl swims.", "[private]"]
    expect(page.locator(".taken [data-line]")).to_have_text(lines)
    press(page, "Restore")
    assert store.read("episodes/pets.md").encode() == before["episodes/pets.md"]
    assert len(store.ids("axolotl")) == 2


def test_a_purge_reaches_what_the_editor_kept(site, page):
    site.save("USER.md", "- Keeps a quokka\n")
    site.save("USER.md", "- Keeps nothing\n")
    page.goto(f"{site.origin}/forget")
    page.get_by_label("Subject").fill("quokka")
    page.get_by_label("Purge").check()
    press(page, "Preview")
    press(page, "Purge these for good")
    assert not any(b"quokka" in content for content in site.store.files().values())


def test_a_field_or_a_whole_entity_is_deleted(site, page):
    site.store.write(
        "semantic/crew.md", "- Ysolde\n  - role: pilot\n  - city: Brest\n- Wren: cook\n"
    )
    page.goto(f"{site.origin}/facts?q=ysolde")
    press(page, "Delete facts about Ysolde", "link")
    press(page, "Delete role")
    expect(page.locator(".sheets dd")).to_have_text(["Brest"])
    press(page, "Delete facts about Ysolde", "link")
    press(page, "Delete all of these")
    assert site.store.read("semantic/crew.md") == "- Wren: cook\n"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_forms_fit_a_phone_and_are_legible(browser, store, scheme):
    awkward = f"walrus {MARKUP} {'w' * 70}"
    id = store.note("feedback_walrus", awkward)
    store.note("gone", f"narwhal {awkward}")
    store.write("USER.md", f"- {awkward}\n")
    store.write("semantic/walrus.md", f"- Walrus: {awkward}\n")
    (memory := store.open()).update(id, f"{awkward} again")
    paths = (
        "/rules",
        f"/memory?id={id}&earlier=1",
        f"/purge?id={id}",
        "/memory?id=episodes/gone.md",
        f"/forgotten?name={memory.forget('narwhal').archived}",
        "/facts/delete?entity=Walrus&scope=global",
    )

    def check():
        page.evaluate(UNFOLD_ALL)
        assert page.locator("script, main img").count() == 0, page.url
        assert "<img" in page.locator("main").text_content(), page.url
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, page.url
        for element, *pair in page.evaluate(COLOURS):
            darker, lighter = sorted(map(luminance, pair))
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5, (page.url, element)

    phone = {"viewport": {"width": 375, "height": 700}, "color_scheme": scheme}
    with serve(store) as site, browser.new_context(**phone) as context:
        page = opened(context, site)
        for path in paths:
            page.goto(site.origin + path)
            check()
        page.goto(f"{site.origin}/forget")
        page.get_by_label("Subject").fill("walrus")
        press(page, "Preview")
        check()
        page.goto(f"{site.origin}/add")
        page.get_by_label("What should be remembered?").fill(awkward)
        page.get_by_label("Scope").fill(awkward)
        press(page, "Remember")
        check()
