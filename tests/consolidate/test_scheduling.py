"""`memclaw schedule`, with stand-ins for the system's tools as the only programs on the PATH."""

import json
import os
import plistlib
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import Store

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are scripts")

STAND_IN = """
import json, os, sys
from pathlib import Path
tool, *arguments = sys.argv
state = Path(tool + ".state")
with open(tool + ".calls", "a") as calls:
    print(json.dumps(arguments), file=calls)
if os.path.exists(tool + ".broken"):
    sys.exit("permission denied")
if arguments[0] in ("-l", "print", "/Query"):
    if not state.exists():
        sys.exit("no crontab for kim")
    sys.stdout.buffer.write(state.read_bytes())
elif arguments[0] == "-":
    state.write_bytes(sys.stdin.buffer.read())
elif arguments[0] in ("bootstrap", "/Create"):
    state.write_bytes(Path(arguments[-1]).read_bytes())
elif arguments[0] in ("bootout", "/Delete"):
    state.unlink()
"""


@pytest.fixture(autouse=True)
def tools(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("crontab", "systemctl", "launchctl", "schtasks"):
        (folder / name).write_text(f"#!{sys.executable}{STAND_IN}")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / 'Kim\'s "100%" $HOME & \\% notes')


@pytest.mark.parametrize("kind", ["systemd", "cron", "launchd", "windows"])
def test_by_default_it_only_prints(store, tools, home, kind):
    assert "consolidate" in store.run("schedule", "--kind", kind).stdout
    assert not list(tools.glob("*.calls")) and not list(home.iterdir())


def test_cron_keeps_other_lines_and_has_one_of_ours(store, tools):
    table, theirs = tools / "crontab.state", b"# caf\xe9\n5 4 * * * backup\n"
    table.write_bytes(theirs)
    install = ("schedule", "--kind", "cron", "--install")
    assert [store.json(*install)["changed"] for _ in range(2)] == [True, False]
    store.write("config.yaml", "consolidation: {interval: 17}")
    assert "using 15" in store.run(*install).stderr
    (line,) = table.read_bytes().removeprefix(theirs).decode().splitlines()
    assert line.startswith("*/15 * * * * ") and line.count("%") == line.count("\\%")
    command = line.split(" ", 5)[5].replace("\\%", "%")
    assert str(store.path) in shlex.split(command)
    subprocess.run(["/bin/sh", "-c", command], check=True)
    store.run("schedule", "--kind", "cron", "--remove")
    assert table.read_bytes() == theirs


def test_a_crontab_that_cannot_be_read_is_not_replaced(store, tools):
    (tools / "crontab.broken").touch()
    assert "permission denied" in store.run("schedule", "--kind=cron", "--install", status=1).stderr
    assert (tools / "crontab.calls").read_text() == '["-l"]\n'


def test_each_store_has_its_own_job(store, tools, tmp_path):
    for one in (store, Store(tmp_path / "other")):
        one.run("schedule", "--kind", "cron", "--install")
    store.run("schedule", "--kind", "cron", "--remove")
    (line,) = (tools / "crontab.state").read_text().splitlines()
    assert str(tmp_path / "other") in line


def test_systemd(store, tools, home):
    job = store.json("schedule", "--kind", "systemd", "--install")
    service, timer = (Path(path).read_text() for path in job["files"])
    assert r"""Kim's \"100%%\" $$HOME & \\%% notes" consolidate""" in service
    assert "OnUnitActiveSec=60min" in timer
    last_call = json.loads((tools / "systemctl.calls").read_text().splitlines()[-1])
    assert last_call == ["--user", "enable", "--now", f"{job['name']}.timer"]
    assert not store.json("schedule", "--kind", "systemd", "--install")["changed"]
    assert store.json("schedule", "--kind", "systemd", "--remove")["changed"]
    assert not list(home.rglob("memclaw-*"))


def test_launchd(store, tools, home):
    install = ("schedule", "--kind", "launchd", "--install")
    assert [store.json(*install)["changed"] for _ in range(2)] == [True, False]
    store.write("config.yaml", "consolidation: {interval: 45}")
    store.run(*install)
    job = plistlib.loads((tools / "launchctl.state").read_bytes())
    assert job["StartInterval"] == 2700
    assert job["ProgramArguments"][-2:] == [str(store.path), "consolidate"]
    store.run("schedule", "--kind", "launchd", "--remove")
    assert not list(home.rglob("*.plist")) and not (tools / "launchctl.state").exists()


def test_windows(store, tools):
    store.run("schedule", "--kind", "windows", "--install")
    task = ElementTree.parse(tools / "schtasks.state")
    assert task.findtext(".//{*}Interval") == "PT60M"
    assert task.findtext(".//{*}Arguments").endswith(r'\"100%\" $HOME & \% notes" consolidate')
    removal = ("schedule", "--kind", "windows", "--remove")
    assert [store.json(*removal)["changed"] for _ in range(2)] == [True, False]


def test_refusals(store, tools, home, tmp_path):
    store.run("schedule", "--install", "--remove", status=2)
    assert "control" in Store(tmp_path / "a\nb").run("schedule", status=1).stderr
    (tools / "systemctl").unlink()
    assert "--watch" in store.run("schedule", "--kind", "systemd", "--install", status=1).stderr
    assert not list(home.iterdir())


@pytest.mark.parametrize(("key", "is_warned"), [("$MY_KEY", True), ("written-out", False)])
def test_a_key_that_the_job_would_not_get_is_named(store, key, is_warned):
    store.write("config.yaml", f"llm: {{provider: openai, model: any, apiKey: {key}}}")
    warnings = store.run("schedule", "--kind", "cron").stderr
    assert ("llm.apiKey names an environment variable" in warnings) == is_warned
    assert key not in warnings


def test_the_job_runs_without_standard_streams_as_under_pythonw(store):
    for number in range(600):
        store.note(f"note-{number}", f"Crate {number} holds bolts.")
    store.write("episodes/broken.md", "---\ntags: [\n---\nIt gets a warning.")
    store.open().log([{"role": "user", "content": "We moved the bolts to the attic."}], "one")
    code = "import sys, memclaw.cli as c; sys.stdin = sys.stdout = sys.stderr = None; c.main()"
    job = [sys.executable, "-c", code, "--store", store.path, "consolidate", "--all"]
    assert subprocess.run(job).returncode == 0
    assert len(list(store.path.glob("episodes/**/*.md"))) == 602
