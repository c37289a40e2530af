import random

import pytest

from memclaw.facts.extract import distinct, grounded_claims, plain_claims
from memclaw.store.logs import LoggedTurn
from memclaw.store.pending import PendingFact, parse_pending
from tests.killing import runs_after_each_kill
from tests.support import NOW, Store

PENDING = "semantic/_pending.md"


def log(store, day, *said, scope="global"):
    turns = (turn if isinstance(turn, tuple) else ("user", turn) for turn in said)
    body = "".join(f"\n### {role} (2026-{day} 10:00)\n\n{text}\n" for role, text in turns)
    header = f"---\ntimestamp: 2026-{day}T10:00:00Z\nscope: {scope}\n---\n"
    store.write(f"logs/2026-{day}_raw.md", header + body)


def learn(store, day, *said, **options):
    log(store, day, *said, **options)
    return store.open().consolidate(now=NOW, include_open=True)


def values(store, query):
    return sorted(fact["value"] for fact in store.retrieve(query)["facts"])


def semantic(store):
    return {name: data for name, data in store.files().items() if name.startswith("semantic/")}


def episode_of(store, day):
    files = store.files().items()
    return next(
        n for n, data in files if n.startswith("episodes/") and f"{day}_raw".encode() in data
    )


def turn(text, role="user"):
    return LoggedTurn(role, NOW, text, text_line=1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Mahesh works at Quillmoor.", ["Mahesh|works at|Quillmoor"]),
        ("FYI, Noor prefers tabs over spaces", ["Noor|prefers|tabs over spaces"]),
        ("Liz Marrow's email is liz@example.com.", ["Liz Marrow|email|liz@example.com"]),
        ("the staging port is 5544", ["staging|port|5544"]),
        ("The staging port is now `5545`.", ["staging|port|5545|changed"]),
        (
            "I live in São Paulo and my sister is Ana.",
            ["user|lives in|São Paulo", "user|sister|Ana"],
        ),
        ("The deadline for billing is January 14, 2027.", ["billing|deadline|January 14, 2027"]),
        ("The billing deadline moved to 2027-02-01.", ["billing|deadline|2027-02-01|changed"]),
        ("Sam moved to Berlin last week!", ["Sam|lives in|Berlin|changed"]),
        ("Felix no longer works at Tidewren Freight.", ["Felix|works at|Tidewren Freight|ends"]),
        ("Felix doesn't work at Tidewren anymore.", ["Felix|works at|Tidewren|ends"]),
        ("Staging runs on port 5544.", ["Staging|port|5544"]),
        ("The office moved to Berlin.", ["office|location|Berlin|changed"]),
        ("Yuki is a designer at Quillmoor.", ["Yuki|role|designer", "Yuki|works at|Quillmoor"]),
        ("Decision: use SQLite for the cache.", ["cache|decided|use SQLite for the cache"]),
        (
            "Felix no longer works at Tidewren, he works at Quillmoor now.",
            ["Felix|works at|Tidewren|ends", "Felix|works at|Quillmoor|changed"],
        ),
        ("The discount is 37%.", ["team|discount|37%"]),
        ("Our budget is now $40,000.", ["team|budget|$40,000|changed"]),
        ("Tomas joined Quillmoor last week.", ["Tomas|works at|Quillmoor"]),
        ("Tomas joined Quillmoor as a designer.", ["Tomas|works at|Quillmoor|changed"]),
        ("Tomas left Tidewren and joined Quillmoor.", ["Tomas|works at|Quillmoor|changed"]),
        ("Priya owns the billing service.", ["billing service|owner|Priya"]),
        ("Omar now maintains billing.", ["billing|maintainer|Omar|changed"]),
        ("Priya no longer leads the platform team.", ["platform team|lead|Priya|ends"]),
        ("Yuki reports to Ingrid.", ["Yuki|manager|Ingrid"]),
        ("Our office moved to 12 Mill Road last week.", ["office|location|12 Mill Road|changed"]),
        ("Standup moved to 9:30.", ["Standup|time|9:30|changed"]),
        ("I'm allergic to peanuts.", ["user|allergic to|peanuts"]),
        ("We decided to use Postgres for billing.", ["billing|decided|use Postgres for billing"]),
        (
            "We decided not to ship on Fridays.",
            ["team|decided|ship on Fridays|ends", "team|decided|not to ship on Fridays"],
        ),
        ("Let's go with Playwright for e2e, it's fast", ["e2e|decided|use Playwright for e2e"]),
        (
            "We picked Stripe for payments because Adyen would cost more.",
            ["payments|decided|use Stripe for payments"],
        ),
        (
            "Hi, I'm Marta, I'm a designer and I live in Delft.",
            ["user|name|Marta", "user|role|designer", "user|lives in|Delft"],
        ),
        (
            "Quick one: my manager is Hanne Voss. Her email is hanne@example.com.",
            ["user|manager|Hanne Voss", "Hanne Voss|email|hanne@example.com"],
        ),
        ("Yuki reports to Ingrid. She lives in Oslo.", ["Yuki|manager|Ingrid"]),
        ("Lena lives in Graz with Ana. She works at Quillmoor.", ["Lena|lives in|Graz"]),
        ("Mrs. Okafor is my dentist :)", ["user|dentist|Mrs. Okafor"]),
        ("We moved the staging database to port 6543.", ["staging database|port|6543|changed"]),
        ("We moved staging from port 5433 to 6543.", ["staging|port|6543|changed"]),
        ("Staging is now on port 6543.", ["Staging|port|6543|changed"]),
        ("I've changed my email to dana@example.org.", ["user|email|dana@example.org|changed"]),
        ("We pushed the deadline for Atlas back to March 3.", ["Atlas|deadline|March 3|changed"]),
        ("The budget was raised to $50k.", ["team|budget|$50k|changed"]),
        ("Marco has taken over payments from Priya.", ["payments|owner|Marco|changed"]),
        ("I got a new job at Tidewren.", ["user|works at|Tidewren|changed"]),
        ("I got promoted to staff engineer.", ["user|role|staff engineer|changed"]),
        ("Ingrid is my manager now.", ["user|manager|Ingrid|changed"]),
        ("I like pizza lol", ["user|likes|pizza"]),
        ("I'm vegetarian btw", ["user|diet|vegetarian"]),
        ("I just started at **Quillmoor** 🎉", ["user|works at|Quillmoor|changed"]),
        ("Atlas is due October 15.", ["Atlas|deadline|October 15"]),
        ("The Atlas deadline got pushed to November 3.", ["Atlas|deadline|November 3|changed"]),
    ],
)
def test_plain_statements(text, expected):
    assert [
        "|".join([*claim[:3], *["changed"] * claim.changed, *["ends"] * claim.ends])
        for claim in plain_claims([turn(text)])
    ] == expected


