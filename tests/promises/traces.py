"""Looks for words in a store as someone would who distrusts it."""

from datetime import timedelta

from tests.support import NOW

_INDEX = ["index/memclaw", "index/changes"]


def holders(store, *words, archive=True, index=True):
    """The files and folders that have one of the words in their name or their bytes."""
    skipped = (".git/objects/", *["archive/"] * (not archive), *_INDEX * (not index))
    found = []
    for path in sorted(store.path.rglob("*")):
        name = path.relative_to(store.path).as_posix()
        if not name.startswith(skipped) and not name.endswith(("-shm", ".lock")):
            data = (name.encode() + (path.read_bytes() if path.is_file() else b"")).lower()
            found += [name] * any(word.lower().encode() in data for word in words)
    return found


def talk(store, *texts, when=NOW - timedelta(hours=3), **view):
    """One conversation, in which the user speaks first, and then a consolidation."""
    roles, memory = ("user", "assistant"), store.open(**view)
    messages = [
        {"role": roles[number % 2], "content": text, "timestamp": when}
        for number, text in enumerate(texts)
    ]
    memory.log(messages, conversation=texts[0][::-1][:12].encode().hex(), close=True)
    memory.consolidate(now=NOW)


def recalled(store, prompt, **view):
    """All that an agent would be given for the prompt."""
    if not (store.path / "config.yaml").exists():
        store.write("config.yaml", "injection: {deadline: 30}\n")
    memory = store.open(**view)
    injected = memory.on_before_llm([{"role": "user", "content": prompt}])[:-1]
    found = memory.retrieve(prompt, record=False)
    quotes = (f"{result.id} {result.summary} {result.quote.text}" for result in found.results)
    facts = (fact.value for fact in found.facts)
    return "\n".join((memory.snapshot(), *(m["content"] for m in injected), *quotes, *facts))
