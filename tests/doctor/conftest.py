import pytest

from tests.doctor.checking import load, program, save
from tests.support import Store


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    """The only folder on the PATH, so that no agent or scheduler of this machine is found."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def store(tmp_path):
    """Its name would trip a careless command line, and its deadline suits a busy machine."""
    store = Store(tmp_path / "Kim's notes")
    store.write("config.yaml", "injection:\n  deadline: 9\n")
    yield store
    store.close()


@pytest.fixture
def claude(store, home):
    """Claude Code's settings after an install, without the MCP server, which is slow to start."""
    store.run("install", "claude-code")
    (home / ".claude.json").unlink()
    return home / ".claude/settings.json"


@pytest.fixture
def wrap(claude, path):
    """Has the hooks run a memclaw that begins with these lines of Python."""

    def wrap(lines):
        script = program(path.parent / "elsewhere/memclaw", lines)
        settings = load(claude)
        for [group] in settings["hooks"].values():
            [hook] = group["hooks"]
            hook["command"] = f"{script} --store{hook['command'].partition('--store')[2]}"
        save(claude, settings)
        return script

    return wrap
