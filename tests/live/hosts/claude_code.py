import os

from tests.live.running import run_host
from tests.support import memclaw

PROGRAM, VARIABLE = "claude", "MEMCLAW_TEST_CLAUDE"


def set_up(url):
    use_model(url)
    memclaw("install", "claude-code")


def use_model(url):
    os.environ.update(
        ANTHROPIC_BASE_URL=url,
        ANTHROPIC_API_KEY="stand-in",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
    )


def ask(prompt):
    run_host("claude", "-p", prompt)
