"""What memory_ask answers. A model's prose rests on stored text, so it goes in the fence too."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memclaw.context.fence import harmless_line
from memclaw.core.redaction import redact
from memclaw.core.tokens import cut_to_tokens
from memclaw.mcp.rendering import reply

if TYPE_CHECKING:
    from memclaw.learning.answers import Answer
    from memclaw.learning.citations import Citation


def render_answer(answer: Answer) -> str:
    if answer.answer is None:
        return reply("", f"{answer.note} memory_recall lists weak matches too.", answer.warnings)
    # The changes come before the citations, so that a cut never takes them.
    lines = [
        redact(answer.answer),
        *(f"Changes {c.earlier.place} ({c.kind}): {_cited(c.later)}" for c in answer.later),
        *(f"- {_cited(citation)}" for citation in answer.citations),
    ]
    advice = f"{answer.note} memory_expand(id, line) shows more around a quote."
    return reply("\n".join(lines), advice, answer.warnings)


def _cited(citation: Citation) -> str:
    text = cut_to_tokens(harmless_line(citation.text), 400)
    return f'{redact(citation.label)} at {citation.place}: "{text}"'
