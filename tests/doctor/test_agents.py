"""Each way to break an agent's set-up, and the cause that doctor names."""

import json
import os
import shutil
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tests.doctor.checking import (
    assert_mended,
    finding,
    findings,
    load,
    posix_only,
    program,
    run_as_printed,
    save,
)
from tests.hosts import test_registry
from tests.hosts.installs import DECISION, write
from tests.support import REPOSITORY, Store, memclaw

pytestmark = posix_only
HOSTS = ("claude-code", "codex", "gemini", "cursor", "copilot", "openclaw", "opencode", "hermes")
CLAUDE = "claude-code"
plug_in = test_registry.plug_in


def prompt(store, cwd, **options):
    payload = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "hello there"}
    store.run("hook", CLAUDE, stdin=json.dumps(payload | {"cwd": str(cwd)}), **options)


def test_every_host_is_tried_and_nothing_is_stored(store, home):
    project = write(home / "ferry/CLAUDE.md", "Always run the linter.").parent
    store.note("release", f"The release checklist is on the wiki. {DECISION}")
    store.write("USER.md", "- Prefers tea\n")
    for host in HOSTS:
        store.run("install", host)
    old_state = store.write("journal/conversations/old.context", "{}")
    os.utime(old_state, (0, 0))
    before, settings = store.files(), Store(home).files()
    checks = store.json("doctor", cwd=project, status=1)["checks"]
    assert (store.files(), Store(home).files()) == (before, settings)
    [untrusted] = [one for one in checks if one["level"] != "ok"]
    assert untrusted["check"] == "codex" and "not trusted yet" in untrusted["message"]
    tried = [one["check"] for one in checks if "has not fired yet" in one["message"]]
    assert tried == [host for host in HOSTS if host != "codex"]
    assert "tools for Claude Code, Codex" in str(checks)


def test_a_healthy_set_up_gets_a_short_report_and_install_leads_there(store, home):
    step = store.json("install", CLAUDE)["next_steps"][-1]
    run_as_printed(step.partition(": ")[2])
    prompt(store, home)
    *rows, blank, summary = store.run("doctor").stdout.splitlines()
    assert (blank, summary) == ("", "No faults found.") and len(rows) < 10
    assert {row.split()[0] for row in rows if row[0] != " "} == {"ok"}
    assert "last fired" in " ".join(" ".join(rows).split())


def test_without_an_agent_there_is_no_fault(store):
    assert "No agent was found" in finding(store, "agents", "note")["message"]


def test_an_agent_without_memclaw_is_a_fault_only_while_none_has_it(store, home):
    (home / ".gemini").mkdir()
    (home / ".cursor").mkdir()
    run_as_printed(finding(store, "gemini", "fault")["fix"])
    assert "does not use memclaw" in finding(store, "cursor", "note")["message"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda settings: settings["hooks"].pop("Stop"), "out of date: hooks.Stop"),
        (lambda settings: settings.pop("hooks"), "its hooks are gone"),
        (lambda s: s["hooks"]["Stop"].extend(s["hooks"]["Stop"]), "out of date: hooks.Stop"),
    ],
)
def test_lost_or_doubled_hooks(store, claude, change, cause):
    change(settings := load(claude))
    save(claude, settings)
    found = finding(store, CLAUDE, "fault")
    assert cause in found["message"]
    assert_mended(store, found)


@pytest.mark.parametrize(
    ("change", "level", "cause"),
    [
        (lambda group: group["hooks"][0].update({"async": True}), "fault", "Remove the key async"),
        (lambda group: group["hooks"][0].update(type="prompt"), "fault", "type to command"),
        (lambda group: group.update(matcher="resume"), "note", "the matcher 'resume'"),
        (
            lambda group: group["hooks"].append({"command": f"nice memclaw hook {CLAUDE}"}),
            "note",
            "a line of your own",
        ),
    ],
)
def test_a_hook_that_the_user_has_reshaped(store, claude, change, level, cause):
    settings = load(claude)
    change(settings["hooks"]["SessionStart"][0])
    save(claude, settings)
    assert cause in finding(store, CLAUDE, level)["message"]


def test_damaged_records_and_a_projects_broken_settings_hide_nothing(store, claude, home):
    for name in ("injections", "hook-failures"):
        store.write(f"journal/{name}.jsonl", b'\xff\n{"host": "claude-code", "at": []}\n')
    write(home / ".claude/settings.local.json", "{,")
    write(home / ".claude/memclaw-install.json", "{")
    works, damaged = findings(store, CLAUDE)
    assert "has not fired yet" in works["message"] and "is damaged" in damaged["message"]


def test_settings_that_do_not_parse(store, claude):
    write(claude, claude.read_text() + ",")
    assert f"{claude}:" in finding(store, CLAUDE, "fault")["message"]


