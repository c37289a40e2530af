import subprocess
import sys
from datetime import UTC, datetime

import pytest

NOW = datetime(2026, 12, 25, 10, tzinfo=UTC)
WHAT_HAPPENED_YESTERDAY = [
    "What happened yesterday?", "Was war gestern?", "was ist gestern passiert", "gestern",
    "Was habe ich gestern gemacht?", "¿Qué pasó ayer?", "que paso ayer", "ayer",
    "Que s'est-il passé hier ?", "Qu’est-ce que j’ai fait hier ?", "O que aconteceu ontem?",
    "Ce s-a întâmplat ieri?", "ce s-a intamplat ieri", "Что было вчера?", "Что случилось вчера?",
    "Τι έγινε χθες;", "Dün ne oldu?", "dun ne oldu", "ماذا حدث أمس؟", "מה קרה אתמול?",
    "कल क्या हुआ?", "Hôm qua đã xảy ra chuyện gì?", "hom qua co gi", "昨天发生了什么？",
    "昨日何があった？", "昨日は何がありましたか", "어제 무슨 일이 있었어?", "เมื่อวานเกิดอะไรขึ้น",
]  # fmt: skip


@pytest.fixture
def diary(store):
    store.note("lease", "Wir haben den Mietvertrag unterschrieben.", timestamp="2026-12-24T09:00Z")
    store.note("boiler", "Die Heizung wurde repariert.", timestamp="2026-12-16T09:00Z")
    store.note("spring", "Die Heizung wurde geprüft.", timestamp="2026-03-10T09:00Z")
    store.note("today", "Der Baum steht im Flur.", timestamp="2026-12-25T08:00Z")
    return store


@pytest.mark.parametrize("query", WHAT_HAPPENED_YESTERDAY)
def test_what_happened_yesterday_selects_by_time(diary, query):
    found = diary.retrieve(query, now=NOW)
    assert (found["verdict"], found["results"][0]["id"]) == ("found", "episodes/lease.md")


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("Was war letzte Woche mit der Heizung?", "boiler"),
        ("Was war im März mit der Heizung?", "spring"),
        ("Heizung letzte Woche", "boiler"),
        ("Heizung 10. März", "spring"),
        ("Heizung 上周", "boiler"),
        ("Что было в марте?", "spring"),
        ("3月发生了什么", "spring"),
        ("Was ist am 2026-03-10 passiert?", "spring"),
    ],
)
def test_a_date_picks_among_notes(diary, query, first):
    found = diary.retrieve(query, now=NOW)
    assert (found["verdict"], found["results"][0]["id"]) == ("found", f"episodes/{first}.md")


@pytest.mark.parametrize(
    "query",
    [
        "Was hat der Zahnarzt gestern gesagt?",
        "Was ist hier los?",
        "Das muss ich heute noch",
        "Guten Morgen",
        "Was war vor 5 Tagen?",
        "कल क्या होगा?",
        "昨天牙医说了什么？",
        "dun bradstreet rating",
    ],
)
def test_a_date_alone_does_not_answer_another_question(diary, query):
    assert diary.retrieve(query, now=NOW)["verdict"] != "found"


@pytest.mark.parametrize("query", ["Ayer", "Ayer positivism"])
def test_a_name_that_is_a_date_elsewhere_is_searched(diary, query):
    note = diary.note("reading", "Ayer wrote the book on positivism.")
    assert diary.ids(query, now=NOW)[0] == note


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("Was ist am 03.04.2026?", "Der Umzug ist am 3. April."),
        ("Was ist am 3. April?", "Umzug: 03.04.2026"),
        ("Что было 3 апреля?", "Переезд: 2026-04-03"),
        ("¿Qué hay el 2026-04-03?", "La mudanza es el 3 de abril."),
        ("2026-04-03有什么安排", "4月3日搬家"),
    ],
)
def test_a_date_finds_its_other_spellings(diary, query, text):
    note = diary.note("move", text, timestamp="2026-01-05T09:00Z")
    assert diary.ids(query, now=NOW)[0] == note


@pytest.mark.parametrize("query", ["What did we sign yesterday?", "Where is the lease?", "lease"])
def test_an_english_query_loads_no_calendar(store, query):
    store.open().init()
    store.note("a", "## Step 2\n\nWe signed the lease")
    script = (
        "import sys, memclaw; memclaw.Memory(sys.argv[1]).retrieve(sys.argv[2]);print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, store.path, query], text=True)
    assert "memclaw.language.calendars" not in loaded.split()
