"""The user's own agent as a language model: its CLI, headless, with nothing to act with."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from memclaw.core.errors import ProviderError
from memclaw.core.settings import Llm
from memclaw.providers.chat import Meter, Schema, TooLongError, says_too_long
from memclaw.providers.programs import Outcome, find_program, run_program
from memclaw.text.secrets import redact

_WORD_JOINER = "\u2060"


class _Agent(ABC):
    """It signs in as the user has set it up, so memclaw never sees a credential."""

    program: ClassVar[str]
    login: ClassVar[str]
    tested_version: ClassVar[str]
    environment: ClassVar[Mapping[str, str]] = {}

    def __init__(self, settings: Llm, meter: Meter) -> None:
        self._settings, self._meter = settings, meter
        self._model = [f"--model={settings.model}"] if settings.model else []
        given = os.path.expanduser(settings.program_folder)
        if not (path := find_program(self.program, [given] if given else os.get_exec_path())):
            raise ProviderError(
                f"`{self.program}` is not {f'in {given}' if given else 'on the PATH'}. "
                "Install it, or set llm.programFolder to the full path of its folder."
            )
        self._path = path

    def reply(self, task: str, data: str, schema: Schema) -> object:
        self._meter.calls_left()
        with tempfile.TemporaryDirectory(prefix="memclaw-", ignore_cleanup_errors=True) as folder:
            task_file = Path(folder, "task.md")
            task_file.write_text(task, encoding="utf-8")
            arguments = self._arguments(task_file)
            self._meter.add(calls=1)
            outcome = self._run(*arguments, stdin=self._inert(data))
        return self._reply_in(outcome)

    @abstractmethod
    def _arguments(self, task_file: Path) -> list[str]: ...

    @abstractmethod
    def _reply_in(self, outcome: Outcome) -> str: ...

    def _inert(self, data: str) -> str:
        return data

    def _run(self, *arguments: str, stdin: str = "") -> Outcome:
        timeout = self._settings.timeout
        # npm's launcher needs the `node` beside it, which a scheduler's PATH lacks.
        path = os.pathsep.join([*os.get_exec_path(), str(self._path.parent)])
        with tempfile.TemporaryDirectory(prefix="memclaw-", ignore_cleanup_errors=True) as empty:
            own = {"MEMCLAW_OFF": "1", "PATH": path, "PWD": empty}
            environment = {**os.environ, **self.environment, **own}
            try:
                command = [str(self._path), *arguments]
                return run_program(command, stdin, Path(empty), environment, timeout)
            except subprocess.TimeoutExpired:
                raise ProviderError(
                    f"`{self.program}` gave no answer in {timeout:g} s and was stopped. Check "
                    "that it is signed in and online, or raise llm.timeout."
                ) from None

    def _failure(self, said: str) -> ProviderError:
        said = " ".join(redact(said).split())[:300].rstrip(".") or "no message"
        problem = f"`{self.program}` failed: {said}."
        if says_too_long(said):
            return TooLongError(f"{problem} Lower llm.contextTokens.")
        if re.search(r"(?i)\b40[13]\b|log(ged)? ?in\b|sign(ed)? in\b|auth|api.key", said):
            return ProviderError(f"{problem} Sign in with `{self.login}`.")
        if re.search(r"(?i)\b429\b|limit|quota|credit", said):
            return ProviderError(f"{problem} Try again when the limit resets.")
        return ProviderError(
            f"{problem} Check llm.model, and that `{self.program}` works on its own and is of "
            f"version {self.tested_version} or later."
        )

    def _crash(self, outcome: Outcome) -> ProviderError:
        lines = (outcome.errors.strip() or outcome.output).splitlines()
        causes = [line for line in lines if line.lower().startswith("error")]
        return self._failure(" ".join(causes or lines[-3:]))


class ClaudeCode(_Agent):
    program, login, tested_version = "claude", "claude auth login", "2.1.358"
    environment: ClassVar = {
        # Even with no tools, it would attach any file that the text names as @path.
        "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
    }

    def _arguments(self, task_file: Path) -> list[str]:
        # Unlike --bare, --safe-mode keeps a subscription's sign-in.
        return [
            "--print", "--safe-mode", "--tools=", "--strict-mcp-config",
            "--disable-slash-commands", "--no-session-persistence", "--output-format=json",
            f"--system-prompt-file={task_file}", *self._model,
        ]  # fmt: skip

    def _reply_in(self, outcome: Outcome) -> str:
        results = (event for event in _events(outcome.output) if event.get("type") == "result")
        if not (result := next(results, None)):
            raise self._crash(outcome)
        self._meter.add_anthropic(result.get("usage") or {})
        self._meter.add(cost_usd=result.get("total_cost_usd"))
        if result.get("is_error"):
            raise self._failure(str(result.get("result") or result.get("errors") or ""))
        return str(result["result"])


class Codex(_Agent):
    """It has no one switch for its tools: features, settings and each model's entry add some."""

    program, login, tested_version = "codex", "codex login", "0.177.3"
    _FEATURES = (
        "hooks", "apps", "plugins", "remote_plugin", "shell_tool", "unified_exec", "view_image",
        "multi_agent", "multi_agent_v2", "code_mode", "code_mode_only", "goals", "sleep_tool",
        "image_generation", "browser_use", "computer_use", "tool_suggest", "memories",
        "shell_snapshot", "daemon_auto_start", "unbounded_connection_retries",
        "model_catalog_lookup",
    )  # fmt: skip
    _SETTINGS = (
        "approval_policy=never", "web_search=disabled", "notify=[]", "project_doc_max_bytes=0",
        "developer_instructions=", "include_environment_context=false",
        "include_permissions_instructions=false", "skills.include_instructions=false",
        "skills.bundled.enabled=false", "agents.enabled=false", "tools.update_plan.enabled=false",
        "tools.experimental_request_user_input.enabled=false", "analytics.enabled=false",
    )  # fmt: skip
    _NO_TOOLS: ClassVar[Mapping[str, object]] = {
        "tool_mode": None,
        "multi_agent_version": None,
        "apply_patch_tool_type": None,
        "shell_type": "disabled",
        "experimental_supported_tools": [],
        "supports_search_tool": False,
    }

    def _arguments(self, task_file: Path) -> list[str]:
        catalog = task_file.with_name("models.json")
        catalog.write_text(self._catalog, encoding="utf-8")
        files = (f"model_catalog_json={catalog}", f"model_instructions_file={task_file}")
        return [
            "exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-rules",
            "--sandbox=read-only", *self._model, *self._features_off,
            *(f"--config={one}" for one in (*self._SETTINGS, *files, *self._servers_off)), "-",
        ]  # fmt: skip

    def _inert(self, data: str) -> str:
        # It would attach the skill that the text names as $skill.
        return re.sub(r"\$(?=[^\W\d])", f"${_WORD_JOINER}", data)

    def _reply_in(self, outcome: Outcome) -> str:
        events = list(_events(outcome.output))
        last = {event.get("type"): event for event in events}
        if "turn.failed" in last:
            raise self._failure(str(last["turn.failed"]["error"]["message"]))
        if "turn.completed" not in last:
            raise self._crash(outcome)
        usage = last["turn.completed"].get("usage") or {}
        self._meter.add(
            prompt_tokens=usage.get("input_tokens"), reply_tokens=usage.get("output_tokens")
        )
        items = (event["item"] for event in events if event.get("type") == "item.completed")
        texts = ["", *(item["text"] for item in items if item.get("type") == "agent_message")]
        return str(texts[-1]).replace(_WORD_JOINER, "")

    @cached_property
    def _features_off(self) -> list[str]:
        """It refuses the name of a feature that its version does not have."""
        known = re.findall(r"(?m)^\S+", self._run("features", "list").output)
        if "hooks" not in known:
            raise self._failure("it lists no feature named hooks")
        return [f"--disable={name}" for name in self._FEATURES if name in known]

    @cached_property
    def _servers_off(self) -> list[str]:
        servers = self._listed("mcp", "list", "--json", *self._features_off)
        return [f"mcp_servers.{server['name']}.enabled=false" for server in servers]

    @cached_property
    def _catalog(self) -> str:
        models = self._listed("debug", "models", "--bundled")["models"]
        return json.dumps({"models": [{**model, **self._NO_TOOLS} for model in models]})

    def _listed(self, *arguments: str) -> Any:
        outcome = self._run(*arguments)
        try:
            return json.loads(outcome.output)
        except ValueError:
            raise self._crash(outcome) from None


def _events(output: str) -> Iterator[dict[str, Any]]:
    """One to a line, or with Claude Code's `verbose` setting all in one list."""
    for line in output.split("\n"):
        with suppress(ValueError):
            parsed = json.loads(line)
            events = parsed if isinstance(parsed, list) else [parsed]
            yield from (event for event in events if isinstance(event, dict))