@pytest.mark.parametrize(
    "text",
    [
        "Mahesh works at Quillmoor?",
        "If Sam moved to Berlin, we need a visa.",
        "Sam doesn't live in Berlin.",
        "Sam never moved to Berlin.",
        "The staging port is not 5544.",
        "The staging port is down.",
        "I think Noor prefers tabs.",
        "She works at Quillmoor.",
        "Nobody likes meetings.",
        "The discount is too high. The limit is 5. The budget is not 500.",
        "Tomas joined the call. Tomas joined Zoom. Tomas joined Sam for lunch.",
        "Nobody owns billing. Sam owns it. Sam owns two bikes. Retrying leads to errors.",
        "The offsite moved to Tuesday.",
        "Standup moved to Tuesday.",
        "We moved to Postgres. Billing moved to Postgres.",
        "I love that idea. I like the new layout.",
        "Imagine a town. Sam lives in Berlin.",
        "Translate this into French:\nSam lives in Berlin.",
        'He wrote "All is well. Sam lives in Berlin. Bye" to us.',
        "```\nSam lives in Berlin.\n```",
        "> Sam lives in Berlin.",
        "Sam lives in Berlin. Just kidding.",
        "Make sure the staging port is 5544.",
        "We decided to do it.",
        "Checkout moved to Adyen. Config lives in Consul. Validation works for Japanese.",
        "Tuesday works for Priya. Option B works for Sam. Caching leads nowhere.",
        "I prefer option B. I like v2 better. I prefer the first approach.",
        "The default port is 8080. The installed version is 3.2. The total price is $42.",
        "I picked up the kids for lunch. We picked Sam up for dinner. We decided to order pizza.",
        "We agreed that the movie was terrible. Let's use a regex for parsing.",
        "We moved the logic to utils.py. I changed the timeout to 30. I moved Sam to Berlin.",
        "Hi, I'm Swedish. I'm Marta. Hey, I'm OK. Marco took over the conversation.",
        "The failure is due to 3 retries. Coffee is my friend.",
        "It runs on port 5544. Yuki is not a designer. Yuki is a former designer.",
        "Sam lives in Berlin. " + "Filler words. " * 200,
    ],
    ids=lambda text: text[:40],
)
def test_what_is_no_plain_statement(text):
    assert plain_claims([turn(text)]) == []


