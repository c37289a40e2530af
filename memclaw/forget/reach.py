"""What a purge could not or must not remove, and how its owner removes it."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Container, Iterator
from contextlib import suppress

from memclaw.core.errors import FileError, MemclawError
from memclaw.forget.catalogue import Catalogue
from memclaw.forget.plan import Plan
from memclaw.forget.subject import Subject, blocks_of
from memclaw.hosts.imported_notes import FOLDER as IMPORTED
from memclaw.hosts.registry import find_host
from memclaw.library.publish import team_copies
from memclaw.store.archive import id_before_archiving
from memclaw.store.frontmatter import read_frontmatter
from memclaw.store.layout import id_of
from memclaw.sync.paths import is_set_up
from memclaw.text.encoding import read_text

MAX_NAMED = 5
# The longest of the removed lines are looked for in other files.
_MOST_LINES, _LEAST_TERMS = 50, 3
# These are cleared whole, or hold only settings, counts and digests.
_OWN = re.compile(
    r"(?:\.git|\.locks|index|journal|usage|briefings)/|(?:briefing\.md|config\.yaml|team\.json|published\.json|purged\.jsonl"
    r"|projects\.jsonl|upkeep\.json|semantic/_seen\.txt|\.gitignore|\.gitattributes)\Z"
)

Holds = Callable[[str], bool]


def holding(plan: Plan, subject: Subject | None) -> tuple[Holds, Holds]:
    """Whether a text is about the same, and whether it is a copy of what nothing else says."""
    blocks = (block for lines in plan.words.values() for block in blocks_of("\n".join(lines)))
    said = {_plain(block.text): block.terms for block in blocks if block.depth and block.terms}
    longest = sorted(said, key=len, reverse=True)
    phrases = [line for line in longest if len(said[line]) >= _LEAST_TERMS][:_MOST_LINES]
    unique = [line for line in longest if said[line] & plan.orphans][:_MOST_LINES]

    def is_about(text: str) -> bool:
        if subject:
            return subject.is_in(text) and bool(subject.lines_in(text))
        return any(map(_plain(text).__contains__, phrases))

    def is_copy(text: str) -> bool:
        return is_about(text) if subject else any(map(_plain(text).__contains__, unique))

    return is_about, is_copy


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def strays(catalogue: Catalogue, is_copy: Holds, unreadable: Container[str]) -> list[str]:
    """Files under the store that are not memclaw's, such as an editor's backups, or that it cannot
    read as memories."""
    known = {*catalogue.live, *catalogue.in_sources, *catalogue.archived, *catalogue.removals}
    found = []
    for folder, folders, names in os.walk(catalogue.root):
        paths = {
            name: id_of(os.path.join(folder, name), catalogue.root) for name in (*folders, *names)
        }
        folders[:] = [name for name in folders if not _OWN.match(f"{paths[name]}/")]
        for path in (paths[name] for name in names):
            is_foreign = path in unreadable or not (path in known or _OWN.match(path))
            if is_foreign and is_copy(_any_text(catalogue, path)):
                found.append(path)
    return sorted(found)


def _any_text(catalogue: Catalogue, path: str) -> str:
    file = catalogue.root / path
    with suppress(FileError):
        return read_text(file).text
    with suppress(OSError):
        return file.read_text("utf-8", "replace") if file.is_file() else ""
    return ""


def others_holding(plan: Plan, subject: Subject | None, is_about: Holds) -> Iterator[str]:
    """Only a purge tells of other scopes, since no agent can ask for one."""
    catalogue = plan.catalogue
    texts = plan.texts(plan.in_reach() if plan.purges else ())
    if paths := [path for path, text in texts if is_about(text)]:
        query = shlex.quote(" ".join(subject.words.values())) if subject else "WORDS"
        command = f"memclaw forget {query} --purge --all-scopes"
        yield f"Other memories say the same: {named(paths)}. Run: {command}"
    texts = catalogue.texts(catalogue.in_sources)
    paths = [p for p, text in texts if is_about(text) and plan.view.sees(catalogue.header(p).scope)]
    if paths:
        yield f"Sources are never changed, so remove the lines yourself in {named(paths)}."
    if subject and plan.purges:
        kept = [*plan.in_reach(), "config.yaml", "projects.jsonl"]
        names = (plan.renamed.get(path, path) for path in kept)
        paths = [
            path for path in names if subject.is_in(re.sub(r"[\W_]+", " ", path.partition("/")[2]))
        ]
        paths += [p for p in ("projects.jsonl",) if subject.is_in(catalogue.text(p))]
        if paths:
            yield f"A name still tells of it, so rename or edit {named(paths)} yourself."
    if plan.purges or subject:
        yield from (f"Not checked: {problem}" for problem in catalogue.unreadable.values())


def copies_elsewhere(plan: Plan) -> Iterator[str]:
    """With the command that removes each."""
    catalogue, root = plan.catalogue, plan.catalogue.root
    if is_set_up(root):
        git = shlex.quote(str(root / ".git"))
        yield (
            "A purge does not reach git history. To drop all of it, run `memclaw sync` on every "
            f"device, then on each: rm -rf {git} && memclaw sync --remote NEW_EMPTY_REPOSITORY, "
            "and delete the old repository."
        )
    logs = (path for name in plan.cut for path in catalogue.copies_of_log(name))
    by_host: dict[str, list[str]] = {}
    for host, conversation in dict.fromkeys(_origin(catalogue.text(path)) for path in logs):
        by_host.setdefault(host, []).append(conversation)
    yield from filter(None, (_transcripts(*pair) for pair in by_host.items()))
    ids = [catalogue.header(path).id for path in plan.words]
    if any(id.startswith(f"{IMPORTED}/") for id in ids):
        yield "The file that it was imported from still holds it. Remove it there yourself."
    for path in (path for path in plan.gone if (root / path).is_symlink()):
        link = root / id_before_archiving(path)
        target = os.path.normpath(link.parent / os.readlink(root / path))
        yield f"{path} was a link, and its target stays. Run: rm {shlex.quote(target)}"
    for copy in team_copies(root, ids):
        holds = "has" if copy.is_certain else "may have"
        yield f"The team {holds} a copy of {copy.id}. Run: {copy.command}"


def _origin(log: str) -> tuple[str, str]:
    """The host and its name for the conversation."""
    with suppress(FileError, KeyError, TypeError):
        fields = read_frontmatter(log, "").fields
        return str(fields["channel"]), str(fields["metadata"]["conversation"])
    return "", ""


def _transcripts(host: str, conversations: list[str]) -> str | None:
    with suppress(MemclawError):
        if (history := find_host(host, "history").history) and history.transcript:
            files = (history.transcript.format(id=shlex.quote(id)) for id in conversations)
            return f"{host} keeps its own transcript. Run: rm {' '.join(files)}"
        return f"{host} keeps its own copy. Delete it there: {', '.join(conversations)}"
    return None


def named(paths: list[str]) -> str:
    more = len(paths) - MAX_NAMED
    return ", ".join(paths[:MAX_NAMED]) + f" and {more:,} more" * (more > 0)
