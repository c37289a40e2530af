import json
import os
from pathlib import Path

from tests.live.running import run_host
from tests.support import memclaw

PROGRAM, VARIABLE = "gemini", "MEMCLAW_TEST_GEMINI"
IS_SLOW = True


def set_up(url):
    os.environ.update(
        GOOGLE_GEMINI_BASE_URL=url, GEMINI_API_KEY="stand-in", GEMINI_CLI_TRUST_WORKSPACE="true"
    )
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "model": {"name": "gemini-2.5-flash"},
    }
    (Path.home() / ".gemini").mkdir()
    (Path.home() / ".gemini/settings.json").write_text(f"// A comment\n{json.dumps(settings)}")
    memclaw("install", "gemini")


def ask(prompt):
    run_host("gemini", "-p", prompt)
