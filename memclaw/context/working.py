"""The goal, plan and observations that an application keeps for its agent."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

MAX_OBSERVATIONS = 5


class WorkingMemory:
    """What an agent is in the middle of. It lives in this process and is never stored."""

    def __init__(self) -> None:
        self.goal = ""
        self.plan: list[str] = []
        self.observations: deque[str] = deque(maxlen=MAX_OBSERVATIONS)

    def observe(self, text: str) -> None:
        self.observations.append(text)

    def _lines(self) -> Iterator[str]:
        if self.goal:
            yield f"Goal: {self.goal}"
        if self.plan:
            yield "Plan: " + "; ".join(f"{n}. {step}" for n, step in enumerate(self.plan, 1))
        yield from (f"Observed: {text}" for text in reversed(self.observations))
