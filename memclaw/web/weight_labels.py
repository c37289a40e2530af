"""What each weight means, grouped by what its values do."""

from typing import NamedTuple


class Group(NamedTuple):
    heading: str
    scale: str
    meanings: dict[str, str]


_ADDS = "Higher counts for more, and 0 turns one off."

GROUPS = (
    Group(
        "Where a word stands",
        _ADDS,
        {
            "tags": "in the tags",
            "summary": "in the summary",
            "fileName": "in the file name",
            "heading": "in a heading or a column's name",
            "file": "in the whole text",
            "window": "in the best three passages",
            "paragraph": "in the best passage",
            "proximity": "beside its neighbour",
            "speaker": "said by someone named",
        },
    ),
    Group(
        "How it matches",
        "The typed word counts 1, and 0 turns one off.",
        {
            "alias": "by an alias",
            "typo": "by a repaired typo",
            "compound": "joined or split",
            "related": "by a related word",
        },
    ),
    Group(
        "Boosts",
        _ADDS,
        {
            "date": "near a named date",
            "relativeDate": "in a time like “last week”",
            "recency": "recent",
            "frequency": "often used",
            "vector": "near in meaning, if vectors run",
        },
    ),
    Group(
        "What is kept of a score",
        "1 keeps all of it, and 0 keeps nothing.",
        {
            "superseded": "replaced by a newer memory",
            "duplicate": "repeats a better result",
            "assistant": "said by the assistant",
            "outcome": "in the reply that closed a task",
            "generated": "in tags or a summary made by rule",
            "common": "an everyday word",
        },
    ),
    Group(
        "What is taken away",
        "0 takes nothing, and 1 takes the most.",
        {"confidence": "for low confidence"},
    ),
    Group(
        "Only in hooks",
        "These change nothing on this page. In a hook, 0 turns one off.",
        {"history": "from the turns before a prompt", "branch": "work on the same git branch"},
    ),
)
