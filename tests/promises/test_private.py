"""No private span and no secret reaches an output, a request or a file that memclaw writes."""

import ast
import json
import random
import sqlite3
from contextlib import closing, suppress

import pytest

from memclaw import MemclawError
from memclaw.store.public import public_text
from memclaw.text.private import without_lines
from memclaw.text.secrets import redact
from tests.support import NOW, REPOSITORY
from tests.team import conftest

cluster, deploy = conftest.cluster, conftest.deploy

MARKER = "walrus"
TOKEN = "ghp_" + "Zq8walrusA1b2C3d4E5f6G7h8I9j0K1l2M3"
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQCwalrus7VJTUt9"
BEGIN, END = (f"-----{edge} PRIVATE " + "KEY-----" for edge in ("BEGIN", "END"))
HIDDEN = {
    "short": "<private>The ferry walrus is due on 26 December.</private>",
    "one long line": f"<private>{'We decided the ferry walrus stays. ' * 90}</private>",
    "lines": "<private>\n\n- ferry: walrus #walrus\n\nAlways feed the ferry walrus.\n\n</private>",
    "a turn": "<private>\n\n### Walrus (2026-12-24 10:00)\n\nI live in Walrus.\n\n</private>",
    "escaped": "&lt;private&gt;The ferry walrus.&lt;/private&gt;",
    "token": f"The ferry token is {TOKEN} today.",
    "key": "\n".join((BEGIN, *[KEY_LINE] * 30, "walrus==", END)),
}
QUESTION = "when does the ferry leave"


def files_with(hidden):
    said = f"We decided that the ferry leaves at noon.\n\n{hidden}\n\nThe ferry is blue."
    line = " ".join(hidden.split())
    head = f"---\ntimestamp: 2026-12-24T10:00:00Z\ntitle: {json.dumps(f'Ferry {line}')}\n---\n"
    skill = {"status": "approved", "name": "ferry", "steps": [f"Book the ferry {hidden}"]}
    return {
        "episodes/a.md": head + said,
        "episodes/titled.md": f"# Ferry {line}\n\n{said}",
        "episodes/feedback_ferry.md": f"Always book the ferry early. {hidden}",
        "vault/b.md": said,
        "semantic/ferry.md": f"- Ferry:\n  leaves: noon {line}\n\n{hidden}\n",
        "semantic/_pending.md": f"- ferry colour: blue {line}\n\n{hidden}\n",
        "logs/foreign_raw.md": f"### user (2026-12-24 10:00)\n\n{said}\n",
        "logs/unheaded_raw.md": f"user: {said}\n",
        "skills/ferry/SKILL.md": f"---\nstatus: approved\n---\n## Steps\n1. Ferry {hidden}\n",
        "skills/boat.json": json.dumps(skill),
        **dict.fromkeys(("USER.md", "MEMORY.md", "SOUL.md"), f"- Takes the ferry\n{hidden}\n"),
    }


def everything_shown(memory, ids):
    yield memory.index()
    yield memory.consolidate(now=NOW, include_open=True)
    for query in (QUESTION, "ferry blue", "ferry token", "book the ferry"):
        yield memory.retrieve(query, 30, now=NOW).to_dict()
        yield memory.ask(query, now=NOW).to_dict()
        yield memory.on_before_llm([{"role": "user", "content": query}])
    for id in ids:
        with suppress(MemclawError):
            yield memory.show(id)
            yield memory.show(id, line=8, context=1)
    yield from (memory.briefing(kind, now=NOW) for kind in ("morning", "midnight"))
    yield memory.edit_snapshot("user", "add", "Rows on Sundays")
    with pytest.raises(MemclawError) as refusal:
        memory.edit_snapshot("user", "remove", old="no such entry")
    yield refusal.value
    for read in ("snapshot", "clues", "audit", "skills", "pending_facts", "status", "injections"):
        yield getattr(memory, read)()


@pytest.mark.parametrize("hidden", HIDDEN.values(), ids=HIDDEN)
def test_nothing_hidden_is_shown_sent_or_written(store, server, hidden):
    remote = {"provider": "ollama", "baseUrl": server.url, "model": "m"}
    limits = {"userChars": 5000, "deadline": 30}
    config = {"llm": remote, "embedding": remote, "retrieval": {"fallback": "vector"}}
    store.write("config.yaml", json.dumps(config | {"sources": ["vault"], "injection": limits}))
    server.chat = lambda _: json.dumps({"summary": "The ferry", "tags": [], "answer": "Noon."})
    own = files_with(hidden)
    for name, text in own.items():
        store.write(name, text)

    shown = repr(list(everything_shown(store.open(), own)))

    assert "noon" in shown and MARKER not in shown.lower()
    assert server.embedded and any("messages" in body for _, body, _ in server.requests)
    assert MARKER not in repr(server.requests).lower()
    names = {name.rpartition("/")[2]: text for name, text in own.items()}
    for path in filter(lambda path: path.is_file(), store.path.rglob("*")):
        if path.name in names and "instructions" not in path.parts:
            assert MARKER in path.read_text(encoding="utf-8").lower(), path
        else:
            assert MARKER.encode() not in path.read_bytes().lower(), path


