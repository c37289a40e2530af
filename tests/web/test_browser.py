"""The pages in Chromium."""

import json
import re
import shutil

import pytest

from tests.web.serving import MARKUP, PRICING, sample_store, serve

playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no chromium is on PATH")

AWKWARD = f"{MARKUP} {'w' * 70}"
# Each of these shows the awkward text.
PAGES = (
    "/?q=walrus+billing+postgres&w.tags=3&why=2026-10-13_job-queue-redis",
    "/timeline",
    "/clues",
    "/clue?name=walrus",
    "/memory?id=episodes/walrus.md",
    "/edit?id=episodes/walrus.md",
    "/facts",
    "/review",
    "/injections",
    "/runs",
    "/archive",
    f"/memory?id={MARKUP}",
)
UNFOLD_ALL = "document.querySelectorAll('details').forEach(fold => fold.open = true)"
# The colour of each kind of text, and the backgrounds under it painted over each other.
COLOURS = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
  const paint = colours => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    return [...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3)];
  };
  const under = node =>
    node ? [...under(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  return [...document.querySelectorAll('body, a, b, mark, button, .badge, .meta, .dim, .rule')]
    .map(node => [node.className, paint([getComputedStyle(node).color]), paint(under(node))]);
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    store = sample_store(tmp_path_factory.mktemp("browser"))
    id = store.note("walrus", f"walrus {AWKWARD}", summary=AWKWARD, tags=["walrus", MARKUP])
    store.write("archive/episodes/old.md", store.read(id))
    store.write("semantic/walrus.md", f"- walrus: {AWKWARD}\n")
    store.write("semantic/_pending.md", f"- walrus name: {AWKWARD} (confidence: low)\n")
    store.write("skills/walrus.draft.json", json.dumps({"name": AWKWARD, "steps": [AWKWARD]}))
    store.write("index/runs/2026-12-01T00-00-00.log", f"episode    {id}: {AWKWARD}\n")
    injection = {"prompt": AWKWARD, "items": [{"id": AWKWARD, "reason": AWKWARD}]}
    store.write("journal/injections.jsonl", json.dumps(injection))
    with serve(store) as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser, site):
    """Every test also checks that no request left the origin and that the policy blocked none."""
    requests, complaints = [], []

    def open_page(**options):
        page = browser.new_page(**options)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(site.url)
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert [url for url in requests if not url.startswith(f"{site.origin}/")] == []
    assert [text for text in complaints if "Content Security Policy" in text] == []


def tab_to(page, selector):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.locator(selector).and_(page.locator(":focus")).count():
            return playwright.expect(page.locator(":focus")).to_have_css("outline-style", "solid")
    pytest.fail(f"Tab does not reach {selector}")


def follow(page, selector):
    tab_to(page, selector)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def luminance(colour):
    linear = [c / 3294.6 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in colour]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_stored_html_stays_text_and_fits_a_phone(site, open_page):
    page = open_page(viewport={"width": 375, "height": 700})
    assert page.url == f"{site.origin}/"
    for path in PAGES:
        page.goto(site.origin + path)
        page.evaluate(UNFOLD_ALL)
        assert page.locator("script, main img").count() == 0, path
        assert "<img" in page.locator("main").text_content(), path
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path


def test_the_keyboard_is_enough_without_javascript(site, open_page):
    page, before = open_page(java_script_enabled=False), site.store.read(PRICING)
    playwright.expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("third tier")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    tree = page.locator(".score .tree").first
    assert not tree.is_visible()
    tab_to(page, ".score > summary")
    page.keyboard.press("Enter")
    tab_to(page, ".tree li li summary")
    page.keyboard.press("Space")
    assert tree.get_by_text("rarity").first.is_visible()

    tab_to(page, ".weights summary")
    page.keyboard.press("Enter")
    tab_to(page, "[name='w.tags']")
    page.keyboard.type("0")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert re.search(r"q=third\+tier.*w\.tags=0&", page.url)

    follow(page, ".result h3 a")
    follow(page, "a:text-is('Edit')")
    playwright.expect(page.get_by_role("textbox")).to_be_focused()
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.type("Añadido.")
    follow(page, "button:text-is('Save')")
    assert site.store.read(PRICING) == before + "Añadido."
    follow(page, "button:text-is('Archive')")
    assert not (site.store.path / PRICING).exists()
    follow(page, f"[aria-label='Restore {PRICING}']")
    assert page.get_by_role("status").inner_text() == "Restored."


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_is_legible_in_light_and_dark(site, open_page, scheme):
    page = open_page(color_scheme=scheme)
    page.goto(site.origin + PAGES[0])
    colours = page.evaluate(COLOURS)
    assert (luminance(colours[0][2]) > 0.5) == (scheme == "light")
    for element, *pair in colours:
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, element


def test_a_cited_line_is_scrolled_into_view(site, open_page):
    site.store.note("long", "Filler.\n\n" * 200 + "The marmot sleeps.")
    page = open_page()
    page.goto(f"{site.origin}/?q=marmot")
    page.locator(".result a.path").first.click()
    playwright.expect(page.locator(".cited", has_text="marmot")).to_be_in_viewport()
