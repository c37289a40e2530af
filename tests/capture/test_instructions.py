import pytest

from memclaw.capture.instructions import standing_instructions


@pytest.mark.parametrize(
    "text",
    [
        "Always returns null when the list is empty.",
        "Never loads the second page.",
        "Never ran into this before.",
        "Never really liked it.",
        "Never used it.",
        "Always true in this branch.",
        "Never ever do that again.",
        "In the future we want to support Windows.",
        "Going forward the plan is unclear.",
        "Remember, we tried that yesterday and it failed.",
        "Write a system prompt with these rules:\n- Always answer in JSON.",
        "The error says:\nNever call setState in render.",
        "For some reason, always crashes on startup.",
        "We never found the cause.",
    ],
)
def test_reports_wishes_and_relayed_rules_are_no_instructions(text):
    assert not list(standing_instructions(text))


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Use pnpm from now on.", None),
        ("Always embed the fonts.", None),
        ("Always address me as Kim.", None),
        ("Never ever push to main.", None),
        ("We always use pnpm in this repo.", None),
        ("I'd like you to always answer in German.", None),
        ("When writing tests, always use pytest.", None),
        ("From now on you will answer in French.", None),
        ("Remember I'm vegetarian.", None),
        ("Please remember to always run the tests.", "remember to always run the tests."),
        ("**Never** commit secrets.", "Never commit secrets."),
        ("Actually, always use spaces.", "always use spaces."),
        ("That broke prod; never deploy on Fridays.", "never deploy on Fridays."),
        ("My rules:\n- Always use tabs.", "Always use tabs."),
    ],
)
def test_plain_instructions_are_found(text, kept):
    assert [sentence for _, sentence in standing_instructions(text)] == [kept or text]