def test_the_tools_of_mcp_show_nothing_hidden_or_unseen(store):
    from tests.mcp.test_server import served

    unseen = "\x9b\u202e\u2066\x1b\x7f\u200b\U000e0041"
    id = store.note("a", "\n\n".join((f"The ferry{unseen} leaves.", *HIDDEN.values())))
    store.write("USER.md", f"- Rows{unseen}\n{HIDDEN['lines']}\n")
    store.write("config.yaml", "injection: {deadline: 30}\n")
    with served(store) as call:
        texts = [call("expand", id=id, line=line, context=1) for line in range(4, 60, 6)]
        texts += [call("recall", query="ferry"), call("ask", question=QUESTION), call("snapshot")]
        texts.append(call("snapshot", action="add", file="user", text="Swims"))
    injected = store.open().on_before_llm([{"role": "user", "content": QUESTION}])
    assert "The ferry leaves." in injected[0]["content"] and "The ferry leaves." in texts[0]
    everything = "".join(texts) + injected[0]["content"]
    assert MARKER not in everything.lower() and not set(unseen) & set(everything)


def test_nothing_hidden_is_published(deploy, store):
    team = deploy()
    team.serve()
    ana = team.add_user("ana")
    store.run("team", "login", team.url, stdin=ana.token)
    body = "\n\n".join(("The ferry leaves.", "<private>#walrus</private>", *HIDDEN.values()))
    store.note("a", body, summary=f"Ferry {HIDDEN['one long line']}", tags=[TOKEN])
    (published,) = store.json("team", "publish", "a")["published"]
    markdown = ana.get(f"/memories/{published['team_id']}").json()["markdown"]
    assert "The ferry leaves." in markdown and MARKER not in markdown.lower()


def test_on_the_web_only_the_editor_shows_the_file_as_it_is(store):
    from tests.web.serving import serve

    id = store.note("a", f"The ferry leaves. {HIDDEN['short']} {TOKEN}")
    with serve(store) as web:
        bearer = {"Authorization": f"Bearer {web.token}"}
        read = web.client.get(f"/api/v1/memories/{id}", headers=bearer)
        for page in (web.get("/memory", id=id), read.text):
            assert "The ferry leaves." in page and MARKER not in page
        assert TOKEN in web.get("/edit", id=id)


def test_mail_and_calendars_are_redacted(store):
    subject = f"Ferry {HIDDEN['short']} {TOKEN}"
    store.write(
        "in.mbox",
        f"From a Fri Dec 25 09:00:00 2026\nDate: 25 Dec 2026 09:00 +0000\nSubject: {subject}\n\n",
    )
    event = f"BEGIN:VEVENT\nUID:a\nDTSTART:20261225T150000Z\nSUMMARY:{subject}\nEND:VEVENT"
    store.write("a.ics", f"BEGIN:VCALENDAR\n{event}\nEND:VCALENDAR\n")
    store.write("config.yaml", "briefing: {calendars: [a.ics], mailboxes: [in.mbox]}\n")
    text = store.open().briefing(now=NOW).text
    assert text.count("Ferry [redacted]") == 2 and MARKER not in text


SECRET = "Hq7Lm2Xp9Vt4Rz8Kc1Nb5Wy3"


