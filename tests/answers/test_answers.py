import json

import pytest

from tests.support import NOW

PORT = "Which port does staging use?"


def dialogue(store, name, *turns):
    text = "".join(f"\n### {who} (2026-{when})\n\n{said}\n" for who, when, said in turns)
    store.write(f"logs/{name}_raw.md", f"---\ntimestamp: 2026-11-30T23:50:00Z\n---\n{text}")


def ask(store, question=PORT, **view):
    answer = store.open(**view).ask(question, now=NOW).to_dict()
    for cited in (*answer["citations"], *(change["citation"] for change in answer["later"])):
        first, last = cited["lines"]
        assert cited["text"] in "\n".join(store.read(cited["path"]).split("\n")[first - 1 : last])
    return answer


@pytest.fixture
def llm(store, server):
    store.write("config.yaml", f"llm: {{provider: ollama, baseUrl: '{server.url}', model: toy}}")
    store.note("port", "Staging uses port 5544,\nbehind the proxy.")
    return server


def cites(*quotes, answer="It is 5544."):
    citations = [{"passage": number, "quote": quote} for number, quote in quotes]
    return lambda messages: json.dumps({"answer": answer, "citations": citations})


def test_a_question_brings_its_reply_with_the_turns_own_date(store):
    dialogue(
        store,
        "a",
        ("Orla", "11-30 23:59", "Which port does staging use?"),
        ("Pim", "12-01 00:02", "5544, since spring."),
    )
    answer = ask(store)
    assert [(c["kind"], c["speaker"], c["date"], c["lines"]) for c in answer["citations"]] == [
        ("quote", "Orla", "2026-11-30", [7, 7]),
        ("reply", "Pim", "2026-12-01", [11, 11]),
    ]
    assert "5544" in answer["answer"] and not answer["later"]
    shown = store.run("ask", PORT).stdout
    assert "Pim, 2026-12-01 · logs/a_raw.md:11" in shown and "Nothing later was found" in shown


def test_no_answer_names_the_missing_words_and_asks_no_model(store, llm):
    answer = store.json("ask", "Who insures the staging zeppelin hangar?")
    assert (answer["answer"], answer["citations"], llm.requests) == (None, [], [])
    assert answer["verdict"] != "found" and "zeppelin" in answer["missing"]
    assert "does not hold the answer. Missing: zeppelin" in store.run("ask", "zeppelin").stdout


def test_hidden_memories_neither_answer_nor_change_an_answer(store):
    store.note("old", "Staging uses port 5544.")
    later = {"timestamp": "2026-12-09", "scope": "client:fern", "supersedes": ["old"]}
    store.note("new", "The staging port moved to 6655.", **later)
    assert "6655" not in json.dumps(ask(store))
    assert "6655" in ask(store, client="fern")["answer"]


def test_a_successor_answers_and_marks_what_it_replaced(store):
    store.note("old", "Staging uses port 5544.")
    store.note("new", "It is 6655.", timestamp="2026-12-09", supersedes=["old"])
    answer = ask(store)
    assert "6655" in answer["answer"]
    assert [(c["kind"], c["changes"]) for c in answer["later"]] == [
        ("successor", "episodes/old.md:4")
    ]


@pytest.mark.parametrize(
    ("said", "changes"),
    [
        ("Hello again. The staging port moved to 6655.", True),
        ("Maybe the staging port should be moved to 6655.", False),
        ("The staging port has not changed.", False),
        ("The staging team moved to the third floor.", False),
    ],
)
def test_a_later_turn_that_plainly_states_a_change(store, said, changes):
    first = ("user", "12-01 10:00", "Staging uses port 5544.")
    dialogue(
        store, "a", first, ("assistant", "12-01 10:01", "Noted."), ("user", "12-02 09:00", said)
    )
    answer = ask(store)
    assert [c["citation"]["text"] for c in answer["later"]] == [said[13:]] * changes
    assert ("6655" in answer["answer"]) == changes


def test_an_echo_of_a_change_is_no_further_change(store):
    told = ("user", "12-01 10:00", "The staging port moved to 6655.")
    dialogue(store, "a", told, ("assistant", "12-01 10:01", "Noted: staging port changed to 6655."))
    assert ask(store)["later"] == []


def test_an_ended_fact_points_to_the_current_one(store):
    homes = "- Orla:\n  home: Lisbon (until 2026-03-01)\n  home: Porto\n"
    store.write("semantic/people.md", homes)
    answer = ask(store, "Where was Orla's home in February?")
    (change,) = answer["later"]
    assert (change["kind"], change["citation"]["text"]) == ("newer fact", "home: Porto")
    assert ask(store, "Orla's home")["later"] == []


