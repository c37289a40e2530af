import json

import pytest

from tests.skills.test_skills import NAME, releases

STEPS = ["Run `pytest`.", "Run `git tag`.", "Run `git push`."]


def write_skill(store, trigger, form="md"):
    if form == "json":
        fields = {"status": "approved", "triggers": [trigger], "steps": STEPS}
        return store.write("skills/routine.json", json.dumps(fields, indent=1))
    steps = "\n\n".join(f"{number}. {step}" for number, step in enumerate(STEPS, 1))
    return store.write(
        "skills/routine/SKILL.md",
        f"---\nstatus: approved\ntriggers: [{json.dumps(trigger)}]\n---\n# Routine\n\n"
        f"## Parameters\n- `version`, such as 1.0.0 for a release\n\n## Steps\n{steps}\n",
    )


def assert_steps_are_recalled(store, prompt):
    found = store.retrieve(prompt)
    assert found["verdict"] == "found"
    (quote,) = (r["quote"]["text"] for r in found["results"] if r["id"].startswith("skills/"))
    hook = store.run("hook", "before-llm", stdin=json.dumps({"message": prompt, "prompt": prompt}))
    for text in (quote, hook.stdout):
        assert all(step in text for step in STEPS) and "Parameters" not in text


@pytest.mark.parametrize("form", ["md", "json"])
def test_the_steps_are_what_is_quoted(store, form):
    write_skill(store, "Ship release {version}", form)
    assert_steps_are_recalled(store, "Ship release")


@pytest.mark.parametrize("form", ["md", "json"])
@pytest.mark.parametrize(
    ("trigger", "prompt"),
    [
        ("Ship release {version}", "Ship release 1.8.0"),
        ("Ship release v{version}", "Can you please ship release v2.0.0-rc1?"),
        ("Deploy {subject}", "deploy quokka gateway"),
        ("Send {file} to {name}", "Send docs/q3-figures.pdf to Ottilie Brandvold"),
        ("{ticket} needs triage", "KITE-4471 needs triage"),
    ],
)
def test_any_value_may_stand_for_a_parameter(store, trigger, prompt, form):
    write_skill(store, trigger, form)
    assert_steps_are_recalled(store, prompt)


@pytest.mark.parametrize("prompt", ["why did deploy quokka gateway fail?", "zebras deploy stripes"])
def test_a_triggers_word_alone_calls_no_skill(store, prompt):
    write_skill(store, "Deploy {subject}")
    assert store.retrieve(prompt)["verdict"] != "found"


def test_the_steps_are_quoted_and_not_the_introduction(store):
    path = write_skill(store, "Ship release {version}")
    path.write_text(path.read_text().replace("# Routine", "How we ship a release."))
    assert_steps_are_recalled(store, "Ship release 1.8.0")


def test_a_mined_skill_is_injected_beside_the_logs_that_it_came_from(store):
    releases(store)
    store.open().compile_skills()
    store.open().review_skill(NAME, approve=True)
    assert_steps_are_recalled(store, "Ship release 1.8.0 of the kite app")
