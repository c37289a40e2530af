"""Who is asking: the one choice of what they see, and of the scope that they write to."""

from __future__ import annotations

import os
from pathlib import Path

from memclaw.core.errors import InvalidValueError, NotFoundError
from memclaw.core.records import NamedTuple
from memclaw.core.scopes import GLOBAL, MAX_SCOPE_LENGTH, View, checked_scope, normal_scope
from memclaw.core.settings import Capture
from memclaw.store.projects import claim_project, kindred_projects, project_of
from memclaw.store.switches import is_capture_on, is_excluded


class Caller(NamedTuple):
    """The project is the one that `cwd` lies in, unless `project` names it."""

    cwd: str | None = None
    project: str | None = None
    agent: str | None = None
    client: str | None = None
    # A chat with other people, which sees and keeps only its own memories.
    room: str | None = None
    all_scopes: bool = False
    # False when `cwd` is only where the process happens to run; turns are not filed under it then.
    is_placed: bool = True
    # The host keeps nothing of this conversation, and so neither does memclaw.
    is_incognito: bool = False
    # `memclaw doctor` is asking, which is not even counted.
    is_trial: bool = False

    def with_environment(self) -> Caller:
        return self._replace(
            project=self.project or os.environ.get("MEMCLAW_PROJECT"),
            agent=self.agent or os.environ.get("MEMCLAW_AGENT"),
            client=self.client or os.environ.get("MEMCLAW_CLIENT"),
        )

    def project_name(self, store: Path) -> str | None:
        return self.project or (project_of(store, self.cwd) if self.cwd else None)

    def is_excluded(self, store: Path, settings: Capture) -> bool:
        """By a switch for this project, client or agent."""
        project = self.project_name(store) if settings.excluded_projects else None
        names = {"project": project, "client": self.client, "agent": self.room or self.agent}
        return is_excluded(settings, (f"{k}:{name}" for k, name in names.items() if name), self.cwd)

    def may_be_captured(self, store: Path, settings: Capture) -> bool:
        is_on = is_capture_on(settings) and not self.is_incognito
        return is_on and not self.is_excluded(store, settings)

    def view(self, store: Path) -> View:
        if self.room:
            return View(frozenset([self.capture_scope(store)]))
        if self.all_scopes:
            return View()
        return View.of(project=self.project_name(store), agent=self.agent, client=self.client)

    def project_doubts(self, store: Path) -> list[str]:
        """Names the projects whose memories are hidden here, though this folder may be theirs."""
        if self.project or self.room or self.all_scopes or not self.cwd:
            return []
        return [
            f"This folder is not taken for project:{name}, whose memories are hidden here. "
            f"`--project {name}` shows them, and docs/reference/store.md says how to join the two."
            for name in kindred_projects(store, self.cwd)
        ]

    def capture_scope(self, store: Path) -> str:
        """Where turns go: to the room, else the client, the project, the agent, or global."""
        if self.room:
            return checked_scope(f"agent:{self.room}"[:MAX_SCOPE_LENGTH])
        if self.client:
            return checked_scope(f"client:{self.client}")
        if (self.is_placed or self.project) and (project := self._claimed_project(store)):
            return project
        return checked_scope(f"agent:{self.agent}") if self.agent else GLOBAL

    def named_scope(self, store: Path, scope: str) -> str:
        """The bare word "project" stands for the current one."""
        if scope != "project":
            return checked_scope(scope)
        if project := self._claimed_project(store):
            return project
        raise NotFoundError(f"{self.cwd} is in no project. Use the scope project:NAME.")

    def agents_scope(self, store: Path, scope: str | None, type: str) -> str:
        """Where a memory goes that an agent saves. It cannot write where it cannot read."""
        in_view = {name.partition(":")[0]: name for name in self.view(store).scopes or ()}
        usual = GLOBAL if type in ("user", "feedback") else in_view.get("project", GLOBAL)
        wanted = normal_scope(scope or "") or usual
        wanted = in_view.get(wanted, wanted)
        if in_view and wanted not in in_view.values():
            choices = " or ".join(sorted(in_view.values()))
            raise InvalidValueError(f"The scope {wanted[:80]!r} is not in view. Use {choices}.")
        return self.named_scope(store, "project" if wanted == in_view.get("project") else wanted)

    def _claimed_project(self, store: Path) -> str | None:
        name = self.project or (claim_project(store, self.cwd) if self.cwd else None)
        return name and checked_scope(f"project:{name}")
