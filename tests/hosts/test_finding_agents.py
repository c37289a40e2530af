"""`install` without a name, and `import` without a path."""

import json
import os

import pytest

from memclaw import InvalidValueError
from tests.hosts import installs, test_registry
from tests.hosts.histories import jsonl
from tests.hosts.hooking import logs, record
from tests.hosts.installs import files_outside_the_store, load, write

user, plug_in = installs.user, test_registry.plug_in

TOLD_CLAUDE, TOLD_CODEX = "The kiln is fired on Fridays.", "The loom needs a new shuttle."


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """No agent of this machine is on the path."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


def claude_history(folder):
    write(folder / "projects/p/s1.jsonl", record("u1", "user", TOLD_CLAUDE))


def codex_history(folder):
    said = {"type": "event_msg", "payload": {"type": "user_message", "message": TOLD_CODEX}}
    write(folder / "sessions/2026/03/04/rollout-t1.jsonl", jsonl(said))


@pytest.fixture
def two_agents(user):
    claude_history(user / ".claude")
    codex_history(user / ".codex")


def install(store, *options, **how):
    report = json.loads(store.run("install", "--json", *options, **how).stdout)
    return {host["host"]: host for host in report["hosts"]}


def statuses(hosts):
    return {name: host["status"] for name, host in hosts.items()}


def test_yes_installs_and_imports_for_each_agent_once(store, user, two_agents):
    hosts = install(store, "--yes")
    assert statuses(hosts) == {"claude-code": "installed", "codex": "installed"}
    assert "Stop" in load(user / ".claude/settings.json")["hooks"]
    assert "Stop" in load(user / ".codex/hooks.json")["hooks"]
    assert hosts["codex"]["imported"]["turns"] == 1 and not (user / ".openclaw").exists()
    start, check = hosts["codex"]["next_steps"]
    assert start == "Start a new Codex conversation." and check.endswith(" doctor")
    assert set(statuses(install(store, "--yes")).values()) == {"already installed"}
    assert (logs(store).count(TOLD_CLAUDE), logs(store).count(TOLD_CODEX)) == (1, 1)


def test_the_plan_is_shown_and_each_answer_is_followed(store, user, two_agents):
    done = store.run("install", stdin="y\nn\nn\ny\n")
    assert f"  create {user / '.codex/hooks.json'}\n" in done.stdout
    assert f"  import its history from {user / '.claude'}\n" in done.stdout
    assert "Claude Code: installed\nCodex: declined\n  Read 1 file" in done.stdout
    assert "memclaw import claude-code" in done.stdout and "/hooks." not in done.stderr
    assert (user / ".claude/settings.json").exists() and not (user / ".codex/hooks.json").exists()
    assert TOLD_CODEX in logs(store) and TOLD_CLAUDE not in logs(store)


@pytest.mark.parametrize(
    ("options", "answers", "status", "said"),
    [
        ((), "", 1, "Add --yes"),
        ((), "y\ny\n", 1, "Add --yes"),
        (("--json",), "", 1, "Add --yes"),
        ((), "n\nn\nn\nn\n", 0, "Codex: declined"),
        (("--dry-run",), "", 0, '+    "SessionStart": ['),
        (("--dry-run", "--yes", "--json"), "", 0, '"status": "planned"'),
    ],
)
def test_nothing_is_written_without_consent(
    store, user, two_agents, options, answers, status, said
):
    before = files_outside_the_store(user)
    done = store.run("install", *options, stdin=answers, status=status)
    assert said in done.stdout + done.stderr
    assert files_outside_the_store(user) == before and not store.files()


def test_questions_leave_the_json_alone_and_import_can_be_left_out(store, two_agents):
    hosts = install(store, "--no-import", stdin="\nn\n")
    assert statuses(hosts) == {"claude-code": "installed", "codex": "declined"}
    assert logs(store) == ""


def test_no_agent_is_a_failure_that_lists_the_names(store, user):
    assert "memclaw install claude-code | codex" in store.run("install", status=1).stderr
    assert install(store, "--yes", status=1) == {} and not store.files()


def test_an_agent_that_was_never_started_is_found_by_its_program(store, user, programs):
    write(programs / ("codex.cmd" if os.name == "nt" else "codex"), "").chmod(0o755)
    hosts = install(store, stdin="y\n")
    assert statuses(hosts) == {"codex": "installed"} and hosts["codex"]["history"] is None


@pytest.mark.parametrize("content", ['{"hooks": ', '{"hooks": 3}', "read-only"])
def test_broken_settings_stop_no_other_agent(store, user, two_agents, content):
    settings = write(user / ".claude/settings.json", content.replace("read-only", "{}"))
    settings.chmod(0o444 if content == "read-only" else 0o644)
    before = settings.read_bytes()
    hosts = install(store, "--yes", status=1)
    assert statuses(hosts) == {"claude-code": "failed", "codex": "installed"}
    assert str(settings) in hosts["claude-code"]["error"] and settings.read_bytes() == before
    assert hosts["claude-code"]["files"] == [] and TOLD_CODEX in logs(store)


def test_a_history_without_words_is_no_failure(store, user):
    write(user / ".claude/projects/p/s1.jsonl", "")
    host = install(store, "--yes")["claude-code"]
    assert host["status"] == "installed" and "nothing to import" in host["warnings"][0]


def test_a_plug_ins_agent_is_found_and_a_broken_plug_in_is_a_warning(store, user, plug_in):
    (user / ".parrot").mkdir()
    done = store.run("install", "--yes")
    assert "Parrot: installed" in done.stdout and "onPrompt" in load(user / ".parrot/parrot.json")
    assert "warning: The plug-in for quitter" in done.stderr


@pytest.mark.parametrize("is_moved", [False, True])
@pytest.mark.parametrize(
    ("kind", "variable", "default", "file"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", ".claude", "projects/p/memory/kiln.md"),
        ("openclaw", "OPENCLAW_STATE_DIR", ".openclaw", "workspace/MEMORY.md"),
        ("hermes", "HERMES_HOME", ".hermes", "memories/MEMORY.md"),
    ],
)
def test_import_finds_its_own_path(
    store, user, monkeypatch, is_moved, kind, variable, default, file
):
    write(user / default / file, "The kiln is at home.")
    write(user / "moved" / file, "The kiln has moved.")
    if is_moved:
        monkeypatch.setenv(variable, str(user / "moved"))
    assert store.json("import", kind)["memories"] == 1
    assert (b"has moved" in b"".join(store.files().values())) == is_moved


def test_the_api_finds_the_path_too(store, user, monkeypatch):
    codex_history(user / "moved")
    monkeypatch.setenv("CODEX_HOME", str(user / "moved"))
    assert store.open().import_history("codex").turns == 1
    with pytest.raises(InvalidValueError, match="needs a path"):
        store.open().import_history("chatgpt")


def test_a_hosts_other_files_are_not_taken_for_its_history(store, user):
    write(user / ".claude/CLAUDE.md", "Write short answers.")
    for kind in ("claude-code", "codex"):
        assert "there is no history here" in store.run("import", kind, status=1).stderr


def test_install_names_the_hooks_that_codex_skips(store, user):
    """tests/live holds the digests to those of the real Codex."""
    for options in (["--dry-run"], [], []):
        [warning] = store.json("install", "codex", *options)["warnings"]
        assert "UserPromptSubmit, Stop, PreCompact, SessionEnd, which are not trusted" in warning
    key = json.dumps(f"{user / '.codex/hooks.json'}:stop:0:0")
    with (user / ".codex/config.toml").open("a") as config:
        config.write(f"\n[hooks.state.{key}]\nenabled = false\n")
    untrusted, disabled = store.json("install", "codex")["warnings"]
    assert "Stop" not in untrusted and "for Stop, which are turned off" in disabled
