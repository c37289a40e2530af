import sys

import pytest

from memclaw.core.errors import missing_extra


@pytest.mark.parametrize(
    ("prefix", "command"),
    [
        ("/home/ada/.local/share/pipx/venvs/memclaw", 'pipx install --force ".[all]"'),
        (r"C:\Users\ada\AppData\Roaming\uv\tools\memclaw", 'uv tool install --force ".[all]"'),
        ("/srv/shop/.venv", 'pip install ".[web]"'),
    ],
)
def test_a_missing_extra_is_installed_the_way_memclaw_was(monkeypatch, prefix, command):
    monkeypatch.setattr(sys, "prefix", prefix)
    assert missing_extra("The web UI", "web").endswith(command)
