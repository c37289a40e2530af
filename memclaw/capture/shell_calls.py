"""Names what a shell command does by its programs and subcommands, never by an argument."""

from __future__ import annotations

from collections.abc import Iterator

from memclaw.core.patterns import fixed

MAX_COMMAND_CHARS = 20_000
MAX_PROGRAMS = 6


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WITH_SUBCOMMANDS = _words(
    "alembic apt aws az brew bun bundle cargo cdk composer conda deno docker dotnet firebase fly "
    "flyctl gcloud gh git glab go gradle gradlew helm heroku just kubectl make mix mvn npm pip "
    "pip3 pnpm podman poetry prisma pulumi rails rake ruff swift systemctl terraform twine uv "
    "vercel wrangler yarn"
)
_KNOWN = _WITH_SUBCOMMANDS | _words(
    "ansible-playbook black cmake curl eslint jest mkdocs mypy mysql pg_dump playwright prettier "
    "psql pytest rspec rsync scp ssh tox tsc vitest"
)
# A closed list, because any other word in that place could be a private name.
_SUBCOMMANDS = _words(
    "add apply audit bench branch build bump check checkout cherry-pick ci clean clippy clone "
    "commit compose create delete deploy describe destroy dev diff docs down exec fetch fmt format "
    "generate get init install issue lint list lock log login logs merge migrate pack package plan "
    "pr publish pull push rebase release remove reset restart restore revert rollback rollout run "
    "show start stash status stop switch sync tag test typecheck up update upgrade upload validate "
    "version vet view worktree"
)
_GROUPS = _words("compose issue pr release rollout run")
_PLUMBING = _words(
    ". awk basename bash cat cd chmod cp cut date diff dirname done du echo esac exit export "
    "false fd fi file find for function grep head jq less ls mkdir mv nl node popd printf pushd "
    "pwd py python python3 read rg rm sed set sh sleep sort source stat tail tee test touch tr "
    "tree true uniq unset wc which xargs zsh"
)
_PREFIX = r"\w+=.*|sudo|env|time|npx|uvx|exec|nohup|timeout|\d+s?|if|then|else|do|while|!"
_HEREDOC = r"(?ms)<<-?[ \t]*[\"'\\]?([\w.-]*)[\"']?([^\n]*)(?:\n.*?(?:^\t*\1$|\Z)|\Z)"
_TOKEN = r"""(?s)#[^\n]*|\\\n|(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[<>]&|[^\s;&|"'\\])+|[;&|\n"']"""


def shell_call_names(tool: str, command: str) -> tuple[str, ...]:
    """Such as ("Bash:pytest", "Bash:git-commit"), or the bare tool if nothing telling runs."""
    return tuple(f"{tool}:{name}" for name in programs_run(command)) or (tool,)


def programs_run(command: str, *, only_known: bool = False) -> list[str]:
    command = fixed(_HEREDOC).sub(r"\2", command[:MAX_COMMAND_CHARS])
    # Where commands nest, an argument could be taken for a program.
    only_known = only_known or bool(fixed(r"[`)]|\$['{]|\[\[").search(command))
    names = (_name(words, only_known) for words in _simple_commands(command))
    return list(filter(None, names))[:MAX_PROGRAMS]


def command_of(name: str) -> str:
    """How a name is typed: "git commit" for "git-commit", but "ansible-playbook" as it is."""
    program, _, rest = name.partition("-")
    group, _, last = rest.partition("-")
    words = [group, last] if group in _GROUPS else [rest]
    is_subcommand = program in _WITH_SUBCOMMANDS and words[0] in _SUBCOMMANDS
    return " ".join((program, *words)).strip() if is_subcommand else name


def _simple_commands(command: str) -> Iterator[list[str]]:
    words: list[str] = []
    for token in fixed(_TOKEN).findall(command):
        if token in "\"'":
            break  # never closed, so the rest is quoted text
        if token in ";&|\n":
            yield words
            words = []
        elif not token.startswith(("#", "\\\n")) and (words or not fixed(_PREFIX).fullmatch(token)):
            words.append(token)
    yield words


def _name(words: list[str], only_known: bool) -> str:
    if not words:
        return ""
    program, rest = words[0].rpartition("/")[2].removesuffix(".exe"), words[1:]
    if fixed(r"py(?:thon[\d.]*)?").fullmatch(program):
        return _name(rest[1:], only_known) if rest[:1] == ["-m"] else ""
    if program in ("uv", "poetry", "bundle") and rest[:1] in (["run"], ["exec"]):
        return _name(rest[1:], True)
    is_plain = not only_known and fixed(r"[a-z][a-z0-9._-]{1,29}").fullmatch(program)
    if program in _PLUMBING or not (is_plain or program in _KNOWN):
        return ""
    while rest[:1] in (["-C"], ["-c"], ["-n"], ["-f"]):
        rest = rest[2:]
    rest = [word for word in rest if not word.startswith("-")]
    if program not in _WITH_SUBCOMMANDS or not rest or rest[0] not in _SUBCOMMANDS:
        return program
    is_group = rest[0] in _GROUPS and len(rest) > 1 and rest[1] in _SUBCOMMANDS
    return "-".join((program, *rest[: 1 + is_group]))
