import os

from tests.live.running import run_host
from tests.support import memclaw

PROGRAM, VARIABLE = "copilot", "MEMCLAW_TEST_COPILOT"
IS_SLOW = True


def set_up(url):
    os.environ.update(
        COPILOT_OFFLINE="true", COPILOT_PROVIDER_BASE_URL=f"{url}/v1", COPILOT_MODEL="stand-in"
    )
    memclaw("install", "copilot")


def ask(prompt):
    run_host("copilot", "-p", prompt)
