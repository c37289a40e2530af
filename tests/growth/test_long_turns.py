"""No line of a transcript, no prompt and no slow start-up stalls a hook or costs a turn."""

import json
import os
import random
import re
import subprocess
import sys

import pytest

from memclaw.hosts import state
from memclaw.text import escapes
from memclaw.text.secrets import redact, redacted_ends
from tests.hosts.hooking import event, failure, logs, patient, record  # noqa: F401

SECRET = "password: tr0ub4dor-Xy77"


def paste(size, unit="a line of a pasted log\n"):
    half = unit * (size // len(unit) // 2)
    return f"First words. {SECRET}\n{half}\nMiddle words. {SECRET}\n{half}\n{SECRET} Last words."


def hook_after(store, code, **payload):
    """Runs `code` in the hook's process first."""
    code = f"{code}\nfrom memclaw.cli import main; main()"
    command = [sys.executable, "-c", code, "--store", str(store.path), "hook", "claude-code"]
    payload = json.dumps({"session_id": "s1", "cwd": store.path.parent} | payload, default=str)
    subprocess.run(command, input=payload.encode(), capture_output=True, check=True, timeout=120)


@pytest.fixture
def transcript(tmp_path):
    def write(size):
        turns = ("The kiln is hot.", paste(size), "The glaze is blue.")
        path = tmp_path / "s1.jsonl"
        path.write_bytes("".join(record(f"u{n}", "user", t) for n, t in enumerate(turns)).encode())
        return path

    return write


NO_TIME_FOR_LONG = "from memclaw.hosts import conversation; conversation._CHARS_A_SECOND = 0"


@pytest.mark.parametrize("size", [8_000_000, state.MAX_LINE_BYTES])
def test_a_long_line_holds_up_no_turn_and_is_logged_by_consolidate(store, transcript, size):
    hook_after(store, NO_TIME_FOR_LONG, hook_event_name="Stop", transcript_path=transcript(size))
    assert "kiln" in logs(store) and "glaze" in logs(store) and "Middle" not in logs(store)
    assert "memclaw consolidate" in failure(store)
    store.open().forget("giraffe stilts", dry_run=True)
    logged = logs(store)
    assert [logged.count(word) for word in ("kiln", "glaze", "Middle", "Last")] == [1] * 4
    assert not any(b"tr0ub4dor" in data for data in store.files().values())


def test_a_long_turn_gets_one_try(store, transcript):
    dies = (
        "import os; from memclaw.capture import turns; redact = turns.redact\n"
        "turns.redact = lambda text: os._exit(0) if len(text) > 200_000 else redact(text)"
    )
    path = transcript(250_000)
    for _ in range(2):
        hook_after(store, dies, hook_event_name="Stop", transcript_path=path)
    assert "glaze" in logs(store) and "Middle" not in logs(store)
    store.open().consolidate()
    assert logs(store).count("Middle") == 1


def test_a_long_turn_that_was_off_is_not_logged_later(store, transcript, tmp_path):
    path, off = transcript(state.MAX_LINE_BYTES), os.environ | {"MEMCLAW_CAPTURE": "0"}
    payload = {"hook_event_name": "Stop", "session_id": "s1", "transcript_path": str(path)}
    store.run("hook", "claude-code", stdin=json.dumps(payload), env=off)
    event(store, "Stop", "s1", tmp_path, transcript_path=path)
    assert "capture off" in str(store.open().consolidate()["warnings"])
    assert "words" not in logs(store)


def test_a_prompt_of_4_mb_is_stored_redacted(store, tmp_path):
    event(store, "UserPromptSubmit", "s1", tmp_path, prompt=paste(4_000_000, "curl "))
    assert "Middle words" in logs(store) and "tr0ub4dor" not in logs(store)


def test_the_ends_of_a_prompt_are_kept_when_time_runs_out(store, tmp_path):
    store.write("config.yaml", "injection: {deadline: 6}\n")
    hangs = (
        "import time; from memclaw.capture import turns; redact = turns.redact\n"
        "turns.redact = lambda text: time.sleep(60) if len(text) > 200_000 else redact(text)"
    )
    hook_after(store, hangs, hook_event_name="UserPromptSubmit", prompt=paste(4_000_000, "curl "))
    event(store, "Stop", "s1", tmp_path)
    assert "First words" in logs(store) and "Last words" in logs(store)
    assert "tr0ub4dor" not in logs(store)


def test_the_ends_hold_no_part_of_a_secret_or_a_private_span():
    for shift in range(0, 40, 3):
        text = f"{SECRET}\n" * 2000 + "x" * shift + "<private>hidden " + "words " * 9000
        assert not re.search("ub4|Xy7|hidden|words", redacted_ends("x" * shift + " " + text))


def test_a_search_in_steps_finds_what_one_search_finds(monkeypatch):
    pieces = (SECRET, "curl -u ann:hunter22 x", "<private>a</private>", "%41", "\n", " words ")
    chance = random.Random(14)
    texts = ["".join(chance.choices(pieces, k=300)) + "token=" + "aB3" * 400 for _ in range(10)]
    whole = list(map(redact, texts))
    monkeypatch.setattr(escapes, "STEP_CHARS", 97)
    monkeypatch.setattr(escapes, "_OVERLAP_CHARS", 300)
    assert list(map(redact, texts)) == whole


@pytest.mark.parametrize("unit", ["curl ", "<", "-", "a "])
def test_no_search_for_a_secret_runs_over_a_whole_long_text(monkeypatch, unit):
    compiled, searched = re._compile, []

    class Watched:
        def __init__(self, *arguments):
            self.pattern = compiled(*arguments)

        def __getattr__(self, name):
            def call(text, start=0, end=sys.maxsize):
                if name in ("search", "finditer"):
                    searched.append(min(end, len(text)) - start)
                return getattr(self.pattern, name)(text, start, end)

            return getattr(self.pattern, name) if name == "split" else call

    hints = "</private> PRIVATE KEY Bearer a://b@ % password sk-0123456789abcdefghij "
    with monkeypatch.context() as patch:
        patch.setattr(re, "_compile", Watched)
        redact(hints + unit * 400_000 + "</private>")
    assert escapes.STEP_CHARS < max(searched) < 2 * escapes.STEP_CHARS


def test_the_deadline_holds_for_a_slow_start_up(store):
    slow = (
        "import time; from memclaw.hosts import hook; load = hook.load_configuration\n"
        "hook.load_configuration = lambda *given: time.sleep(1.5) or load(*given)"
    )
    hook_after(store, slow, hook_event_name="UserPromptSubmit", prompt="The kiln is hot.")
    assert "kiln" in logs(store)


def test_a_slow_start_up_still_notes_a_turn_as_off(store):
    slow = (
        "import time; from memclaw.hosts import hook; load = hook.load_configuration\n"
        "hook.load_configuration = lambda *given: time.sleep(1.5) or load(*given)"
    )
    store.write("config.yaml", "capture:\n  enabled: false\n")
    hook_after(store, slow, hook_event_name="UserPromptSubmit", prompt="The kiln is hot.")
    assert store.read("usage/off.jsonl") and "kiln" not in logs(store)