def test_an_llm_fact_needs_a_persons_words():
    turns = [
        turn("Yuki took over the design system. Odile does not own a car."),
        turn("Tomas owns a boat.", "assistant"),
    ]
    proposed = [
        {"entity": "Yuki", "field": "leads", "value": "design system"},
        {"entity": "Yuki", "field": "leads", "value": "sales", "quote": "Yuki took over"},
        {"entity": "Yuki", "value": "design system", "quote": "Yuki runs the design system"},
        {"entity": "Odile", "field": "owns", "value": "car"},
        {"entity": "Tomas", "field": "owns", "value": "boat", "quote": "Tomas owns a boat."},
        {"value": None},
        {},
    ]
    (claim,) = grounded_claims(proposed, turns)
    assert claim[:4] == ("Yuki", "leads", "design system", "Yuki took over the design system.")


def test_a_rule_and_an_llm_make_one_fact_of_one_statement():
    turns = [turn("We decided to use Postgres for billing. The staging port is 5544.")]
    proposed = [
        {"entity": "billing service", "field": "database", "value": "Postgres"},
        {"entity": "staging server", "field": "listens on", "value": 5544},
    ]
    by_llm = grounded_claims(proposed, turns)
    assert len(by_llm) == 2
    assert distinct(plain_claims(turns) + by_llm) == by_llm


def test_a_fact_cites_its_line_and_an_echo_adds_nothing(store):
    learn(store, "01-05", "Noor prefers tabs.")
    before = semantic(store)
    (fact,) = store.retrieve("what does Noor prefer")["facts"]
    path, _, line = fact["source"].partition("#L")
    assert store.read(path).split("\n")[int(line) - 1] == fact["quote"] == "Noor prefers tabs."
    assert fact["since"] == "2026-01-05"
    learn(store, "01-06", "Format the parser module.", ("assistant", "Noor prefers tabs."))
    store.open().consolidate(now=NOW, reprocess=True)
    assert semantic(store) == before
    learn(store, "01-07", "Noor prefers Tabs. Noor prefers tea.")
    assert values(store, "Noor") == ["tabs", "tea"]


def test_aliases_join_a_page_and_an_ambiguous_name_waits(store):
    store.write("semantic/liz.md", "---\nname: Liz Marrow\naliases: [Elizabeth Marrow]\n---\n")
    store.write("semantic/aliases.yaml", "Liz Marrow: [Lizzie]\n")
    for name in ("Okoro", "Vane"):
        store.write(f"semantic/{name}.md", f"---\nname: Sam {name}\naliases: [Sam]\n---\n")
    said = "Elizabeth Marrow works at Quillmoor. Lizzie lives in Oslo. Sam lives in Lisbon."
    assert "ambiguous" in str(learn(store, "01-05", said))
    assert {f["path"] for f in store.retrieve("Elizabeth Marrow")["facts"]} == {"semantic/liz.md"}
    assert values(store, "Elizabeth Marrow") == ["Oslo", "Quillmoor"]
    assert values(store, "Sam") == []
    store.write(PENDING, store.read(PENDING).replace("- Sam ", "- Sam Vane "))
    store.run("review", "accept", store.json("review")["pending"][0]["id"])
    assert "Lisbon" in store.read("semantic/Vane.md")


