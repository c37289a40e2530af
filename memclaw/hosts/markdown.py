"""Any folder of notes: a memory for each file."""

from __future__ import annotations

from collections.abc import Iterator

from memclaw.hosts.input_files import InputFile
from memclaw.hosts.registry import Host, ImportSource
from memclaw.hosts.transcripts import MemoryFile, UnreadableError
from memclaw.store.layout import is_markdown
from memclaw.store.vaults import TEMPLATE, TRASH, Places


def _read(file: InputFile) -> Iterator[MemoryFile]:
    if not is_markdown(file.name) and not file.name.lower().endswith(".txt"):
        raise UnreadableError("not markdown; if it is, rename it to end in .md")
    top = file.path.absolute().parents[file.name.count("/")]
    kind = Places(lambda id: str(top / id), ()).kind_of(file.name)
    if kind == TRASH:
        raise UnreadableError("in the trash; import its folder alone if you want it")
    yield file.memory_file()._replace(is_template=kind == TEMPLATE)


HOST = Host(history=ImportSource(is_markdown, _read, "a .md file, or a folder of them"))
