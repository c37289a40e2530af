"""A store in which every command has something to say, since an empty list shows no shape."""

import json
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime

from click.testing import CliRunner

from memclaw.cli.app import app
from tests.servers import ModelServer
from tests.support import REPOSITORY, memclaw

NOW = datetime(2026, 12, 23, 9, tzinfo=UTC)
PRICING, TRIP = "episodes/2026-12-15_pricing-sync.md", "episodes/2026-11-05_lisbon-trip.md"
SKILL, PARAPHRASE = "pytest-git-tag-push", "hound"
QUERIES = (
    "what did I discuss with Mahes last week",
    "where did Pellam live before",
    "finance review zeppelin",
    "Redis job queue",
    "where do we still call the tracking API",
)
QUESTIONS = (
    "where does Pellam live?",
    "what does the job queue run on?",
    "who tunes the zeppelin?",
)
MISSES = (("job queue", "episodes/2026-10-13_job-queue-redis.md"), ("zeppelin queue", PRICING))


def fill(store):
    disposable = shutil.ignore_patterns("index", ".locks")
    shutil.copytree(
        REPOSITORY / "fixtures/store-v1", store.path, ignore=disposable, dirs_exist_ok=True
    )
    store.write("config.yaml", "injection: {deadline: 30}\nsources: [../vault]\n")
    store.write("episodes/broken.md", "---\ntimestamp: 2026-12-01\ntopic: a: b\n---\nText")
    store.write(
        "semantic/pellam.md",
        "---\nentity: Pellam\n---\n"
        "- lives in: Lisbon (until 2026-03-10) <!-- since: 2026-01-05 -->\n"
        "- lives in: Berlin <!-- since: 2026-03-10; changed: yes; "
        'source: logs/processed/a_raw.md#L6; quote: "Pellam moved to Berlin." -->\n'
        "- works at: Quillmoor\n",
    )
    said = [f"Ship release 1.{number}.0 of the kite app" for number in range(7)]
    said += ["Pellam works at Tidewren. Mahesh works at Tidewren. Quorra lives in Lisbon."]
    said += ["Quorra moved to Berlin. I will send the kite invoice by 24 December."]
    tools = "<!-- turn ab; tools: Bash:pytest, Bash:git-tag, Bash:git-push -->"
    for number, text in enumerate(said):
        when = f"2026-12-22 {10 + number}:00"
        store.write(
            f"logs/kite{number}_raw.md",
            f"---\ntimestamp: {when}\n---\n\n### user ({when})\n\n{text}\n\n"
            f"### assistant ({when})\n\nDone.\n\n{tools if number < 7 else ''}\n",
        )
    for number in range(3):
        store.note(f"sail{number}", f"Sail {number} is stitched.", tags=["kite/sails"])
    cases = [{"question": query, "expected": [id]} for query, id in MISSES]
    cases += [{"question": "third tier", "expected": expected} for expected in ([PRICING], [])]
    store.write("../questions.json", json.dumps(cases))
    store.write("../vault/comet.md", "The comet returns in spring.")
    store.write("../notes/kiln.md", "# Kiln\n\nThe kiln fires on Fridays.\n")
    store.write("../notes/binary.md", b"\0\1\2\0\0\xff")
    hook(store, "before-llm", {"prompt": "who owns billing?", "conversation": "c1"})
    hook(store, "before-llm", {})


@contextmanager
def models(store):
    """Turns on vectors and an LLM, whose keys are null or empty without them."""
    server = ModelServer()
    model = {"provider": "ollama", "baseUrl": server.url, "model": "toy"}
    config = {"retrieval": {"fallback": "vector"}, "embedding": model, "llm": model}
    store.write("config.yaml", json.dumps(config))
    store.note("puppy", "Walked the puppy on Friday.")
    store.write("logs/comet_raw.md", "### user (2026-12-22 20:00)\n\nThe comet is back in view.\n")
    try:
        yield
    finally:
        server.stop()


def hook(store, host, payload):
    return json.loads(
        memclaw("--store", store.path, "hook", host, stdin=json.dumps(payload)).stdout
    )


def invoke(store, *arguments, **options):
    """In this process, which is many times quicker than a new one."""
    arguments = ["--store", *map(str, (store.path, *arguments))]
    return CliRunner().invoke(app, arguments, catch_exceptions=False, **options)


def run_json(entries, store, command, *arguments, **options):
    done = invoke(store, *command.split(), *arguments, "--json", **options)
    assert done.stdout, f"`memclaw {command}` fails with {arguments}: {done.stderr}"
    printed = json.loads(done.stdout)
    entries.add_json(f"memclaw {command}: $", printed)
    return printed