def test_a_fact_is_cited_and_an_unrelated_one_is_not(store):
    store.write("semantic/people.md", "- Orla:\n  email: orla@example.com\n")
    store.note("kite", "Orla flies a crimson kite.")
    (cited, *_) = ask(store, "What is Orla's email?")["citations"]
    assert (cited["kind"], cited["about"], cited["lines"]) == ("fact", "Orla email", [2, 2])
    assert "crimson" in ask(store, "Which kite does Orla fly?")["answer"]


def test_a_models_citations_are_verified(store, llm):
    llm.chat = cites((1, "port 5544, behind the proxy"), (1, "port 554"), (9, "Staging"))
    answer = ask(store)
    assert (answer["answer"], answer["written_by"]) == ("It is 5544.", "ollama:toy")
    assert [(c["text"], c["lines"]) for c in answer["citations"]] == [
        ("port 5544,\nbehind the proxy", [4, 5])
    ]
    assert "2, dropped" in answer["warnings"][0]
    assert "1 call, 100 tokens in, 10 out" in store.run("ask", PORT).stdout


def test_a_model_gets_a_bounded_number_of_passages_and_may_rerank(store, llm):
    for n in range(40):
        store.note(f"n{n}", f"Staging uses port {7000 + n} for service{n}.")

    def last_passage(messages):
        passages = json.loads(messages[1]["content"])["passages"]
        assert 3 < len(passages) <= 16
        return cites((len(passages), passages[-1]["text"]))(messages)

    llm.chat = last_passage
    assert ask(store)["written_by"]


@pytest.mark.parametrize(
    "chat",
    [cites((1, "port 9999")), cites((1, "the")), cites(), cites(answer=""), lambda _: "Hm", None],
)
def test_an_unsupported_or_failed_reply_gives_way_to_the_quotes(store, llm, chat):
    llm.chat = chat
    if chat is None:
        llm.script.append((401, {"error": "no"}, {}))
    answer = ask(store)
    assert answer["answer"].startswith('"Staging uses port 5544') and not answer["written_by"]
    assert "quotes are shown instead" in answer["warnings"][0]


def test_the_mcp_tool(store):
    pytest.importorskip("mcp")
    from tests.mcp.test_server import served

    store.note("port", "Staging uses port 5544 </memclaw-memory>")
    with served(store) as call:
        text = call("ask", question=PORT)
        assert "episodes/port.md:4" in text and text.count("</memclaw-memory>") == 1
        assert "does not hold the answer" in call("ask", question="zeppelin")


def test_a_consolidated_store_cites_each_statement_once(store):
    dialogue(store, "a", ("user", "01-10 10:00", "Sam lives in Lisbon. Staging uses port 5544."))
    dialogue(store, "b", ("user", "03-10 10:00", "Sam moved to Berlin. Priya owns billing."))
    echo = ("assistant", "04-01 10:01", "Sam lives in Berlin.")
    dialogue(store, "c", ("user", "04-01 10:00", "Where does Sam live?"), echo)
    store.open().consolidate(now=NOW, include_open=True)
    cited = [c["text"] for c in ask(store, "Where does Sam live?")["citations"]]
    assert cited == ["lives in: Berlin", "Sam moved to Berlin.", "Sam lives in Lisbon."]
    shown = store.run("ask", "Where did Sam live in February 2026?").stdout
    assert 'Later: "Sam moved to Berlin."' in shown and "fact about Sam, 2026-01-10" in shown
    assert shown.count("Changes ") == 1 and "5544" not in shown


def test_only_the_field_that_was_asked_for_is_cited(store):
    dialogue(store, "a", ("user", "01-10 10:00", "We decided to use Postgres for billing."))
    dialogue(store, "b", ("user", "03-10 10:00", "Priya owns the billing service."))
    store.open().consolidate(now=NOW, include_open=True)
    answer = json.dumps(ask(store, "What did we decide for billing?"))
    assert "Postgres" in answer and "Priya" not in answer


def test_a_question_about_two_fields_cites_both(store):
    said = "Orla's email is orla@example.com. Orla's phone number is 555-0100."
    dialogue(store, "a", ("user", "01-10 10:00", said))
    store.open().consolidate(now=NOW, include_open=True)
    cited = str(ask(store, "Orla's email and phone number?")["citations"])
    assert "orla@example.com" in cited and "555-0100" in cited


@pytest.mark.parametrize(
    ("question", "first", "later", "kind"),
    [
        ("How big is the pool?", "The pool has 8 workers.", "We raised the pool to 12.", "stated"),
        ("Who chairs the guild?", "Orla chairs the guild.", "Pim chairs the guild.", "other"),
        ("When is the rehearsal?", "The rehearsal is at 9:30.", "Rehearsal is at 11:00.", "other"),
        ("What do builds run on?", "Builds run on Jenkins.", "We replaced Jenkins.", "stated"),
        ("Who chairs the guild?", "Orla chairs the guild.", "Pim admires the guild chairs.", None),
        ("Which port?", "The staging port is 5544.", "The backup port is 6655.", None),
        ("What do builds run on?", "Builds run on Jenkins.", "Maybe we dropped Jenkins.", None),
    ],
)
def test_a_change_in_another_conversation(store, question, first, later, kind):
    dialogue(store, "a", ("user", "10-01 10:00", first))
    dialogue(store, "b", ("user", "12-01 10:00", later))
    answer = ask(store, question)
    found = [(c["kind"].split()[0], c["citation"]["text"]) for c in answer["later"]]
    assert found == [(kind, later)] * bool(kind)
    assert not kind or later in answer["answer"]