@pytest.mark.parametrize(
    ("host", "file", "addition", "cause"),
    [
        (CLAUDE, ".claude/settings.json", {"disableAllHooks": True}, "disableAllHooks"),
        (CLAUDE, ".claude/settings.local.json", {"disableAllHooks": True}, "in this project"),
        ("gemini", ".gemini/settings.json", {"hooksConfig": {"enabled": False}}, "is false"),
        ("copilot", ".copilot/settings.json", {"disableAllHooks": True}, "disableAllHooks"),
        ("openclaw", ".openclaw/openclaw.json", {"plugins": {"deny": ["memclaw"]}}, "plugins.deny"),
        ("hermes", ".hermes/config.yaml", {"memory": {"provider": "other"}}, "runs only one"),
    ],
)
def test_hooks_that_the_host_has_turned_off(store, home, host, file, addition, cause):
    save(home / file, addition)
    store.run("install", host)
    assert cause in finding(store, host, "fault")["message"]


def test_a_mere_caution_is_no_fault(store, home):
    save(home / ".openclaw/openclaw.json", {"$include": "more.json"})
    store.run("install", "openclaw")
    assert "$include" in finding(store, "openclaw", "note")["message"]


def test_a_switch_in_the_hosts_settings(store, claude):
    save(claude, load(claude) | {"env": {"MEMCLAW_OFF": "1"}})
    assert f"{claude} sets MEMCLAW_OFF" in finding(store, CLAUDE, "note")["message"]
    save(claude, load(claude) | {"env": {"MEMCLAW_DISABLE": "1"}})
    assert "no variable MEMCLAW_DISABLE" in finding(store, CLAUDE, "fault")["message"]


@pytest.mark.parametrize(
    ("host", "copy", "content", "cause"),
    [
        ("opencode", ".config/opencode/plugins/memclaw.js", "// 0.0.1", "not that of this memclaw"),
        ("openclaw", ".openclaw/memclaw-plugin/index.js", None, "is missing"),
    ],
)
def test_a_copied_plugin_that_is_stale(store, home, host, copy, content, cause):
    store.run("install", host)
    write(home / copy, content) if content else (home / copy).unlink()
    found = finding(store, host, "fault")
    assert cause in found["message"]
    assert_mended(store, found)


def test_a_program_that_is_gone(store, wrap):
    (script := wrap("")).unlink()
    found = finding(store, CLAUDE, "fault")
    assert f"{script}, which is gone" in found["message"]
    assert_mended(store, found)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("import memclaw_gone", "No module named 'memclaw_gone'"),
        ("import memclaw; memclaw.__version__ = '0.0.1'", "memclaw 0.0.1 at"),
        ("if 'doctor' in sys.argv: sys.exit(2)", "an older memclaw"),
        ("if 'hook' in sys.argv: sys.exit('Out of memory')", "status 1. It says: Out of memory"),
        ("if 'hook' in sys.argv: sys.exit()", "is silent"),
        ("if 'hook' in sys.argv: sys.exit(print(sys.stdin.read()))", "is silent"),
        ("if 'hook' in sys.argv: print('Welcome!', flush=True)", "prints 'Welcome!' beside"),
        ("import memclaw.hosts.conversation as c; c.inject = None", "recall failed: TypeError"),
    ],
)
def test_a_hook_that_fails_or_is_silent(store, wrap, lines, cause):
    wrap(lines)
    before = store.files()
    assert cause in finding(store, CLAUDE, "fault")["message"]
    assert store.files() == before


def test_a_hook_that_misses_its_own_deadline(store, wrap):
    wrap("import memclaw.hosts.conversation as c; c.inject = lambda *a, **k: time.sleep(60)")
    store.write("config.yaml", "injection: {deadline: 1}")
    message = finding(store, CLAUDE, "fault")["message"]
    assert "is late" in message
    assert "injection.deadline" in message


def test_a_hook_that_the_host_would_not_wait_for(store, home):
    store.run("install", "gemini")
    settings = load(path := home / ".gemini/settings.json")
    # Gemini CLI counts in milliseconds.
    settings["hooks"]["BeforeAgent"][0]["hooks"][0]["timeout"] = 10
    save(path, settings)
    message = finding(store, "gemini", "fault")["message"]
    assert "within 0.01 s" in message and "time-out in Gemini CLI's settings" in message


def test_a_line_that_is_spelt_by_hand_is_no_fault(store, claude, home):
    program(home / "tools/memclaw")
    settings = load(claude)
    for [group] in settings["hooks"].values():
        group["hooks"][0]["command"] = f'$HOME/tools/memclaw --store="{store.path}" hook {CLAUDE}'
    save(claude, settings)
    assert "answers in" in finding(store, CLAUDE, "ok")["message"]


def test_a_pipeline_of_the_users_own_is_not_run(store, home):
    line = f"tee ~/seen | memclaw hook {CLAUDE}"
    save(home / ".claude/settings.json", {"hooks": {"Stop": [{"hooks": [{"command": line}]}]}})
    assert "not tried" in finding(store, CLAUDE, "note")["message"]
    assert not (home / "seen").exists()


