import io
import json
import re
import subprocess
import sys
import unicodedata

import pytest

from memclaw.cli.app import OTHER_NAMES
from memclaw.cli.terminal import ProgressBar, bold, width_of
from tests.cli.walking import PRINTING_JSON, examples_of, furnish, inject_and_mark
from tests.support import memclaw, require_git
from tests.surface.sample import invoke

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b1m\u202e"


def columns(line):
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in line)


def test_a_first_day_with_no_config(home):
    assert "memclaw init" in memclaw("retrieve", "port", status=1).stderr
    memclaw("init")
    memclaw("remember", "- staging uses port 5544", "--tags", "ops, staging")
    shown = memclaw("retrieve", "staging", "port", "--explain").stdout
    for part in ("keywords", "verdict    found", "│ - staging uses port 5544", "rarity", "Found."):
        assert part in shown
    assert list((home / ".memclaw/usage").iterdir())


# Where a command's first example needs more than a store.
INSTEAD = {
    "import": ["import", "markdown", "vault"],
    "install": ["install", "claude-code", "--dry-run"],
    "schedule": ["schedule", "--kind", "cron"],
    "sync": ["sync", "--remote", "../remote.git"],
}


# tests/team has the team's, which need a database.
@pytest.mark.parametrize("name", sorted(n for n in PRINTING_JSON if not n.startswith("team ")))
def test_every_command_prints_json(store, home, monkeypatch, name):
    furnish(store, home, monkeypatch)
    words = INSTEAD.get(name) or examples_of(name)[0]
    if name in OTHER_NAMES:
        words = [name, *words[len(OTHER_NAMES[name].split()) :]]
    elif name == "mark":
        inject_and_mark(store)
    elif name == "sources remove":
        invoke(store, "sources", "add", words[-1])
    elif name == "sync":
        require_git()
        subprocess.run(["git", "init", "--quiet", "--bare", store.path / words[-1]], check=True)
    done = invoke(store, *words, "--json")
    assert words[: len(name.split())] == name.split()
    assert isinstance(json.loads(done.stdout), dict)
    # The doctor fails where no agent is connected.
    assert done.exit_code == 0 or name == "doctor"


def test_json_has_the_outcome(store):
    assert "episodes/" in store.json("init")["created"]
    store.write("semantic/people.md", "- Orla: potter\n")
    id = store.json("remember", "-", stdin="The kiln\n\nis hot")["id"]
    assert store.json("aliases", "add", "kiln", "oven")["added"] == ["oven"]
    assert store.json("aliases", "list", "kiln")["aliases"][0]["aliases"] == ["oven"]
    assert store.json("search", "oven")["results"][0]["id"] == id
    assert store.json("index-search", "oven")["results"] == []
    assert store.json("aliases", "remove", "kiln")["word"] == "kiln"
    assert store.json("retrieve", "kiln", "--until", "2001-01-01")["verdict"] == "none"
    assert store.json("why-not", "kiln", id)["status"] == "returned"
    assert store.json("show", f"{id}:6", "--context", 0)["text"] == "is hot"
    assert store.json("audit", 1)["memories"][0]["id"] == id
    assert store.json("delete", id) == {"archived": f"archive/{id}"}
    assert store.json("restore", id) == {"id": id}
    assert store.json("delete-fact", "people", "Orla")["deleted"][0]["value"] == "potter"
    assert store.json("index")["behind"] == 0
    assert store.json("status")["counts"]["memories"] == 1


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["retrieve", "*"], 0, ""),
        (["show", "nothing"], 1, "No memory in view"),
        (["retreive", "a"], 2, "Did you mean retrieve?"),
        (["retrieve", "a", "--limit", "0"], 2, "--limit"),
        (["retrieve", "a", "--since", "soon"], 2, "not a date"),
        (["retrieve", "a", "--weight", "tag=2"], 2, "Did you mean tags?"),
    ],
)
def test_exit_status(store, arguments, status, message):
    assert message in store.run(*arguments, status=status).stderr