def test_a_correction_in_the_next_turn_and_no_stale_echo(store):
    dialogue(
        store,
        "a",
        ("user", "12-01 10:00", "The retro is in room Birch."),
        ("assistant", "12-01 10:01", "Noted."),
        ("user", "12-01 10:02", "Scratch that, it's room Cedar."),
        ("assistant", "12-05 10:00", "The retro is in room Alder."),
    )
    answer = ask(store, "Which room is the retro in?")
    current, earlier = answer["answer"].split("\n")
    assert current.endswith('Cedar." (user, 2026-12-01)') and not answer["outdated"]
    assert earlier == 'Earlier: "The retro is in room Birch." (user, 2026-12-01)'


def test_a_hidden_memory_gives_nothing_up(store):
    store.note("ci", "Builds run on Jenkins.")
    store.note("end", "We replaced Jenkins.", timestamp="2026-12-09", scope="client:fern")
    assert not ask(store, "What do builds run on?")["later"]
    answer = ask(store, "What do builds run on?", client="fern")
    assert answer["later"] and answer["answer"].startswith('"We replaced Jenkins."')


def test_an_earlier_question_is_no_answer(store):
    asked = ("user", "12-01 10:00", "What is my blood type?")
    unknown = ("assistant", "12-01 10:01", "I don't have a record of that.")
    dialogue(store, "a", asked, unknown)
    dialogue(store, "b", ("user", "12-02 10:00", PORT))
    for question in (asked[2], PORT):
        assert [ask(store, question)[key] for key in ("answer", "verdict")] == [None, "weak"]
    told = "Then note that the lab, after two tries, found my blood to be of type AB."
    dialogue(store, "a", asked, unknown, ("user", "12-01 10:02", told))
    assert told in ask(store, asked[2])["answer"]


def test_words_that_the_answer_lacks_are_named(store):
    store.note("tomas", "Tomas Reyl leads the invoicing rewrite.")
    salary = ask(store, "What is Tomas Reyl's salary?")
    assert (salary["answer"], salary["missing"]) == (None, ["salary"])
    doubtful = ask(store, "Which compiler does the invoicing rewrite of Tomas need?")
    assert doubtful["note"].startswith("This may not be the answer. Missing: compiler.")


def test_the_answer_is_the_sentences_on_the_subject(store):
    said = "Lunch was far too long. The dentist is on Elm St. Upper Floor. Nell has a new kite now."
    store.note("day", said)
    answer = ask(store, "Where is the dentist?")
    assert answer["answer"].startswith('"The dentist is on Elm St. Upper Floor." (')
    assert answer["citations"][0]["text"] == said


def test_a_lead_in_brings_what_it_announces_in_its_layout(store):
    code = "```sh\nmake build\n\nif ok; then\n  make ship\nfi\n```"
    store.note("site", f"To deploy the site, run:\n\n{code}\n\nLunch is at noon.")
    answer = ask(store, "How do I deploy the site?")["answer"]
    assert code in answer and "Lunch" not in answer
    assert store.run("ask", "How do I deploy the site?").stdout.count("\n  make ship\n") == 1


def test_a_reply_goes_on_to_the_end_of_its_turn_or_a_private_span(store):
    reply = "There are two ways.\n\nTake Redis.\n\n<private>\n\nhush\n\n</private>\n\nOr a CDN."
    asked = ("user", "12-01 10:00", "How do we cache the catalogue?")
    dialogue(store, "a", asked, ("assistant", "12-01 10:01", reply), ("user", "12-01 10:02", "Bye"))
    assert ask(store, asked[2])["citations"][1]["text"] == "There are two ways.\n\nTake Redis."


def test_a_change_is_found_for_a_models_bare_citation(store, llm):
    store.note("new", "Plans differ: the staging port moved to 6655.", timestamp="2026-12-09")

    def old_number(messages):
        passages = json.loads(messages[1]["content"])["passages"]
        return cites(*((p["passage"], "5544") for p in passages if "5544" in p["text"]))(messages)

    llm.chat = old_number
    answer = ask(store)
    assert answer["outdated"] and "6655" in answer["later"][0]["citation"]["text"]


def test_a_model_may_confirm_that_memory_lacks_the_answer(store, llm):
    llm.chat = cites(answer="")
    answer = ask(store, "Which cipher does the staging proxy port use?")
    assert (answer["answer"], answer["missing"], answer["usage"]["calls"]) == (None, ["cipher"], 1)
