"""Opens the invented vault in each of the ways in which people bring their notes."""

import shutil

from memclaw import Memory
from tests.support import REPOSITORY

VAULT = REPOSITORY / "fixtures" / "vault"


def vault_store(folder, way):
    store = folder / "store"
    store.mkdir()
    shutil.copytree(VAULT, store / "episodes" / "vault" if way == "episodes" else folder / "vault")
    if way == "source":
        (store / "config.yaml").write_text("sources: [../vault]\n")
    memory = Memory(store)
    if way == "imported":
        memory.import_history("markdown", folder / "vault")
    return memory


def injected(memory, prompt):
    messages = memory.on_before_llm([{"role": "user", "content": prompt}])
    return "".join(message["content"] for message in messages if message["role"] == "system")