def test_remember_supersedes_only_what_its_scope_sees(store):
    store.note("discount", "37%", scope="client:acme")
    refused = store.run("remember", "40%", "--supersedes", "episodes/discont.md", status=1)
    assert "discount" not in refused.stderr
    saved = store.json("remember", "40%", "--supersedes", "discount", "--scope", "client:acme")
    assert "supersedes: [episodes/discount.md]" in store.read(saved["id"])


def test_since_counts_days_in_the_configured_zone(store):
    store.write("config.yaml", "timezone: America/Denver")
    store.note("a", "kiln", timestamp="2026-12-23T12:00:00Z")
    answer = store.json("retrieve", "kiln", "--since", "yesterday", "--now", "2026-12-25T02:00Z")
    assert answer["verdict"] == "found"


def test_warnings_stay_out_of_the_results(store):
    store.write("episodes/a.md", "---\ntopic: a: b\n---\nkiln")
    done = store.run("retrieve", "kiln", "--json")
    assert json.loads(done.stdout)["verdict"] == "found"
    assert done.stderr.startswith("warning: episodes/a.md:2:")


def test_stored_text_cannot_steer_the_terminal(store):
    # Windows allows no ASCII control character in a file's name.
    name = "a\x9b1m\u202e" if sys.platform == "win32" else f"a{ESCAPES}"
    id = store.note(name, f"kiln {ESCAPES}", summary=ESCAPES, tags=[ESCAPES], weight="x")
    store.write("semantic/a.md", f"- kiln: {ESCAPES}")
    for arguments in (
        ["retrieve", f"kiln {ESCAPES}", "--explain"],
        ["retrieve", "kiln", "--json"],
        ["why-not", "kiln glaze", id],
        ["show", id],
        ["audit"],
        ["list"],
        ["facts"],
        ["retrieve", f"zeppelin {ESCAPES}", "--until", "2001-01-01"],
        ["status"],
        ["delete", id],
    ):
        done = store.run(*arguments)
        assert done.stdout and not set("\x1b\x07\x9b\u202e") & set(done.stdout + done.stderr)


def test_output_fits_80_columns(store):
    body = f"kiln {'数据库迁移' * 30} {'x' * 200} {'glaze ' * 40}"
    old = store.note("long-name-" * 9, body, summary="kiln 数据库 " * 20)
    for number in range(8):
        old = store.note(f"step{number}", f"Step {number}", supersedes=old)
    store.write(f"semantic/{'long-name-' * 9}.md", f"- kiln: {body}")
    for arguments in (["retrieve", "--explain"], ["search"]):
        lines = store.run(*arguments, "kiln 数据库 glazes last week").stdout.splitlines()
        assert len(lines) > 10 and max(map(columns, lines)) <= 80


def test_matches_are_highlighted_unless_no_color_is_set(store, monkeypatch):
    store.note("a", "The kiln is hot")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "mkiln\x1b[0m is hot" in store.run("retrieve", "kiln").stdout
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in store.run("retrieve", "kiln", "--explain").stdout


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO, lambda: None])
def test_progress_is_drawn_only_on_a_terminal(monkeypatch, stream):
    stderr = stream()
    monkeypatch.setattr("sys.stderr", stderr)
    bar = ProgressBar(delay=0)
    for done, total in ((1, 4), (4, 4), (3, 10)):
        bar(done, total)
    bar.close()
    drawn = re.findall(r"\d+%", stderr.getvalue()) if stderr else []
    assert [share for share in drawn if share != "0%"] == (
        ["25%", "100%", "30%"] if stream is Terminal else []
    )


def test_widths():
    assert [width_of(text) for text in ("│ a…", "日本", "e\u0301", "🎉", bold("ab"))] == [
        4,
        4,
        1,
        2,
        2,
    ]
