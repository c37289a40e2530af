import json
import os
from pathlib import Path
from uuid import uuid4

from tests.live.running import run_host
from tests.support import memclaw

PROGRAM, VARIABLE = "openclaw", "MEMCLAW_TEST_OPENCLAW"


def set_up(url):
    os.environ.update(OPENCLAW_NO_AUTO_UPDATE="1", DO_NOT_TRACK="1")
    provider = {
        "baseUrl": f"{url}/v1",
        "apiKey": "stand-in",
        "api": "openai-completions",
        "models": [{"id": "model", "name": "model", "contextWindow": 200_000}],
    }
    config = {
        "update": {"checkOnStart": False},
        "telemetry": {"enabled": False},
        "models": {"catalogRefresh": {"enabled": False}, "providers": {"stand-in": provider}},
        "agents": {
            "defaults": {"model": "stand-in/model", "workspace": os.getcwd(), "skipBootstrap": True}
        },
        "gateway": {"mode": "local", "bind": "loopback"},
        "plugins": {"allow": ["memclaw"], "slots": {"memory": "none"}},
    }
    path = Path.home() / ".openclaw/openclaw.json"
    path.parent.mkdir()
    path.write_text(json.dumps(config))
    memclaw("install", "openclaw")


def ask(prompt):
    run_host("openclaw", "agent", "--local", "--session-id", str(uuid4()), "--message", prompt)
