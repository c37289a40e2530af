"""The examples of each page. See running.py for how they are written."""

import os
import re
import shlex

import click
import pytest

from memclaw.cli.app import app
from tests.manual.pages import PAGES, blocks_of
from tests.manual.running import failures_of

# These need a model or an agent: see tests/integrations/test_docs.py and tests/live.
RUN_ELSEWHERE = {"docs/guides/frameworks.md", "docs/tutorial.md"}
_CALL = re.compile(r"(?m)(?:^|[|&;] |=\S* )memclaw ([^|&;>)\n]*)")


def pages_with(*languages):
    return [page for page in PAGES if any(kind in languages for kind, _ in blocks_of(page))]


@pytest.mark.skipif(os.name == "nt", reason="the examples are for a POSIX shell")
@pytest.mark.parametrize("page", sorted({*pages_with("console", "python")} - RUN_ELSEWHERE))
def test_the_examples_do_what_the_page_shows(page, home, tmp_path):
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(home), "TMPDIR": str(tmp_path)}
    failures = "\n".join(failures_of(page, environment))
    assert not failures, failures


@pytest.mark.parametrize("page", pages_with("sh"))
def test_the_other_commands_exist_with_their_flags(page):
    lines = "".join(text for language, text in blocks_of(page) if language == "sh")
    for line in _CALL.findall(lines.replace("\\\n", "")):
        command, context = app, click.Context(app, **app.context_settings)
        words = iter(shlex.split(line, comments=True))
        for word in words:
            if word.startswith("--"):
                options = (one for one in command.get_params(context) if word in one.opts)
                option = next(options, None)
                assert option, f"memclaw {line}"
                if not option.is_flag:
                    next(words)
            elif isinstance(command, click.Group):
                command = command.get_command(context, word)
                assert command, f"memclaw {line}"
