"""Whose memory a run gets.

Each end user has a whole store. Scopes would not keep users apart: a store's aliases, snapshot
files and global memories are shared by all of its scopes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from hashlib import sha256
from typing import Any
from uuid import UUID

from memclaw.core.errors import InvalidValueError
from memclaw.core.records import NamedTuple
from memclaw.memory import Memory
from memclaw.store.config import PathLike, absolute
from memclaw.store.files import failing_clearly, make_folder, write_atomically
from memclaw.store.layout import shipped_file

UserId = str | int | UUID

_STORE_NAME = re.compile(r"[a-z0-9-]+-[0-9a-f]{32}")


class UserStores:
    """A folder with a store for each of an application's users. Threads may share it.

    `user` takes a run's context and returns the user's id. By default that is its `user_id`.
    """

    def __init__(
        self, folder: PathLike, *, user: Callable[[Any], UserId | None] | None = None
    ) -> None:
        self._folder, self._user = absolute(folder), user or _user_id_in

    def open(self, user: UserId) -> Memory:
        """This user's memory, which is created if need be."""
        return self._open(_store_name(user))

    def __iter__(self) -> Iterator[Memory]:
        """Each user's memory, closed when the next is asked for."""
        for path in sorted(self._folder.glob("users/*")):
            if _STORE_NAME.fullmatch(path.name) and path.is_dir():
                with self._open(path.name) as memory:
                    yield memory

    def _open(self, name: str) -> Memory:
        root, config = self._folder / "users" / name, self._folder / "config.yaml"
        with failing_clearly(root):
            make_folder(root)
        if not config.exists():
            write_atomically(config, shipped_file("config.yaml").read_bytes())
        # With the config named, MEMCLAW_CONFIG cannot show the developer's own notes to every
        # user. With all scopes in view, nothing depends on the folder that the server runs in.
        return Memory(root, config=config, all_scopes=True)


class Owner(NamedTuple):
    """One user's way to their memory. Making it touches no file; opening it does."""

    source: Memory | UserStores
    store_name: str = ""

    def open(self) -> Memory:
        if isinstance(self.source, Memory):
            return self.source
        return self.source._open(self.store_name)

    def borrow(self) -> AbstractContextManager[Memory]:
        """Leaves open a Memory that the application gave."""
        return nullcontext(self.source) if isinstance(self.source, Memory) else self.open()


def checked_source(memory: object) -> Memory | UserStores:
    if not isinstance(memory, Memory | UserStores):
        raise InvalidValueError(
            f"A {type(memory).__name__} is no memory. Give UserStores(FOLDER) for a store for "
            "each user, or a Memory for one that every run shares."
        )
    return memory


def owner_of(source: Memory | UserStores, context: object) -> Owner:
    if isinstance(source, Memory):
        return Owner(source)
    return Owner(source, _store_name(source._user(context)))


def _user_id_in(context: object) -> Any:
    if isinstance(context, Mapping):
        return context.get("user_id")
    return getattr(context, "user_id", None)


def _store_name(user: object) -> str:
    """The hash tells users apart, on any file system. The start is for whoever lists the folder."""
    # Another object's text may be the same for all users, or differ from run to run.
    if isinstance(user, bool) or not isinstance(user, UserId) or not (id := str(user)).strip():
        raise InvalidValueError(
            f"There is no user id: {repr(user)[:60]} is not a name, a number or a UUID. Run the "
            'agent with context={"user_id": ID}, or say where the id is with '
            "UserStores(FOLDER, user=lambda context: ID)."
        )
    start = re.sub(r"[^a-z0-9]+", "-", id[:24].lower()).strip("-") or "user"
    return f"{start}-{sha256(id.encode('utf-8', 'surrogatepass')).hexdigest()[:32]}"
