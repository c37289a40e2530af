import json
import os
import shutil
import subprocess
import sys
import tomllib
import venv

import json5
import pytest

from memclaw.hosts.install.entries import Setup
from memclaw.hosts.install.files import apply_changes
from memclaw.hosts.install.plan import plan_install, plan_uninstall
from memclaw.hosts.registry import load_host
from tests.hosts import installs
from tests.hosts.installs import DECISION, QUESTION, files_outside_the_store, load, outcome, write
from tests.support import REPOSITORY, memclaw

user = installs.user
pytestmark = pytest.mark.usefixtures("user")
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions and links")

EVENTS = ["SessionStart", "UserPromptSubmit", "Stop", "PreCompact", "SessionEnd"]
HOOK_FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json"}
OTHER_HOOK = {"type": "command", "command": "/opt/memclaw-notes/tool hook claude-code"}
HOOKS = json.dumps({"z": "é", "hooks": {"Stop": [{"hooks": [OTHER_HOOK]}]}, "a": 1}, indent="\t")
EXISTING = {
    ".claude/settings.json": HOOKS,
    ".claude/projects/shop/memory/MEMORY.md": "- the host's own note\n",
    ".claude.json": '{"numStartups": 3, "mcpServers": {}}',
    ".codex/hooks.json": HOOKS,
    ".codex/config.toml": '# mine\nmodel = "o"\n\n[features]\nmemories = true # on\n\n'
    '[mcp_servers.docs]\ncommand = "docs"\n',
    ".openclaw/openclaw.json": "// mine\n{\n  plugins: {\n    allow: ['voice'], // few\n"
    "    slots: { memory: 'lancedb' },\n  },\n}\n",
}
HOSTS = {name: load_host(name).install for name in ("claude-code", "codex", "openclaw")}
SETUP = Setup(("/usr/bin/python3", "-E", "-P", "-m", "memclaw", "--store", "/store"), with_mcp=True)


@pytest.fixture
def existing(user):
    for name, text in EXISTING.items():
        write(user / name, text)
    return files_outside_the_store(user)


def install(host, **options):
    apply_changes(plan_install(HOSTS[host](), SETUP._replace(**options)).changes)


def uninstall(host):
    apply_changes(plan_uninstall(HOSTS[host]()).changes)


def our_handlers(path, event):
    handlers = (handler for group in load(path)["hooks"][event] for handler in group["hooks"])
    return [handler for handler in handlers if handler != OTHER_HOOK]


