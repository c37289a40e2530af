import pytest

FILES = {
    "q.jsonl": '{"question": "kiln firing", "expected": ["episodes/kiln.md"]}\n\n'
    '{"query": "glaze", "expected": "tax"}\n{"question": "walrus", "expected": []}\n',
    "q.json": '[{"question": "kiln firing", "expected": ["kiln.md"]},'
    '{"question": "glaze", "expected": ["tax"]}, {"question": "walrus", "expected": null}]',
    "q.yaml": "- {question: kiln firing, expected: [kiln]}\n- {question: glaze, expected: tax}\n"
    "- {question: walrus, expected: []}\n",
    "q.csv": "\ufeffQuestion;Expected\r\nkiln firing;kiln\r\nglaze;tax\r\n;\r\nwalrus;\r\n",
    "sep.csv": "sep=,\nquestion,expected\nkiln firing,kiln\nglaze,tax\nwalrus,\n",
    "title.csv": "My questions; first, second, third\n\nquestion;expected\nkiln firing;kiln\n"
    "glaze;tax\nquestion;expected\nwalrus\n",
    "fenced.csv": "```csv\nquestion,expected\nkiln firing,kiln\nglaze,tax\nwalrus,\n```\n",
    "spaces.csv": 'question, expected\nkiln firing, "kiln"\n   \nglaze, tax\n , \nwalrus, \n',
}


@pytest.mark.parametrize("name", FILES)
def test_questions_are_scored_in_every_format(store, name):
    store.note("kiln", "The kiln firing cracked the glaze.")
    store.note("tax", "Filed the return.")
    file = store.write(name, FILES[name])
    before = store.files()
    scores = store.json("eval", file)
    assert scores["recall"] == {"1": 0.5, "5": 0.5, "10": 0.5}
    assert (scores["questions"], scores["found"], scores["quiet"]) == (3, 1, 1)
    assert " why-not glaze episodes/tax.md" in store.run("eval", file).stdout
    assert store.files() == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"question": "a", "expected": []}\n{oops', "q.jsonl:2: not valid JSON"),
        ('{"question": "a"}', "entry 1 lacks"),
        ("", "holds no questions"),
    ],
)
def test_a_bad_file_names_its_fault(store, text, cause):
    assert cause in store.run("eval", store.write("q.jsonl", text), status=1).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kiln,kiln.md\n", "q.csv: has no header"),
        ("Title\nquestion,expected\nkiln, glaze,kiln.md\n", "q.csv:3: this row has more cells"),
        ("question,expected\n\n,kiln.md\n", "q.csv:3: this row has no question"),
    ],
)
def test_a_bad_table_names_its_fault(store, text, cause):
    assert cause in store.run("eval", store.write("q.csv", text), status=1).stderr


def test_an_unknown_id_is_a_warning_and_a_miss(store):
    store.note("kiln", "The kiln cracked.")
    file = store.write("q.jsonl", '{"question": "kiln", "expected": ["episodes/kiln2.md"]}')
    done = store.run("eval", file)
    assert "Did you mean episodes/kiln.md" in done.stderr
    assert "0.0%" in done.stdout
