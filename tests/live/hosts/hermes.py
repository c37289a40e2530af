from pathlib import Path

from tests.live.running import run_host
from tests.support import memclaw

PROGRAM, VARIABLE = "hermes", "MEMCLAW_TEST_HERMES"
IS_SLOW = True


def set_up(url):
    config = Path.home() / ".hermes/config.yaml"
    config.parent.mkdir()
    config.write_text(
        f"model:\n  provider: custom\n  default: stand-in\n  base_url: {url}/v1\n"
        "  api_key: stand-in\n  context_length: 200000\n"
    )
    memclaw("install", "hermes")


def ask(prompt):
    # Hermes's Python has no memclaw.
    run_host("env", "-u", "PYTHONPATH", "hermes", "chat", "--quiet", "--query", prompt)