def fire(path, event, cwd, **fields):
    """Runs the installed handler as the host would, with nothing of ours on PATH."""
    (handler,) = our_handlers(path, event)
    shell = ["powershell", "-NoProfile", "-Command"] if os.name == "nt" else ["sh", "-c"]
    if "args" in handler:
        command = [handler["command"], *handler["args"]]
    else:
        command = [shutil.which(shell[0]), *shell[1:], handler["command"]]
    payload = {"hook_event_name": event, "cwd": str(cwd), **fields}
    done = subprocess.run(
        command,
        input=json.dumps(payload).encode(),
        capture_output=True,
        cwd=cwd,
        env=os.environ | {"PATH": os.defpath, "PYTHONPATH": "."},
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return (
        json.loads(done.stdout or "{}").get("hookSpecificOutput", {}).get("additionalContext", "")
    )


@pytest.mark.parametrize("host", HOOK_FILES)
def test_a_decision_reaches_the_next_conversation_through_the_installed_commands(user, host):
    store, hooks = user / "Kim's $HOME `notes` & ‘more’", user / HOOK_FILES[host]
    installs.allow_time(store)
    shop, blog = user / "shop", user / "blog"
    for project in (shop, blog):
        write(project / ".git/HEAD", "ref: refs/heads/main\n")
        write(project / "memclaw/__init__.py", "raise SystemExit(2)")
    memclaw("--store", store, "install", host)
    before = set(user.rglob("*"))

    fire(hooks, "SessionStart", shop, session_id="one", source="startup")
    fire(hooks, "UserPromptSubmit", shop, session_id="one", prompt=DECISION)
    assert not fire(hooks, "Stop", shop, session_id="one", last_assistant_message="Understood.")
    assert not fire(hooks, "PreCompact", shop, session_id="one", trigger="auto")
    assert not fire(hooks, "SessionEnd", shop, session_id="one", reason="other")

    recalled = fire(hooks, "UserPromptSubmit", shop, session_id="two", prompt=QUESTION)
    assert "Redis lost jobs" in recalled and "logs/" in recalled
    assert not fire(hooks, "UserPromptSubmit", blog, session_id="three", prompt=QUESTION)
    assert all(path.is_relative_to(store) for path in set(user.rglob("*")) - before)


def test_a_checkout_that_is_not_installed_still_gets_working_hooks(user):
    venv.create(user / "bare python", symlinks=os.name != "nt")
    python = user / "bare python" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    installs.allow_time(user / ".memclaw")
    found_by = {"PYTHONPATH": os.pathsep.join([str(REPOSITORY), *sys.path])}
    command = [python, "-m", "memclaw", "install", "codex"]
    subprocess.run(command, env=os.environ | found_by, check=True, capture_output=True)
    fire(user / HOOK_FILES["codex"], "UserPromptSubmit", user, session_id="one", prompt=DECISION)
    assert any((user / ".memclaw/logs").rglob("*.md"))
    install("codex")
    assert len(our_handlers(user / HOOK_FILES["codex"], "Stop")) == 1


@pytest.mark.parametrize("host", HOSTS)
def test_installing_twice_and_uninstalling_restores_every_byte(user, existing, host):
    first = outcome("install", host)
    backups = [file["path"] for file in first["files"] if file["role"] == "backup"]
    installed = files_outside_the_store(user)
    assert backups and (user / ".memclaw/index/memclaw.db").exists()
    for name in (name for name in existing if installed[name] != existing[name]):
        assert installed[f"{name}.memclaw.bak"] == existing[name]
    assert not outcome("install", host)["changed"]
    assert files_outside_the_store(user) == installed
    write(user / ".memclaw/config.yaml", "broken: [")
    memclaw("uninstall", host)
    assert files_outside_the_store(user) == existing
    assert "not installed" in memclaw("uninstall", host).stdout


@pytest.mark.parametrize("host", HOSTS)
def test_uninstall_removes_the_files_that_install_created(user, host):
    install(host, disable_default_memory=True)
    uninstall(host)
    assert not list(user.iterdir())


@pytest.mark.parametrize("host", HOSTS)
def test_uninstall_keeps_what_changed_meanwhile(user, existing, host):
    def edited(content):
        return (
            content.replace(b"mine", b"ours")
            .replace(b'"a": 1', b'"a": 2')
            .replace(b": 3,", b": 4,")
        )

    install(host, disable_default_memory=True)
    for name in existing:
        write(user / name, edited((user / name).read_bytes()))
    # A later install must not take the edit for its own.
    install(host, command=(*SETUP.command[:-1], "/moved"), disable_default_memory=True)
    uninstall(host)
    for name, content in existing.items():
        expected = edited(content).replace(
            b"'lancedb'", b'"lancedb"' if host == "openclaw" else b"'lancedb'"
        )
        assert (user / name).read_bytes().rstrip() == expected.rstrip()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encoding_line_ends_indentation_and_order_are_kept(user, encoding):
    path = write(user / ".claude/settings.json", HOOKS.replace("\n", "\r\n").encode(encoding))
    install("claude-code")
    settings = load(path)
    assert list(settings) == ["z", "hooks", "a"]
    assert settings["hooks"]["Stop"][0] == {"hooks": [OTHER_HOOK]}
    assert path.read_bytes() == json.dumps(settings, indent="\t").replace("\n", "\r\n").encode(
        encoding
    )


@pytest.mark.parametrize("host", HOSTS)
def test_a_dry_run_shows_the_diff_and_writes_nothing(user, existing, host):
    shown = memclaw("install", host, "--dry-run").stdout
    assert any(line.startswith("+") and "--store" in line for line in shown.splitlines())
    assert files_outside_the_store(user) == existing and not (user / ".memclaw").exists()
    install(host)
    installed = files_outside_the_store(user)
    assert any("\n-" in file["diff"] for file in outcome("uninstall", host, "--dry-run")["files"])
    assert files_outside_the_store(user) == installed


@pytest.mark.parametrize(
    ("host", "name", "text", "cause"),
    [
        ("claude-code", ".claude/settings.json", '{\n"a": 1,,}', ":2: not valid JSON"),
        ("claude-code", ".claude/settings.json", '{"hooks": {"Stop": {}}}', "hooks.Stop is not"),
        ("claude-code", ".claude.json", "[]", "does not hold"),
        ("codex", ".codex/config.toml", "[features", "not valid TOML"),
        ("codex", ".codex/memclaw-install.json", "[1]", "damaged"),
        ("openclaw", ".openclaw/openclaw.json", "{plugins: ", "not valid JSON5"),
    ],
)
def test_a_broken_file_is_named_and_nothing_changes(user, host, name, text, cause):
    path = write(user / name, text)
    error = memclaw("install", host, status=1).stderr
    assert str(path) in error and cause in error
    assert files_outside_the_store(user) == {name: text.encode()}


@pytest.mark.parametrize(
    ("host", "variable", "value", "expected"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", "", ["settings.json", ".claude.json"]),
        ("codex", "CODEX_HOME", "", ["hooks.json", "config.toml"]),
        ("openclaw", "OPENCLAW_STATE_DIR", "", ["openclaw.json", "memclaw-plugin/index.js"]),
        ("openclaw", "OPENCLAW_CONFIG_PATH", "claw.json5", ["claw.json5"]),
    ],
)
def test_the_hosts_variables_move_its_files(user, monkeypatch, host, variable, value, expected):
    monkeypatch.setenv(variable, str(user / "elsewhere" / value))
    install(host)
    assert all((user / "elsewhere" / name).exists() for name in expected)


@pytest.mark.parametrize("on_windows", [False, True])
@pytest.mark.parametrize("host", HOOK_FILES)
def test_reinstalling_after_a_move_replaces_the_entries(user, host, on_windows):
    by_hand = {"hooks": [{"type": "command", "command": f"memclaw hook {host}"}, OTHER_HOOK]}
    path = write(user / HOOK_FILES[host], json.dumps({"hooks": {"Stop": [by_hand, by_hand]}}))
    old = (r"C:\Kim's (old)\python.exe", *SETUP.command[1:])
    install(host, command=old, on_windows=on_windows)
    memclaw("--config", write(user / "own.yaml", "path: new store").name, "install", host, cwd=user)
    for event in EVENTS:
        (handler,) = our_handlers(path, event)
        line = " ".join([handler["command"], *handler.get("args", [])])
        assert str(user / "new store") in line and str(user / "own.yaml") in line
    uninstall(host)
    assert load(path) == {"hooks": {"Stop": [{"hooks": [OTHER_HOOK]}] * 2}}


def test_windows_commands_suit_each_hosts_way_of_running_them(user):
    command = (r"C:\Kim Lee (work)\python.exe", "-m", "memclaw", "--store", r"D:\Kim's $5")
    for host in HOOK_FILES:
        install(host, command=command, on_windows=True)
    (claude,), (codex,) = (our_handlers(user / name, "Stop") for name in HOOK_FILES.values())
    assert [claude["command"], *claude["args"]] == [*command, "hook", "claude-code"]
    assert codex["command"] == (
        r"& 'C:\Kim Lee (work)\python.exe' -m memclaw --store 'D:\Kim''s $5' hook codex"
    )


def test_the_mcp_server_is_registered_only_with_the_extra(user, existing):
    def servers():
        codex = tomllib.loads((user / ".codex/config.toml").read_text("utf-8"))["mcp_servers"]
        return [
            load(user / ".claude.json").get("mcpServers", {}).get("memclaw"),
            codex.get("memclaw"),
        ]

    entry = {"command": SETUP.command[0], "args": [*SETUP.command[1:], "mcp"]}
    passed = [f"MEMCLAW_{name}" for name in ("OFF", "CAPTURE", "CLIENT", "PROJECT", "AGENT")]
    for with_mcp in (True, False):
        for host in HOOK_FILES:
            install(host, with_mcp=with_mcp)
        assert servers() == ([entry, entry | {"env_vars": passed}] if with_mcp else [None, None])


def test_the_hosts_own_memory_is_off_only_on_request(user, existing):
    def switches():
        return (
            load(user / ".claude/settings.json").get("autoMemoryEnabled"),
            tomllib.loads((user / ".codex/config.toml").read_text("utf-8"))["features"]["memories"],
            json5.loads((user / ".openclaw/openclaw.json").read_bytes())["plugins"]["slots"][
                "memory"
            ],
        )

    for wanted, expected in [("true", (False, False, "none")), ("false", (None, True, "lancedb"))]:
        write(user / ".memclaw/config.yaml", f"disableDefaultMemory: {wanted}")
        for host in HOSTS:
            memclaw("install", host)
        assert switches() == expected


def test_memory_that_the_user_turned_off_stays_off(user):
    path = write(user / ".claude/settings.json", '{"autoMemoryEnabled": false}')
    install("claude-code", disable_default_memory=True)
    write(path, path.read_bytes() + b"\n")
    uninstall("claude-code")
    assert load(path) == {"autoMemoryEnabled": False}


@pytest.mark.parametrize(
    ("host", "name", "text", "key"),
    [
        ("claude-code", ".claude/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("codex", ".codex/config.toml", "features.hooks = false", "features.hooks"),
        ("openclaw", ".openclaw/openclaw.json", "{plugins: {deny: ['memclaw']}}", "plugins.deny"),
    ],
)
def test_a_setting_that_blocks_the_hooks_is_reported(user, host, name, text, key):
    write(user / name, text)
    assert key in memclaw("install", host).stderr


@pytest.mark.parametrize("host", HOSTS)
def test_an_install_stopped_at_any_step_can_be_undone(user, existing, host):
    for done in range(2, len(plan_install(HOSTS[host](), SETUP).changes)):
        apply_changes(plan_install(HOSTS[host](), SETUP).changes[:done])
        uninstall(host)
        assert existing.items() <= files_outside_the_store(user).items()


@posix_only
def test_a_linked_settings_file_stays_a_link_with_its_permissions(user):
    target, link = write(user / "dotfiles/claude.json", HOOKS), user / ".claude/settings.json"
    target.chmod(0o644)
    link.parent.mkdir()
    link.symlink_to(target)
    install("claude-code")
    assert link.is_symlink() and our_handlers(target, "Stop")
    assert target.stat().st_mode & 0o777 == 0o644