@pytest.mark.parametrize(
    "said",
    [
        "Here is the API key:\n\nd41f.{}",
        "The token for staging is:\n```\n{}\n```",
        "Here is the password:\n\n> {}",
        "\x1b[32msk-{}\x1b[0m",
        "key\x1b[1;32mghp_{}",
        r"\u001b[32mghp_{}\u001b[0m",
        "[32mghp_{}",
        "\x1b[1mpassword\x1b[0m: \x1b[32m{}",
        "next=%2Fa%3Fx%3Dghp_{}",
        "next=%2Fa%3Fapi_key%3D{}%26b",
        "Bearer%20{}",
        "%22token%22%3A%22{}%22",
        "api_key%253D{}",
        "api_key=3D{}",
        r"{{\u0022token\u0022:\u0022{}\u0022}}",
        "&quot;token&quot;:&nbsp;&quot;{}&quot;",
        r"ghp\_{}",
        "password:\xa0{}",
        "password\u202f:\u3000{}",
        "the\xa0password\xa0is\xa0{}",
        "pass\xadword＝{}",
        "ghp_\u200b{}",
        "ghp_A1b2C3d4E5f6G7h8I9j0K1\u2060{}",
        "curl -u noor:s3cr3t99 -u tom:{}",
        "Here is my API key\n\nd41f.{} and keep it safe",
        "\n{}\n\nThat was the token.",
        "password:          {}",
        "password: |\n  {}",
        "<b>password:</b><br>{}",
        "Bearer+{}",
        f"{BEGIN}\nVersion: GnuPG v2\n\n{KEY_LINE}\n{{:.11}}",
        "<privat>{}</private>",
        "<private to me>{}</private>",
        "<private>Close it with &lt;/private&gt; {}</private>",
        "postgres%3A%2F%2Fme%3A{}%40db",
        f"{KEY_LINE}\n{{}}\nab==\n{END}",
        f"{BEGIN}\n> {KEY_LINE}\n> {{}}",
    ],
)
def test_a_secret_is_found_behind_any_escape(store, said):
    text = f"Look at this. {said.format(SECRET)}\nThat is all."
    store.open().log([{"role": "user", "content": text}], "c", close=True)
    (log,) = store.path.glob("logs/*.md")
    assert SECRET[2:10] not in (stored := log.read_text(encoding="utf-8"))
    assert "Look at this." in stored and "That is all." in stored


@pytest.mark.parametrize(
    "text",
    [
        "The key:\n\nRestart the server first.",
        "Enter the password:\n\nUsername:",
        "See a%20b%3Dc and 100% of \x1b[32mgreen\x1b[0m&nbsp;tests.",
        "The key commit:\n\n3f786850e387550fdab836ed7e6dc881de23001b",
        "The token is read in\nsrc/auth/OAuth2TokenRefreshHandler.java",
        "Write &lt;private&gt; before it.",
        f"The file ends with {END}.",
    ],
)
def test_other_text_stays_as_it_is(text):
    assert redact(text) == text


def test_what_is_left_around_a_span_makes_no_tag():
    assert redact(redact("<pri</private>vate> noon")).endswith("noon")


def test_a_value_with_many_underscores_is_judged():
    assert redact(f"password = {'my_' * 40}1") == "password = [redacted]"


def test_words_right_below_the_comment_of_a_turn_are_found(store):
    store.write("logs/a_raw.md", "### user (2026-12-24 10:00)\n\n<!-- turn 0a -->\nThe ferry.\n")
    assert store.ids("ferry") == ["logs/a_raw.md"]


def test_public_text_keeps_every_line_in_its_place():
    pieces = [*HIDDEN.values(), "\n", "\n", "---\n", "a: b\n", " ", "%3D", "\xa0", "\x1b[0m"]
    chance = random.Random(12)
    for _ in range(300):
        text = " ".join(chance.choices(pieces, k=chance.randrange(9))) + "\nlast"
        public = public_text(text)
        assert public.split("\n")[text.count("\n") :] == ["last"]
        assert MARKER not in public.lower()
        gone = set(chance.sample(range(1, text.count("\n") + 2), 2))
        if "KEY" not in text:
            assert MARKER not in public_text(without_lines(text, gone)).lower()


def test_an_update_keeps_the_private_spans(store):
    id = store.note("a", f"The ferry leaves.\n{HIDDEN['lines']}", tags="a, <private>b</private>")
    memory = store.open()
    memory.update(id, "The ferry is late.")
    assert HIDDEN["lines"] in store.read(id) and "leaves" not in store.read(id)
    with pytest.raises(MemclawError, match="private text"):
        memory.update(id, tags=["c"])


def test_edits_of_entries_and_facts_lose_and_uncover_nothing(store):
    span = "<private>\n- diet: walrus\n</private>"
    store.write("USER.md", f"- Rows {span}\n- Swims\n")
    store.write("semantic/a.md", f"- Ferry: noon {span}\n- Bus: one\n- Key: {TOKEN}\n")
    memory = store.open()
    with pytest.raises(MemclawError, match="private text"):
        memory.edit_snapshot("user", "remove", old="Rows")
    assert memory.edit_snapshot("user", "replace", "Dives", old="Swims") == ["Rows", "Dives"]
    assert store.read("USER.md") == f"- Rows {span}\n- Dives\n"
    memory.delete_fact("a", "Ferry")
    assert store.read("semantic/a.md") == f"{span}\n- Bus: one\n- Key: {TOKEN}\n"


