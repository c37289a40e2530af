import pytest

from tests.agent_logs import ROOT_CAUSE, task, write_log
from tests.support import NOW

WHY = "Why does the importer deadlock?"
PROMPTS = [WHY, "fix the importer deadlock"]


def ask(store, question):
    answer = store.open().ask(question, now=NOW)
    for cited in answer.citations:
        lines = store.read(cited.path).split("\n")[cited.lines[0] - 1 : cited.lines[1]]
        assert cited.text in "\n".join(lines)
    return answer


@pytest.mark.parametrize("prompt", PROMPTS)
def test_the_outcome_answers_before_and_after_consolidation(store, prompt):
    write_log(store, task(prompt, ROOT_CAUSE))
    for _ in range(2):
        answer = ask(store, WHY)
        assert answer.answer == f'"{ROOT_CAUSE}" (assistant, 2026-12-01)\nAsked: "{prompt}"'
        assert [cited.text for cited in answer.citations] == [prompt, ROOT_CAUSE]
        store.open().consolidate(now=NOW)


@pytest.mark.parametrize("prompt", PROMPTS)
def test_an_episode_answers_when_its_log_is_gone(store, prompt):
    write_log(store, task(prompt, ROOT_CAUSE))
    store.open().consolidate(now=NOW)
    (store.path / "logs/processed/2026-12-01_raw.md").unlink()
    assert ROOT_CAUSE in ask(store, WHY).answer


@pytest.mark.parametrize("prompt", PROMPTS)
def test_work_that_was_broken_off_is_no_answer(store, prompt):
    write_log(store, task(prompt, ""))
    assert ask(store, WHY).answer is None


def test_what_the_user_states_in_a_prompt_still_answers(store):
    write_log(
        store, task("Staging runs in Lisbon. Add the city to the wiki.", "The map is in the wiki.")
    )
    assert ask(store, "Where does staging run?").answer.startswith('"Staging runs in Lisbon."')


def test_where_we_left_off_is_the_latest_work(store):
    write_log(store, task("Add VAT to the footer.", "The footer prints the VAT number."))
    write_log(store, task(WHY, ROOT_CAUSE, "src/importer.py", "fix/pipes"), day="2026-12-20")
    lines = ask(store, "Where did we leave off?").answer.split("\n")
    assert lines[:3] == [
        f'"{ROOT_CAUSE}" (assistant, 2026-12-20)',
        f'Asked: "{WHY}"; edited src/importer.py; on fix/pipes',
        '"The footer prints the VAT number." (assistant, 2026-12-01)',
    ]
