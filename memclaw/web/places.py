"""Where the files that an old record names lie now: logs move, and memories are archived."""

from collections.abc import Collection
from os.path import isfile

from memclaw.core.model import Header
from memclaw.store.archive import ARCHIVE, header_of
from memclaw.store.layout import PENDING_FILE, is_markdown
from memclaw.web.local_backend import LocalBackend
from memclaw.web.templating import cited


def headers_of(backend: LocalBackend, ids: Collection[str]) -> dict[str, Header]:
    """Of those that have a page, under the names that were given."""
    wanted = {guess for id in ids for guess in _guesses(id)}
    found = backend.library.read(backend.view, lambda reader: reader.headers(wanted))
    shown = {header.id: header for header in found if backend.may_show(header.id)}
    return {id: shown[guess] for id in ids for guess in _guesses(id)[::-1] if guess in shown}


def addresses_of(backend: LocalBackend, ids: Collection[str]) -> dict[str, str]:
    """What is gone, or out of view, has none."""
    addresses = {id: cited(header.id) for id, header in headers_of(backend, ids).items()}
    for id in set(ids) - addresses.keys():
        former = id.removeprefix(f"{ARCHIVE}/")
        if id == PENDING_FILE:
            addresses[id] = "/review"
        elif _is_archived(backend, former):
            addresses[id] = cited(f"{ARCHIVE}/{former}")
    return addresses


def _guesses(id: str) -> list[str]:
    """A log is also known by its name alone, and by the id that it had before it was processed."""
    folder, _, name = id.rpartition("/")
    return [id, f"logs/processed/{name}", f"logs/{name}"] if folder in ("", "logs") else [id]


def _is_archived(backend: LocalBackend, id: str) -> bool:
    path = backend.library.root / ARCHIVE / id
    if not (is_markdown(path.name) and backend.may_show(f"{ARCHIVE}/{id}") and isfile(path)):
        return False
    return backend.view.sees(header_of(id, path).scope)