def test_consolidation_leaves_what_is_hidden_in_its_file(store):
    same = "The ferry to Osk leaves from the north pier."
    ids = [store.note(name, f"{same} <private>{name}</private> {TOKEN}") for name in "ab"]
    store.write("logs/a_raw.md", "user: We decided to use Postgres for the billing database.\n")
    memory = store.open()
    memory.consolidate(now=NOW, include_open=True)
    (episode,) = (path for path in store.path.glob("episodes/*.md") if len(path.stem) > 1)
    edited = episode.read_text(encoding="utf-8") + HIDDEN["short"]
    episode.write_text(edited, encoding="utf-8")
    memory.consolidate(now=NOW.replace(year=2028), reprocess=True)
    assert episode.read_text(encoding="utf-8").endswith(HIDDEN["short"])
    for id, name in zip(ids, "ab", strict=True):
        assert f"<private>{name}</private> {TOKEN}" in store.read(id)


def test_an_episode_that_quotes_what_is_hidden_in_its_log_is_made_anew(store):
    said = "user: The nightly export of {} fails when the disk is full.\n"
    store.write("logs/a_raw.md", said.format("the walrus billing database"))
    memory = store.open()
    memory.consolidate(now=NOW, include_open=True)
    memory.briefing(now=NOW)
    assert any(MARKER in path.read_text("utf-8") for path in store.path.glob("episodes/*"))
    log = store.write(
        "logs/processed/a_raw.md", said.format("the <private>walrus</private> billing database")
    )
    assert memory.consolidate(now=NOW)["processed"] == 1
    assert any("billing" in path.read_text("utf-8") for path in store.path.glob("episodes/*"))
    others = [
        p for name in ("episodes", "index", "archive") for p in store.path.glob(f"{name}/**/*")
    ]
    for path in filter(lambda path: path.is_file() and path != log, others):
        assert MARKER.encode() not in path.name.encode() + path.read_bytes(), path
    assert memory.consolidate(now=NOW)["processed"] == 0


def index_holds_marker(store):
    return any(MARKER.encode() in path.read_bytes() for path in store.path.glob("index/*"))


def test_the_index_of_an_earlier_release_leaves_no_bytes(store):
    store.note("a", f"The ferry leaves. {HIDDEN['short']}")
    store.ids("ferry")
    with closing(sqlite3.connect(store.path / "index/memclaw.db")) as index, index:
        index.executemany("INSERT INTO payloads VALUES (NULL, ?)", [(MARKER * 500,)] * 200)
        index.execute("INSERT INTO vectors VALUES (NULL, 'm', 'd', ?)", (MARKER,))
        index.execute("UPDATE meta SET value = 'schema 4, analyzer 1' WHERE key = 'version'")
    assert store.open().retrieve("ferry").results
    assert not index_holds_marker(store)


def test_a_rebuild_wipes_words_that_were_made_private_later(store):
    store.note("a", "The ferry leaves." + " The walrus swims." * 2000)
    memory = store.open()
    assert memory.retrieve(MARKER, record=False).results
    store.note("a", "The ferry leaves. <private>The walrus swims.</private>")
    assert not memory.retrieve("swims", record=False).results
    memory.index(rebuild=True)
    assert not index_holds_marker(store)


def uses(names):
    """The modules that import one of these names."""
    root = REPOSITORY / "memclaw"
    return {
        path.relative_to(root).with_suffix("").as_posix()
        for path in root.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and names & {alias.name for alias in node.names}
    }


def test_no_reader_hides_text_by_itself():
    outside_text = {name for name in uses({"blank_private", "without_private"}) if "/" in name}
    assert all(name.startswith("text/") for name in outside_text)
    assert uses({"PublicText"}) == {"store/scan"}


def test_what_finds_quotes_or_sends_memories_cannot_read_a_file_as_it_was_saved():
    readers = ("search/", "answers/", "context/", "index/", "providers/", "mcp/", "skills/")
    readers += ("briefing/", "facts/", "consolidate/", "rules/", "web/")
    raw = uses({"read_text", "read_bytes", "decode", "SavedText", "turns_as_saved"})
    assert {name for name in raw if name.startswith(readers)} <= {
        # These edit the file, or compare it with what they would write.
        "briefing/write",
        "consolidate/duplicates",
        "consolidate/leaks",
        "consolidate/logs",
        "consolidate/notes",
        "consolidate/promote",
        "consolidate/schedule",
        "facts/files",
        "web/local_backend",
        # These hand it straight to a parser that gives only public text.
        "index/file_rows",
        "rules/files",
        # Their formats are decoded first, and each value is then redacted.
        "briefing/calendars",
        "briefing/mailboxes",
    }
