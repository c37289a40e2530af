import json
import random
from itertools import combinations, pairwise, permutations

import pytest

from memclaw.capture.shell_calls import shell_call_names
from memclaw.hosts import claude_code, codex
from memclaw.skills.prefixspan import closed_patterns, is_subsequence

RELEASE = ("Read", "Edit", "Bash:pytest", "Bash:pytest", "Bash:git-tag", "Bash", "Bash:git-push")
NAME = "pytest-git-tag-push"
DRAFT = f"skills/{NAME}/SKILL.md"


def log(store, name, request, tools=(), reply="Done.", scope="global"):
    comment = f"\n<!-- turn ab; tools: {', '.join(tools)} -->\n" if tools else ""
    store.write(
        f"logs/{name}_raw.md",
        f"---\nscope: {scope}\n---\n\n### user (2026-12-01 10:00)\n\n{request}\n\n"
        f"### assistant (2026-12-01 10:01)\n\n{reply}\n{comment}",
    )


def releases(store, count=7, scope="global", prefix="r"):
    for n in range(count):
        tools = (*RELEASE[:3], f"lookup_{n}", *RELEASE[3:]) if n == 2 else RELEASE
        log(store, f"{prefix}{n}", f"Ship release 1.{n}.0 of the kite app", tools, scope=scope)


def recalled_skills(store, query):
    results = [r for r in store.retrieve(query)["results"] if r["id"].startswith("skills/")]
    for quote in (result["quote"] for result in results):
        first, last = quote["lines"]
        assert quote["text"] in "\n".join(store.read(quote["path"]).split("\n")[first - 1 : last])
    return [result["id"] for result in results]


@pytest.mark.parametrize("seed", range(40))
def test_prefixspan_agrees_with_brute_force(seed):
    rng = random.Random(seed)
    sequences = [tuple(rng.choices("abc", k=rng.randint(0, 8))) for _ in range(12)]
    gap, threshold, longest = rng.randint(0, 2), rng.randint(2, 5), rng.randint(2, 5)
    holders = {}
    for number, sequence in enumerate(sequences):
        for length in range(1, longest + 1):
            for places in combinations(range(len(sequence)), length):
                if all(b - a - 1 <= gap for a, b in pairwise(places)):
                    holders.setdefault(tuple(sequence[at] for at in places), set()).add(number)
    expected = {
        pattern: own
        for pattern, own in holders.items()
        if len(own) >= threshold
        and not any(
            p != pattern and own == o and is_subsequence(pattern, p) for p, o in holders.items()
        )
    }
    assert closed_patterns(sequences, threshold, max_length=longest, gap=gap) == expected


def test_a_routine_is_one_pattern_and_noise_is_none(store):
    releases(store)
    for n in range(9):
        log(store, f"noise{n}", "Fix it", ("Read", "Grep", "Edit", "Bash", "Bash:git-diff", "Read"))
    (pattern,) = store.json("patterns")["patterns"]
    assert pattern["actions"] == ["Bash:pytest", "Bash:git-tag", "Bash:git-push"]
    assert (pattern["count"], pattern["sources"][0]) == (7, "logs/r0_raw.md#L5-L13")
    assert store.json("patterns", 8) == {"patterns": []}
    assert "Bash:pytest → Bash:git-tag" in store.run("patterns").stdout
    store.run("patterns", 1, status=2)


def test_a_routine_longer_than_the_limit_is_still_one_pattern(store):
    steps = [f"step_{letter}" for letter in "abcdefghijklmnopqrst"]
    for n in range(7):
        log(store, f"long{n}", "Go through the list", steps)
    assert [list(p.actions) for p in store.open().patterns()] == [steps[:12]]


def test_common_actions_that_meet_by_chance_are_no_routine(store):
    every_pair = list(permutations([f"tool_{letter}" for letter in "abcde"], 2))
    for n, pair in enumerate(every_pair * 7):
        log(store, f"c{n}", "Help", pair)
    assert store.open().patterns() == []


def test_mentions_count_in_logs_without_tool_names(store):
    for n, person in enumerate(("Orla Finch", "Pim Dray", "Sef Marrow")):
        reply = "Ran `make build`, looked at `total`. Used send_email skill."
        log(store, f"m{n}", f"Send the weekly report to {person}", reply=reply)
    (skill,) = store.open().compile_skills(3)
    assert skill.steps == ("Run `make build`.", "Use `send_email`.")
    assert skill.triggers == ("Send the weekly report to {name}",)


