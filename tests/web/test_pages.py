"""What the pages of `memclaw serve` show and change."""

import codecs
import json
import os
import re
from html import unescape

import pytest

from memclaw.core.settings import Weights, camel_case
from tests.web.serving import PRICING, field, sample_store, serve, words

LOG = "logs/processed/2026-12-08T09-30-00_cli_raw.md"
SESSION_START = {"hook_event_name": "SessionStart", "session_id": "a", "source": "startup"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with serve(sample_store(tmp_path_factory.mktemp("pages"))) as served:
        yield served


def link(html, text):
    return unescape(re.search(rf'href="([^"]*)"[^>]*>{re.escape(text)}', html)[1])


def bars(html):
    """The score, legend and length of each bar."""
    for bar in re.findall(r'(?s)<details class="score">.*?</summary>', html):
        numbers = [float(n.replace("−", "-")) for n in re.findall(r"(?<=>)−?[\d.]+(?=</)", bar)]
        yield numbers[0], numbers[1:], sum(map(float, re.findall(r'width="([\d.]+)%', bar)))


def test_the_verdict_comes_with_its_tree(site):
    page = words(site.get("/", q="billing postgres walrus"))
    assert "How the verdict was reached" in page and "walrus (missing)" in page


def test_looking_changes_no_file(site):
    before = site.store.files()
    for path in ("/?q=third+tier", "/?q=walrus", "/?q=tier&why=" + PRICING, "/review", "/facts"):
        site.get(path)
    assert site.store.files() == before


@pytest.mark.parametrize("query", ["why did biling move to postgres", "redis job queue in October"])
def test_a_bar_adds_up_to_the_score_of_the_engine(site, query):
    results = site.store.retrieve(query, now=None, all_scopes=True)["results"]
    drawn = list(bars(site.get("/", q=query)))
    for result, (score, legend, length) in zip(results, drawn, strict=True):
        assert score == pytest.approx(result["score"], abs=0.006)
        assert sum(legend) == pytest.approx(score, abs=0.05)
        assert length == pytest.approx(100 * result["score"] / results[0]["score"], abs=0.05)


def test_a_bar_names_what_raised_or_cut_the_score(site):
    html = site.get("/", q="redis job queue in October")
    legends = words("".join(re.findall(r'(?s)<span class="legend">.*?</summary>', html)))
    assert re.search(r"date: in October \d", legends)
    assert re.search(r"superseded by \S+ −\d", legends)


def test_every_weight_can_be_tried(site):
    offered = re.findall(r'name="w\.(\w+)"', site.get("/?q="))
    assert sorted(offered) == sorted(map(camel_case, Weights._fields))


def test_matches_have_the_colour_of_their_keyword(site):
    html = site.get("/", q="biling postgres")
    assert '<mark class="k0">billing</mark>' in html and '<mark class="k1">Postgres</mark>' in html
    assert "biling → billing typo" in words(html)


def test_weights_change_the_scores_of_one_page(site):
    usual, tried = site.get("/?q=pricing&w.tags="), site.get("/?q=pricing&w.tags=9")
    assert next(bars(tried))[0] > next(bars(usual))[0]
    assert "weights: tags: 9" in words(tried) and site.get("/?q=pricing") == usual
    for fault in ("w.tags=x", "w.tags=nan", "w.tags=-1", "w.tagz=1", "limit=0"):
        assert field(site.get(f"/?q=pricing&{fault}", 400), "q") == "pricing"


def test_why_not_explains_a_miss(site):
    assert "It shares no keyword" in site.get("/", q="walnuts", why="2026-12-15_pricing-sync")
    assert "allergic" in site.get("/", 404, q="walnuts", why="nothing")
    assert f"Did you mean {PRICING}?" in site.get("/", 404, q="walnuts", why="pricing-sync")


def test_a_citation_opens_the_log_at_its_line(site):
    address = link(site.get("/", q="Beatrix semicolon"), LOG)
    assert address.endswith("#L18")
    assert "Beatrix" in re.search(r'id="L18"[^>]* cited">(.*)', site.get(address))[1]
    assert LOG in link(site.get("/memory", id="2026-12-08_slow-invoice-export"), "Raw log")
    site.get("/edit", 403, id=LOG)


def test_a_long_file_is_shown_in_pages(site):
    id = site.store.note("long", "\n".join(f"row {n}" for n in range(4, 5001)))
    html = site.get("/memory", id=id, line=4500)
    assert ">row 4500<" in html and ">row 10<" not in html
    assert ">row 3000<" in site.get(link(html, "Earlier"))
    assert "now ends at line 5000" in site.get("/memory", id=id, line=9000)


def test_the_timeline_and_the_clue_tree_reach_every_memory(site):
    ids = [site.store.note(f"hike-{n}", f"Hike {n}", clues=["outings/hikes"]) for n in range(55)]
    first = site.get("/timeline")
    both = first + site.get(link(first, "Older"))
    assert [both.count(f'id={id}"') for id in ids] == [1] * 55
    assert re.search(r"(?s)>outings <[^/]*/span></a>\s*<ul>.*?>hikes <", site.get("/clues"))
    first = site.get(link(site.get("/clues"), "hikes"))
    both = first + site.get(link(first, "Older"))
    assert [both.count(f'id={id}"') for id in ids] == [1] * 55


def test_faulty_requests_get_a_page(site):
    faults = {"/nowhere": 404, "/clue?name=none": 404, "/memory": 400, "/timeline?page=x": 400}
    for path, status in faults.items():
        assert "<h1>" in site.get(path, status)
    assert "no field" in site.post("/archive", 400)
    assert "2 MB" in site.post("/edit", 413, id=PRICING, markdown="x" * 2**21, version="")
    for query in ('" OR * (', "last week", "\0\ufffd", "the", "東京"):
        site.get("/", q=query)


@pytest.mark.parametrize(
    ("mark", "encoding"), [(codecs.BOM_UTF16_LE, "utf-16-le"), (b"", "cp1252")]
)
def test_an_edit_keeps_encoding_line_ends_and_the_earlier_version(site, mark, encoding):
    text, id = (
        "---\r\n# mine\r\ndate: 2026-01-02\r\n---\r\nCafé at nine\r\n",
        f"episodes/{encoding}.md",
    )
    path = site.store.write(id, mark + text.encode(encoding))
    site.save(id, text)
    assert not (site.store.path / f"archive/revised/{id}.versions").exists()
    site.save(id, text.replace("nine", "ten"))
    assert path.read_bytes() == mark + text.replace("nine", "ten").encode(encoding)
    kept = site.store.files()[f"archive/revised/{id}.versions/version.txt"]
    assert kept == mark + text.encode(encoding)


def test_an_edit_keeps_the_date_of_an_undated_memory(site):
    os.utime(site.store.write("episodes/undated.md", "Old words\n"), (1e9, 1e9))
    site.save("episodes/undated.md", "New words\n")
    assert "2001-09-09" in site.store.read("episodes/undated.md")


def test_a_refused_edit_stays_on_screen(site):
    id = site.store.note("contested", "As opened")
    opened = field(site.get("/edit", id=id), "version")
    site.store.note("contested", "As changed meanwhile")
    page = site.post("/edit", 409, id=id, markdown="As typed", version=opened)
    assert "As typed</textarea>" in page and "-As changed meanwhile" in page
    assert "As changed meanwhile" in site.store.read(id)
    assert "tags: [open" in site.save(id, "---\ntags: [open\n---\nWords", 400)
    site.save(id, " ", 400)
    site.post("/edit", id=id, markdown="As typed", version=field(page, "version"))
    assert site.store.read(id).endswith("As typed")
    (site.store.path / id).unlink()
    assert "Again</textarea>" in site.post("/edit", 404, id=id, markdown="Again", version=opened)


def test_archiving_and_restoring_take_the_log_along(site):
    id, before = "episodes/2026-12-08_slow-invoice-export.md", site.store.files()
    site.post("/archive", id=id)
    assert "Nothing found" in site.get("/", q="Beatrix")
    assert re.findall(r'name="id" value="(.*?)"', site.get("/archive")) == [id]
    site.post("/restore", id=id)
    assert site.store.files() == before


def test_a_replaced_episode_is_not_offered_for_restoring(site):
    site.store.write("archive/redone/episodes/draft.md", "An earlier wording")
    assert "earlier wording" not in site.get("/archive")
    site.post("/restore", 404, id="redone/episodes/draft.md")


def test_a_reviewed_fact_makes_the_old_value_history(site):
    lines = ("Felix works at: Harbourlark", "Felix role: juggler")
    site.store.write(
        "semantic/_pending.md", "".join(f"- {one} (confidence: low)\n" for one in lines)
    )
    site.post("/review/fact", 400, id=field(site.get("/review"), "id"), action="shrug")
    for action in ("supersede", "reject"):
        site.post("/review/fact", id=field(site.get("/review"), "id"), action=action)
    assert "No facts await" in site.get("/review")
    html = site.get("/facts", q="harbourlark")
    assert html.index(">Harbourlark<") < html.index("<s>Tidewren Freight</s>")
    assert "juggler" not in html and "Mahesh" not in html


def test_only_the_skill_that_was_read_is_approved(site):
    path = "skills/launch.draft.json"
    site.store.write("skills/broken.json", "{")
    site.store.write(path, json.dumps({"name": "launch", "steps": ["fuel the zeppelin"]}))
    page = site.get("/review")
    assert "fuel the zeppelin" in page and "not valid JSON" in page
    site.store.write(path, json.dumps({"name": "launch", "steps": ["moor the zeppelin"]}))
    site.post("/review/skill", 409, path=path, version=field(page, "version"), action="approve")
    version = field(site.get("/review"), "version")
    site.post("/review/skill", path=path, version=version, action="approve")
    assert site.store.ids("zeppelin") == ["skills/launch.json"]


def test_injections_and_consolidation_runs_are_listed(site):
    site.store.write("journal/injections.jsonl", '{"items": 3, "warnings": null}\n{\n')
    site.store.run("hook", "before-llm", stdin=json.dumps({"prompt": "Mahesh's third tier"}))
    site.store.run("hook", "claude-code", stdin=json.dumps(SESSION_START))
    html = site.get("/injections")
    assert f'href="/memory?id={PRICING}"' in html and "SOUL.md" in html
    for address in re.findall(r'href="(/memory[^"]*)"', html):
        site.get(unescape(address))
    site.store.write("index/runs/2026-12-01T00-00-00.log", "done       nothing to change\n")
    site.store.write("index/runs/2026-12-02T00-00-00.log", f"clues      {PRICING}: pricing\n")
    newest = site.get("/runs")
    assert f'href="/memory?id={PRICING}"' in newest
    assert "nothing to change" in site.get(link(newest, '<time datetime="2026-12-01'))


def test_a_suggested_alias_can_be_added(store, server):
    embedding = {"provider": "ollama", "baseUrl": server.url, "model": "a"}
    store.write(
        "config.yaml", json.dumps({"retrieval": {"fallback": "vector"}, "embedding": embedding})
    )
    store.note("pup", "Took the puppy to the vet on Friday.")
    memory = store.open()
    memory.index()
    memory.retrieve("hound")
    with serve(store) as site:
        page = site.get("/review")
        site.post("/review/alias", word=field(page, "word"), alias=field(page, "alias"))
        assert "hound → puppy alias" in words(site.get("/", q="hound"))
        assert "No suggestions" in site.get("/review")


def test_an_edit_of_a_misread_file_keeps_the_other_lines_bytes(site):
    before = "---\ndate: 2026-01-02\n---\nあの窯は、熱い。\r\nAt nine\n".encode("shift_jis")
    path = site.store.write("episodes/misread.md", before)
    site.save("episodes/misread.md", before.decode("cp1252", "replace").replace("nine", "ten"))
    assert path.read_bytes() == before.replace(b"nine", b"ten")