def test_the_users_file_keeps_its_form(store):
    lines = [
        "# Café",
        "- Sam:",
        "    - city: Lisbon <!-- ask -->",
        "- Tomas: tomas@example.com",
        "",
    ]
    path = store.write("semantic/people.md", "\r\n".join(lines).encode("utf-16"))
    learn(
        store, "03-10", "Sam moved to Berlin. Tomas's email is tomas@example.com. Tomas likes jazz."
    )
    after = path.read_bytes().decode("utf-16").split("\r\n")
    assert [line.partition(" <!-- since")[0].partition(" <!-- ended")[0] for line in after] == [
        *lines[:2],
        "    - city: Lisbon (until 2026-03-10) <!-- ask -->",
        "    - lives in: Berlin",
        lines[3],
        "  likes: jazz",
        "",
    ]


def test_a_table_cell_becomes_history(store):
    store.write("semantic/team.md", "| Name | city |\n|---|---|\n| Sam | Lisbon |\n")
    learn(store, "03-10", "Sam moved to Berlin.")
    assert "| Sam | Lisbon (until 2026-03-10) |" in store.read("semantic/team.md")
    assert values(store, "Sam") == ["Berlin"]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1), (1, 0, 2)])
def test_history_in_any_order_of_logs(store, order):
    logs = [
        ("01-05", "Sam lives in Lisbon. Sam works at Quillmoor."),
        ("03-10", "Sam moved to Berlin."),
        ("06-01", "Sam moved back to Lisbon. Sam no longer works at Quillmoor."),
    ]
    for number in order:
        learn(store, *logs[number])
    assert values(store, "Sam") == ["Lisbon"]
    assert values(store, "where did Sam live in February?") == ["Lisbon"]
    assert values(store, "where did Sam live in April?") == ["Berlin"]
    assert values(store, "where did Sam work in April?") == ["Quillmoor"]
    assert (
        "2026-03-10 until 2026-06-01" in store.run("retrieve", "where did Sam live before").stdout
    )
    assert store.open().pending_facts() == []


@pytest.mark.parametrize(
    ("action", "current"),
    [("accept", ["5544", "6000"]), ("reject", ["5544"]), ("supersede", ["6000"])],
)
def test_a_conflict_awaits_review(store, action, current):
    store.write("semantic/ops.md", "- staging port: 5544\n")
    learn(store, "02-01", "The staging port is 6000.")
    assert values(store, "staging port") == ["5544"]
    (pending,) = store.json("review")["pending"]
    assert "conflicts with 5544" in store.run("review").stdout
    store.run("review", action, pending["id"], "nosuchid", status=1)
    store.run("review", action, status=2)
    store.run("review", action, pending["id"])
    store.open().consolidate(now=NOW, reprocess=True)
    learn(store, "02-02", "The staging port is 6000.")
    assert values(store, "staging port") == current
    assert store.json("review")["pending"] == []


def test_an_ending_may_shorten_the_value(store):
    learn(store, "01-05", "Felix works at Tidewren Freight.")
    assert "superseded" in str(learn(store, "03-10", "Felix no longer works at Tidewren."))
    assert values(store, "Felix") == []
    assert values(store, "where did Felix work in February") == ["Tidewren Freight"]


