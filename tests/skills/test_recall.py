import json

import pytest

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
