import json
import os
import subprocess
from pathlib import Path

from tests.live.running import run_host
from tests.support import memclaw

PROGRAM, VARIABLE = "codex", "MEMCLAW_TEST_CODEX"


def set_up(url):
    config = Path.home() / ".codex/config.toml"
    config.parent.mkdir(exist_ok=True)
    config.write_text(
        'model_provider = "stand-in"\n[analytics]\nenabled = false\n'
        "[features]\napps = false\nplugins = false\nremote_plugin = false\n"
        "daemon_auto_start = false\n"
        f'[model_providers.stand-in]\nname = "stand-in"\nbase_url = "{url}/v1"\n'
        'wire_api = "responses"\nrequest_max_retries = 0\nstream_max_retries = 0\n'
    )
    memclaw("install", "codex")
    trust_hooks()


def ask(prompt):
    run_host("codex", "exec", "--skip-git-repo-check", prompt)


def listed_hooks():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], **pipes) as server:

        def call(method, **params):
            message = {"id": method, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            return next(one for one in map(json.loads, server.stdout) if one.get("id") == method)

        call("initialize", clientInfo={"name": "test", "version": "1"})
        return call("hooks/list", cwds=[os.getcwd()])["result"]["data"][0]["hooks"]


def trust_hooks():
    """With the digests that Codex stores when its user trusts them."""
    hooks = listed_hooks()
    with (Path.home() / ".codex/config.toml").open("a") as config:
        for hook in hooks:
            if f'"{hook["key"]}"' not in Path(config.name).read_text():
                config.write(f'\n[hooks.state."{hook["key"]}"]\n')
                config.write(f'trusted_hash = "{hook["currentHash"]}"\n')