def test_hooks_that_name_another_store(store, claude, tmp_path):
    other = Store(tmp_path / "other")
    other.run("init")
    found = finding(other, CLAUDE, "fault")
    assert f"another store, {store.path}" in found["message"]
    run_as_printed(found["message"].split("`")[1])


def test_a_store_that_has_moved(store, claude, tmp_path):
    moved = Store(store.path.rename(tmp_path / "moved"))
    found = finding(moved, CLAUDE, "fault")
    assert "which is not there" in found["message"]
    assert_mended(moved, found)


def test_the_last_firing_and_the_last_error(store, claude, home):
    def at(**before):
        return os.environ | {"MEMCLAW_NOW": (datetime.now(UTC) - timedelta(**before)).isoformat()}

    store.run("hook", CLAUDE, stdin="{", env=at(days=2))
    assert "2 days ago: the hook failed: Its input" in finding(store, CLAUDE, "note")["message"]
    prompt(store, home, env=at(hours=3))
    works, error = findings(store, CLAUDE)
    assert "last fired 3 hours ago" in works["message"] and "has worked since" in error["message"]


def test_a_throw_away_environment(store, wrap, tmp_path):
    write(tmp_path / "cache/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55")
    python = tmp_path / "cache/archive/env/bin/python"
    python.parent.mkdir(parents=True)
    python.symlink_to(sys.executable)
    start = f"sys.executable = {str(python)!r}; sys.argv[1:] = {['--store', str(store.path)]!r}"
    installer = program(tmp_path / "run", f"{start} + ['install', {CLAUDE!r}]")
    run_as_printed(f"{installer} 2>&1 | grep 'warning: .* under .uvx. or .pipx run'")
    found = finding(store, CLAUDE, "fault")
    assert "lies in a cache" in found["message"]
    assert_mended(store, found)


def test_the_mcp_server(store, claude, home, tmp_path):
    assert_mended(store, finding(store, "mcp", "note"))
    script = program(tmp_path / "tools/memclaw", "if 'mcp' in sys.argv: sys.modules['mcp'] = None")
    for file in (claude, home / ".claude.json"):
        settings = load(file)
        for [group] in settings.get("hooks", {}).values():
            group["hooks"][0]["command"] = f'{script} --store "{store.path}" hook {CLAUDE}'
        for server in settings.get("mcpServers", {}).values():
            server.update(command=str(script), args=["--store", str(store.path), "mcp"])
        save(file, settings)
    assert "needs the `mcp` extra" in finding(store, "mcp", "fault")["message"]


def test_the_claude_code_plugin(store, home, path):
    copy = shutil.copytree(REPOSITORY / "plugins/claude-code", home / ".claude/plugins/cache/copy")
    known = {"version": 2, "plugins": {"memclaw@memclaw": [{"installPath": str(copy)}]}}
    save(home / ".claude/plugins/installed_plugins.json", known)
    settings = {"env": {"MEMCLAW_STORE": str(store.path)}}
    file = save(
        home / ".claude/settings.json", settings | {"enabledPlugins": {"memclaw@memclaw": False}}
    )
    assert finding(store, CLAUDE, "fault")["fix"] == "claude plugin enable memclaw@memclaw"
    save(file, settings | {"enabledPlugins": {"memclaw@memclaw": True}})
    assert "memclaw, which is not on the PATH" in finding(store, CLAUDE, "fault")["message"]
    program(path / "memclaw")
    (path / "sh").symlink_to("/bin/sh")
    assert "The plugin answers" in finding(store, CLAUDE, "ok")["message"]
    shutil.rmtree(copy)
    assert "its files are missing" in finding(store, CLAUDE, "fault")["message"]
    store.run("install", CLAUDE)
    assert "stands back" in findings(store, CLAUDE)[-1]["message"]


def test_a_plug_in_host_is_checked_and_a_broken_one_stops_nothing(store, plug_in):
    store.run("install", "parrot")
    checks = {one["check"]: one for one in store.json("doctor", status=1)["checks"]}
    assert checks["parrot"]["level"] == "ok" and "before-llm" in checks["parrot"]["message"]
    assert "cannot be loaded" in checks["quitter"]["message"] and "schedule" in checks


def test_a_fix_names_the_store_only_where_it_must(home, path):
    (home / ".claude").mkdir()
    program(path / "memclaw")
    for command, fix in (
        ("memclaw", "memclaw install claude-code"),
        ("memclaw --store 'my notes'", f"memclaw --store '{home}/my notes' install claude-code"),
        (program(home / "memclaw"), f"{home}/memclaw install claude-code"),
    ):
        run_as_printed(f"{command} doctor --json > report; true")
        assert fix in [one["fix"] for one in load(home / "report")["checks"]]
    assert memclaw("doctor", status=1).stdout.endswith("2 faults found.\n")
    assert not (home / ".memclaw").exists()
