"""Real servers for the tests of the web UI."""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from html import unescape
from urllib.parse import unquote

import httpx
import pytest

from tests.support import REPOSITORY, Store

uvicorn = pytest.importorskip("uvicorn", reason="the `web` extra is not installed")
pytest.importorskip("fastapi", reason="the `web` extra is not installed")

MARKUP = '<img src=x onerror="document.title=1"></textarea><script>document.title=1</script>'
PRICING = "episodes/2026-12-15_pricing-sync.md"


class Served:
    """`client` has followed the printed address, and sends forms as a browser would."""

    def __init__(self, store, url):
        self.store, self.url = store, url
        self.origin, _, token = url.partition("/?token=")
        self.token = unquote(token)
        self.stranger = httpx.Client(base_url=self.origin, trust_env=False, timeout=60)
        self.client = httpx.Client(base_url=self.origin, trust_env=False, timeout=60)
        self.client.get(url).raise_for_status()

    def get(self, path, status=200, **parameters):
        response = self.client.get(path, params=parameters or None, follow_redirects=True)
        assert response.status_code == status, response.text
        return response.text

    def post(self, route, status=303, **fields):
        response = self.client.post(route, data=fields, headers={"Origin": self.origin})
        assert response.status_code == status, response.text
        return response.text

    def save(self, id, markdown, status=303):
        version = field(self.get("/edit", id=id), "version")
        return self.post("/edit", status, id=id, markdown=markdown, version=version)


def field(html, name):
    return unescape(re.search(rf'name="{name}" value="([^"]*)"', html)[1])


def words(html):
    """What a reader sees."""
    return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())


def sample_store(folder):
    return Store(
        shutil.copytree(
            REPOSITORY / "fixtures/store-v1",
            folder / "store",
            ignore=shutil.ignore_patterns("index"),
        )
    )


@contextmanager
def serve(store, *options, **variables):
    """Module fixtures start before the scratch home is set, so the process gets its own."""
    home = str(store.path.parent)
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("MEMCLAW", "MEMORYCLAW"))}
    command = [sys.executable, "-m", "memclaw", "--store", store.path, "serve", "--port", "0"]
    log = store.path.parent / "server.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [*command, *options],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            cwd=home,
            env=inherited | {"HOME": home, "USERPROFILE": home, "TZ": "UTC"} | variables,
        ) as process,
    ):
        try:
            url = process.stdout.readline().strip()
            assert url, log.read_text()
            served = Served(store, url)
            with served.stranger, closing(served.client):
                yield served
        finally:
            process.terminate()
        output = process.stdout.read() + log.read_text()
    assert "Traceback" not in output and served.token not in output, output


@contextmanager
def running(app):
    """Yields the origin of an app that a test has put together."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield origin
        finally:
            server.should_exit = True
            thread.join()
