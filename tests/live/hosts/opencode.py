import json
import os
from pathlib import Path

from tests.live.running import run_host
from tests.support import memclaw

PROGRAM, VARIABLE = "opencode", "MEMCLAW_TEST_OPENCODE"
IS_SLOW = True


def set_up(url):
    os.environ.update(OPENCODE_DISABLE_AUTOUPDATE="1", OPENCODE_DISABLE_MODELS_FETCH="1")
    folder = Path.home() / ".config/opencode"
    # Or OpenCode would try to download the types that a plugin's author may want.
    (folder / "node_modules").mkdir(parents=True)
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (folder / "package-lock.json").write_text(json.dumps(lock))
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "stand-in"},
        "models": {"model": {}},
    }
    config = {"model": "stand-in/model", "provider": {"stand-in": provider}}
    (folder / "opencode.json").write_text(json.dumps(config))
    memclaw("install", "opencode")


def ask(prompt):
    run_host("opencode", "run", prompt)