@pytest.mark.parametrize(
    ("later", "current"),
    [
        ("We decided to use SQLite for billing instead of Postgres.", ["use SQLite for billing"]),
        ("Change of plan: we'll use SQLite for billing instead.", ["use SQLite for billing"]),
        ("We switched billing from Postgres to SQLite.", ["use SQLite for billing"]),
        ("We no longer use Postgres.", []),
        ("We no longer use Postgres for search.", ["use Postgres for billing"]),
        ("We picked Stripe for billing.", ["use Postgres for billing", "use Stripe for billing"]),
    ],
)
def test_a_reversed_decision_becomes_history(store, later, current):
    learn(store, "01-05", "We decided to use Postgres for billing.")
    learn(store, "03-10", later)
    before = semantic(store)
    store.open().consolidate(now=NOW, reprocess=True)
    assert semantic(store) == before
    assert values(store, "billing") == current
    assert values(store, "billing in February") == ["use Postgres for billing"]
    store.open().delete(episode_of(store, "03-10"))
    assert values(store, "billing") == ["use Postgres for billing"]


def test_leaving_ends_only_a_known_employer(store):
    learn(store, "01-05", "Felix works at Tidewren Freight.")
    assert "fact" not in learn(store, "02-10", "Felix left Paris.")["counts"]
    assert values(store, "Felix") == ["Tidewren Freight"]
    learn(store, "03-10", "Felix left Tidewren last week.")
    assert values(store, "Felix") == []


def test_a_move_to_what_may_be_no_place_awaits_review(store):
    learn(store, "01-05", "Sam lives in Lisbon. Mahesh lives in Pune and works at Tidewren.")
    learn(store, "03-10", "Sam moved to Brightwater. Mahesh moved to Quillmoor.")
    assert values(store, "Sam") == ["Brightwater"]
    assert values(store, "Mahesh") == ["Pune", "Tidewren"]
    (pending,) = store.open().pending_facts()
    assert (pending.value, pending.reason) == ("Quillmoor", "may not be a place")


def test_an_llm_settles_what_a_move_means():
    turns = [turn("Mahesh moved to Quillmoor.")]
    by_llm = grounded_claims(
        [{"entity": "Mahesh", "field": "employer", "value": "Quillmoor"}], turns
    )
    assert [claim.field for claim in distinct(plain_claims(turns) + by_llm)] == ["works at"]


def test_a_purge_clears_the_account_of_a_values_ending(store):
    learn(store, "01-05", "Felix works at Tidewren Freight.")
    learn(store, "03-10", "Felix no longer works at Tidewren.")
    store.open().delete(episode_of(store, "01-05"), purge=True)
    assert not [log for log in store.path.glob("index/runs/*") if b"Freight" in log.read_bytes()]


def test_memoryclaws_pending_lines(store):
    details = "(confidence: low, source: a.md, added: 2026-04-01T09:00:00Z)"
    line = f"- Ana Reyes works at: Quillmoor {details}"
    store.write(PENDING, f"# Pending\n{line}\nmy own remark\n")
    (pending,) = store.open().pending_facts()
    assert pending[:3] == ("Ana Reyes", "works at", "Quillmoor")
    store.open().review(pending.id, "accept")
    assert values(store, "Ana Reyes") == ["Quillmoor"]
    assert store.read(PENDING) == "# Pending\nmy own remark\n"


def test_a_removed_fact_stays_removed(store):
    learn(store, "01-05", "Noor prefers tabs. Sam lives in Lisbon.")
    store.run("delete-fact", "noor", "Noor")
    (store.path / "semantic/sam.md").unlink()
    store.open().consolidate(now=NOW, reprocess=True)
    learn(store, "01-06", "Noor prefers tabs. Sam lives in Lisbon.")
    assert values(store, "Noor") == values(store, "Sam") == []


def test_scopes_hold(store):
    store.write("semantic/people.md", "- Ana:\n  role: designer\n")
    learn(store, "01-05", "Ana lives in Oslo.", "Ana lives in Rome.", scope="project:alder")
    assert values(store, "Ana") == ["designer"]
    assert store.json("review")["pending"] == []
    inside = store.open(project="alder")
    assert {fact.value for fact in inside.retrieve("Ana").facts} == {"designer", "Oslo"}
    (pending,) = inside.pending_facts()
    store.run("review", "accept", pending.id, status=1)
    inside.review(pending.id, "accept")
    assert values(store, "Ana") == ["designer"]


