"""Where projects stand: their facts, the latest decisions, and where work last stopped."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memclaw.briefing.commitments import finished_entities
from memclaw.briefing.items import MIDNIGHT, Citation, Item, shortened
from memclaw.briefing.material import Entry, Material, frontmatter_of
from memclaw.core.model import Fact
from memclaw.store.frontmatter import line_of_key

NEWS_DAYS = 30
MAX_MEMORIES = 200
MAX_ENTITIES = 4
MAX_DECISIONS_EACH = 2

_STATUS = re.compile(r"(?i)\b(?:status|state|phase|stage|deadline|due|milestone|next|block\w+)\b")
_OWNER = re.compile(r"(?i)(?:owner|lead)$")


def project_status(material: Material) -> Iterator[Item]:
    period = material.period
    if period.kind != MIDNIGHT:
        yield from list(_from_facts(material))[:MAX_ENTITIES]
    news = [
        entry
        for entry in material.current[:MAX_MEMORIES]
        if (period.day - entry.when.date()).days <= NEWS_DAYS
        and (period.kind != MIDNIGHT or period.is_recent(entry.when))
    ]
    for entry in news:
        day, order = period.name_of(entry.when.date()), (1, -entry.when.timestamp())
        decisions = list(_decisions(material, entry))[-MAX_DECISIONS_EACH:]
        for decision, citation in decisions:
            yield Item(f"Decided {day}: {shortened(decision)}", (citation,), order)
        if period.is_recent(entry.when):
            continue  # recent activity has its summary
        summary = shortened(entry.header.summary)
        if entry is news[0] and material.scope.startswith(("project:", "client:")):
            yield Item(f"Last note, {day}: {summary}", (material.summary_citation(entry),), order)
        elif entry.header.type == "project" and not decisions:
            yield Item(f"{day}: {summary}", (material.summary_citation(entry),), order)


def _from_facts(material: Material) -> Iterator[Item]:
    entities: dict[tuple[str, str], list[Fact]] = {}
    finished = finished_entities(material)
    for fact in material.facts:
        is_project = "project" in fact.path.lower() or material.scope.startswith("project:")
        is_telling = _STATUS.search(fact.field) or _OWNER.match(fact.field)
        if is_project and is_telling and fact.entity not in finished:
            entities.setdefault((fact.path, fact.entity), []).append(fact)
    for (path, entity), facts in entities.items():
        if any(_STATUS.search(fact.field) for fact in facts):
            fields = "; ".join(f"{fact.field}: {fact.value}" for fact in facts)
            yield Item(shortened(f"{entity} — {fields}"), (Citation(path, facts[0].line),), (0,))


def _decisions(material: Material, entry: Entry) -> Iterator[tuple[str, Citation]]:
    text = material.text(entry)
    listed = frontmatter_of(text).fields.get("decisions")
    key_line = line_of_key(text, "decisions") or 1
    lines = text.split("\n")[key_line - 1 :]
    for decision in listed if isinstance(listed, list) else [listed]:
        if isinstance(decision, str) and decision.strip():
            below = next((at for at, line in enumerate(lines) if decision[:40] in line), 0)
            yield decision, Citation(entry.header.id, key_line + below)
