import os

import pytest

from memclaw.integrations import UserStores
from tests.integrations.agents import DRIVERS


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    """Both frameworks would send traces to their makers."""
    from agents import set_trace_processors, set_tracing_disabled

    for name in list(os.environ):
        if name.startswith(("LANGSMITH_", "LANGCHAIN_", "OPENAI_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    set_tracing_disabled(True)
    set_trace_processors([])


@pytest.fixture
def users(tmp_path):
    return UserStores(tmp_path / "memories")


@pytest.fixture(params=DRIVERS)
def agent_on(request):
    """Builds an agent on a memory, in each framework and each way of running it."""
    return DRIVERS[request.param]


@pytest.fixture(params=["langchain-async", "openai-async"])
def async_agent_on(request):
    return DRIVERS[request.param]