def test_scopes_are_mined_apart(store):
    releases(store, 4, "client:fern", "f")
    releases(store, 4, prefix="g")
    for n in range(4):
        store.note(f"e{n}", "A release", scope="client:moss", source=f"g{n}_raw.md")
    assert not store.open(all_scopes=True).patterns()
    assert not store.open().patterns(4)
    (skill,) = store.open(client="fern").compile_skills(4)
    assert skill.scope == "client:fern" and store.json("skills") == {"skills": []}
    store.run("approve-skill", skill.name, status=1)
    store.run("approve-skill", skill.name, "--client", "fern")
    assert not recalled_skills(store, "ship release")


def test_only_an_approved_skill_is_recalled(store):
    releases(store)
    (skill,) = store.json("compile")["skills"]
    assert (skill["path"], skill["status"]) == (DRAFT, "draft")
    assert skill["triggers"] == ["Ship release {version} of the kite app"]
    assert "`version`, such as 1.0.0, 1.1.0" in store.read(DRAFT)
    assert not recalled_skills(store, "ship release with git tag")
    store.write(f"skills/{NAME}/notes.md", "Ship release with git tag")
    assert store.json("approve-skill", NAME)["status"] == "approved"
    assert recalled_skills(store, "ship release with git tag") == [DRAFT]
    store.run("reject-skill", NAME)
    assert not recalled_skills(store, "ship release with git tag")
    assert f"Did you mean {NAME}" in store.run("reject-skill", NAME[:-1], status=1).stderr


@pytest.mark.parametrize("change", ["none", "rewritten", "approved", "rejected"])
def test_a_second_run_changes_nothing(store, change):
    releases(store)
    memory = store.open()
    memory.compile_skills()
    if change == "rewritten":
        store.write(DRAFT, "My own words.")
    elif change != "none":
        memory.review_skill(NAME, approve=change == "approved")
    releases(store, prefix="more")
    before = store.files()
    assert memory.compile_skills() == [] and store.files() == before


def test_memoryclaw_skills(store):
    steps = [{"action": "call_tool", "params": {"tool": "ferry_api", "status": "draft"}}]
    fields = {"name": "book_ferry", "steps": steps, "status": "draft", "triggers": ["crossing"]}
    store.write("skills/book_ferry.draft.json", json.dumps(fields, indent=2))
    store.write("skills/broken.json", "{")
    assert [s["status"] for s in store.json("skills")["skills"]] == ["draft", "unreadable"]
    assert not recalled_skills(store, "ferry crossing")
    store.run("approve-skill", "book_ferry.draft.json")
    assert store.read("skills/book_ferry.json") == json.dumps(
        fields | {"status": "approved"}, indent=2
    )
    assert recalled_skills(store, "ferry crossing") == ["skills/book_ferry.json"]
    assert "not valid JSON" in store.run("approve-skill", "broken", status=1).stderr


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("cd app && TOKEN=hush uv run pytest -q 2>&1 | tail", "pytest"),
        (
            "git -C x commit -m \"$(cat <<'EOF'\nit's; hush\nEOF\n)\" && git push",
            "git-commit git-push",
        ),
        ('echo "$(echo "a; hush")"', ""),
        ("echo 'a; hush", ""),
        ("cat > f <<EOF\nhush\n", ""),
        ("make hush # ; hush\nnpm run hush", "make npm-run"),
        ("./scripts/deploy.sh \\\n hush; gh pr create", "deploy.sh gh-pr-create"),
        ("python -m mypy; python hush.py", "mypy"),
    ],
)
def test_a_shell_call_is_named_without_its_arguments(command, names):
    expected = tuple(f"Bash:{name}" for name in names.split()) or ("Bash",)
    assert shell_call_names("Bash", command) == expected


def test_transcripts_name_their_shell_calls():
    use = {"type": "tool_use", "name": "Bash", "input": {"command": "git push hush"}}
    (turn,) = claude_code.turns_of([{"type": "assistant", "message": {"content": [use]}}])
    assert turn.tools == ("Bash:git-push",)
    arguments = json.dumps({"command": ["bash", "-lc", "git push hush"]})
    call = {"type": "function_call", "name": "shell", "arguments": arguments}
    (turn,) = codex.turns_of([{"type": "response_item", "payload": call}])
    assert turn.tools == ("shell:git-push",)
