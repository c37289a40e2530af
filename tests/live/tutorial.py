"""Follows the tutorial with the real Claude Code, and prints the steps that went otherwise."""

import json
import os

from tests.live.hosts.claude_code import use_model
from tests.live.model import StandInModel
from tests.live.sandbox import raise_loopback
from tests.manual.running import failures_of

if __name__ == "__main__":
    raise_loopback()
    use_model(StandInModel(lambda _request: "Understood.").url)
    print(json.dumps(list(failures_of("docs/tutorial.md", dict(os.environ), seconds_apart=1))))