def test_facts_go_with_their_memory(store):
    learn(store, "01-05", "Sam lives in Lisbon. The staging port is 5544.")
    learn(store, "03-10", "Sam moved to Berlin. Zora likes jazz. The staging port is 6000.")
    memory, before = store.open(), semantic(store)
    id = episode_of(store, "03-10")
    memory.delete(id)
    assert (values(store, "Sam"), values(store, "Zora")) == (["Lisbon"], [])
    assert memory.pending_facts() == []
    memory.restore(id)
    assert values(store, "Sam") == ["Berlin"]
    assert semantic(store)[PENDING] == before[PENDING]
    memory.delete(id, purge=True)
    left = str(semantic(store)).lower()
    assert not any(word in left for word in ("berlin", "zora", "6000", "03-10"))
    assert values(store, "Sam") == ["Lisbon"]


def test_a_kill_at_any_write_ends_in_the_same_facts(tmp_path):
    program = (
        "import sys; from memclaw import Memory; from tests.killing import kill_at;"
        "kill_at(int(sys.argv[2])); Memory(sys.argv[1]).consolidate(include_open=True)"
    )

    def prepare(store):
        log(store, "01-05", "Sam lives in Lisbon. Sam lives in Rome.", "Sam moved to Berlin.")

    outcomes = [semantic(store) for store in runs_after_each_kill(program, tmp_path, prepare)]
    assert all(outcome == outcomes[-1] for outcome in outcomes)


@pytest.mark.parametrize("seed", range(3))
def test_whatever_is_written_reads_back(tmp_path, seed):
    pieces = [
        "-->",
        "<!--",
        "--",
        "|",
        "**",
        ": ",
        "\\",
        "&lt;",
        "&",
        "é",
        "東",
        "#",
        "(",
        ")",
        "x",
    ]
    pieces += [
        " (until 2026-01-01)",
        " (confidence: low)",
        '"',
        "; ",
        " ",
        "a",
        "<b",
        "`",
        "\u2028",
    ]
    rng = random.Random(seed)

    def noise():
        return " ".join("".join(rng.choices(pieces, k=rng.randint(1, 6))).split()) or "x"

    store = Store(tmp_path / "random")
    store.write("semantic/people.md", "- Kim0:\n  role: cook\n")
    written = [
        PendingFact(f"Kim{n % 9}", "likes", f"{noise()}{n}{noise()}", quote=noise(), source="a.md")
        for n in range(27)
    ]
    store.write(PENDING, "".join(f"{one.render()}\n" for one in written))
    assert [one._replace(line=0) for one in parse_pending(store.read(PENDING))] == written
    with store.open() as memory:
        for one in written:
            memory.review(one.id, "accept")
        for one in written:
            found = memory.retrieve(one.entity, record=False).facts
            assert (one.value, one.quote) in [(fact.value, fact.quote) for fact in found]


@pytest.mark.parametrize(
    "said", ["Sounds like fun!", "Unconditional love is rare.", "I decided to run for office."]
)
def test_idioms_are_no_facts(store, said):
    store.open().log([{"role": "user", "content": said}], close=True)
    assert "fact" not in store.open().consolidate()["counts"]


def test_a_term_with_no_subject_has_history_and_keeps_its_scope(store):
    learn(store, "01-05", "The discount is 37%.", scope="project:alder")
    learn(store, "03-05", "The discount is now 40%.", scope="project:alder")
    alder = store.open(project="alder")
    for query, value in (("discount", "40%"), ("discount in February", "37%")):
        assert [fact.value for fact in alder.retrieve(query, now=NOW).facts] == [value]
    assert "%" not in str(store.open(project="birch").ask("discount").to_dict())
