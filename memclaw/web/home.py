"""The first page: what memory learnt lately, what awaits review, and how often it spoke."""

from itertools import islice
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse

from memclaw.context.tally import DAILY_COUNTS, daily_sums
from memclaw.core.model import Fact
from memclaw.index.reader import SqliteReader
from memclaw.library.chronology import Selection
from memclaw.library.command_lines import location_flags, shell_line
from memclaw.library.listing import list_facts
from memclaw.store.layout import PENDING_FILE
from memclaw.store.skills import DRAFT
from memclaw.web.api import Backend
from memclaw.web.chart import Chart
from memclaw.web.local_backend import LocalBackend
from memclaw.web.prompt_records import has_records, latest_failures
from memclaw.web.run_pages import latest_run
from memclaw.web.templating import render, rows_or_problem

DAYS_CHARTED = 28
MEMORIES_SHOWN, FACTS_SHOWN, CLUES_SHOWN = 8, 5, 12


def home_page(request: Request, backend: Backend, local: LocalBackend | None) -> HTMLResponse:
    return render(
        request,
        "home",
        store=backend.title,
        learnt=backend.timeline(Selection(kind="memories"), MEMORIES_SHOWN),
        clues=backend.clues()[:CLUES_SHOWN],
        scopes=backend.scopes(),
        local=local and _lately(local),
    )


def _lately(backend: LocalBackend) -> dict[str, Any]:
    library, memory, problems = backend.library, backend.memory, list[str]()
    days = []
    if has_records(backend):
        days = daily_sums(library.root, backend.view, library.zone, DAYS_CHARTED)
    sums = {name: sum(day[name] for day in days) for name in DAILY_COUNTS}
    prompts = [(day["prompts"], day["injections"]) for day in days]
    tokens = [(day["tokens"] + day["snapshot_tokens"], day["tokens"]) for day in days]
    drafts = (skill for skill in rows_or_problem(problems, memory.skills) if skill.status == DRAFT)
    return {
        # With the store's place, so that the commands on the page work as printed.
        "memclaw": shell_line(["memclaw", *location_flags(library.configuration)]),
        "has_outside": not all(map(backend.real_id, library.scanner.sources)),
        "days": days,
        "sums": sums,
        "charts": (Chart.of(prompts), Chart.of(tokens)) if any(sums.values()) else None,
        "counts": library.read(backend.view, SqliteReader.file_counts),
        "facts": _newest_facts(backend),
        "pending": rows_or_problem(problems, memory.pending_facts)
        if backend.may_show(PENDING_FILE)
        else (),
        "drafts": [skill for skill in drafts if backend.may_show(skill.path)],
        "failures": latest_failures(backend),
        "run": latest_run(backend),
        "problems": problems,
    }


def _newest_facts(backend: LocalBackend) -> list[Fact]:
    dated = [
        one for one in list_facts(backend.library, backend.view, None, history=False) if one.since
    ]
    dated.sort(key=lambda fact: fact.since or "", reverse=True)
    return list(islice((fact for fact in dated if backend.may_show(fact.path)), FACTS_SHOWN))
