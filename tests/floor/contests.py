"""Small cases that one signal or one factor of the verdict decides, and nothing else does.

Each {letter} stands for an invented word that only its contest uses. In a text, | ends a passage,
and a dot is a word that does not matter. Such words fill each passage up to the same length.
A rival is newer than the answer, so it wins a tie.
"""

import json
import random
from collections import defaultdict
from typing import NamedTuple

PASSAGE_WORDS = 12
OLDER, NEWER = "2025-03-01T10:00:00Z", "2025-03-02T10:00:00Z"
ALIASES = "{x}: [{a}]\n{y}: [{b}]\n"


def note(text, **header):
    return header | {"text": text}


def task(text, **header):
    """A log of agent work: the prompt, a step, and the closing reply."""
    return note(text, roles=("user", "assistant", "assistant"), **header)


class Contest(NamedTuple):
    question: str
    answer: dict
    rivals: tuple = ()
    # The answer stands within this rank, or else the contest is about `is_found`.
    rank: int = 1
    is_found: bool | None = None
    aliases: str = ""


def beats(question, answer, *rivals, **options):
    return Contest(question, answer, rivals, **options)


def found(question, *texts, is_found=True, **options):
    answer, *rivals = map(note, texts)
    return Contest(question, answer, tuple(rivals), is_found=is_found, **options)


def quiet(question, *texts, **options):
    return found(question, *texts, is_found=False, **options)


# `generated` is the digest by which consolidation marks an episode that nobody has edited.
_GENERATED = note(
    "The talk wandered from stoves to gardens until the last candle died",
    summary="Evening talk",
    tags=["samovar", "gazebo"],
    generated="c0f500f3e",
)

# By a weight, and the value that switches it off.
BY_WEIGHT = {
    ("tags", 0): beats("{a}", note(".", tags=["{a}"]), note("{a}")),
    ("summary", 0): beats("{a}", note(".", summary="About {a}"), note("{a}")),
    ("fileName", 0): beats("{a}", note(".", name="{a}")),
    ("generated", 0): beats("samovar", _GENERATED, rank=2),
    ("generated", 1): beats("gazebo", note("gazebo"), _GENERATED),
    ("file", 0): beats("{a}", note(".|{a}|.|.|.|{a}|."), note(".|{a}|.|.|.|.|.")),
    ("window", 0): beats("{a} {b}", note(".|.|{a}|{b}|.|.|.|."), note(".|.|{a}|.|.|{b}|.|.")),
    ("paragraph", 0): beats("{a} {b}", note(".|.|{a} . . . . {b}|.|.|."), note(".|.|{a}|{b}|.|.")),
    ("proximity", 0): beats("{a} {b}", note("{a} {b}"), note("{a} . . . . . {b}")),
    ("heading", 0): beats(
        "{a} {b}", note("## {a}|.|.|.|{b}|## .|."), note("## .|.|.|{a}|{b}|## .|.")
    ),
    ("speaker", 0): beats(
        "what did Yarrow say about {a}?",
        note("Yarrow: Zinnet . . . . {a}|Zinnet: .|Yarrow: ."),
        note("Zinnet: Yarrow . . . . {a}|Zinnet: .|Yarrow: ."),
    ),
    ("assistant", 1): beats(
        "{a}", note("user: {a}|assistant: ."), note("user: .|assistant: {a} . {a}")
    ),
    ("outcome", 0): beats("{a}", task(".|.|{a}"), task(".|{a} . {a}|.")),
    ("common", 0): beats("make {a}", note("{a} . . . . make"), note("{a}")),
    ("common", 1): beats("thing {a}", note("{a}"), note("thing . thing")),
    ("alias", 0): beats("{x}", note("{a}"), aliases=ALIASES),
    ("typo", 0): beats("marzipen", note("marzipan")),
    ("compound", 0): beats("{a} {b}", note("{a}{b}"), note("{a}")),
    ("related", 0): beats("{a}ship", note("{a}")),
    ("date", 0): beats("{a} on 1 March 2024", note("{a}", timestamp="2024-03-01"), note("{a} {a}")),
    ("relativeDate", 0): beats(
        "{a} 2 months ago", note("{a}", timestamp="2026-10-23"), note("{a} . {a}")
    ),
    ("recency", 0): beats("{a}", note("{a}", timestamp="2026-12-20"), note("{a}", weight=1.005)),
    ("frequency", 0): beats("{a}", note("{a}", uses=10), note("{a}", weight=1.005)),
    ("confidence", 0): beats("{a}", note("{a}"), note("{a}", confidence="low")),
    ("duplicate", 1): beats(
        "{a}", note("{a}"), *[note("{a} {b} {a} {c} {d} {e} {f} {g} {h} {i} {j} {k}")] * 6, rank=2
    ),
    ("superseded", 1): beats("{a}", note(".", supersedes="{z}-0"), note("{a}")),
}

# Weights that `retrieve` cannot show, and where they are tested.
TESTED_ELSEWHERE = {
    "vector": "tests/search/test_fallback.py",
    "history": "tests/context/test_gate.py",
    "branch": "tests/context/test_gate.py",
}

_LONG_QUESTION = "{a} {m} {b} {n} {c} {o} {d} {p} {e} {q} {r} {s}"
_CROWD = [note("{a}")] * 70

# What no setting switches off.
BUILT_IN = {
    "feedback comes first": beats("{a}", note("{a}", type="feedback"), note("{a}")),
    "a rare word counts more": beats("{a} {b}", note("{a}"), *[note("{b}")] * 9),
    "candidates are those with the most words": beats("{a} {b}", note("{a}|.|.|{b}"), *_CROWD),
    "candidates have their words together": beats(
        "{a} {b}", note("{a} {b}|.|.|."), *[note("{a}|.|.|{b}")] * 40
    ),
    "candidates are of the time asked for": beats(
        "{a} on 1 March 2023", note("{a}", timestamp="2023-03-01"), *_CROWD
    ),
    "less is expected of a long question": found(_LONG_QUESTION, "{a} {b} {c} {d} {e}"),
    "a long question needs more than a few words": quiet(_LONG_QUESTION, "{a} {b} {c}"),
    "half of a question is enough as a pair": found("{a} {b} {x} {y}", "{a} {b}"),
    "and is not enough apart": quiet("{a} {b} {x} {y}", "{a} . . . . . {b}"),
    "one word of two is not enough": quiet("{a} {b}", "{a}", "{b}", "{b}"),
    "a word in the next passage counts": found("{a} {b} {x}", ".|{a}|{b}|."),
    "but not in full": quiet("{a} {b} {c} {x} {y}", ".|{a}|{b}|{c}|."),
    "a word far off counts": found("{a} {b} {c}", "{a}|.|.|.|{b}|.|.|.|{c}"),
    "but little": quiet("{a} {b} {c} {d} {x}", "{a}|.|.|.|{b}|.|.|.|{c}|.|.|.|{d}"),
    "an alias is less than the word": quiet("{x} {y} {c}", "{a} {b}", aliases=ALIASES),
    "a related word alone is no answer": quiet("{a}ship", "{a}"),
    "a grown store that lacks a word doubts": quiet("{a} {x}", "{a}"),
}

IN_A_SMALL_STORE = {
    "a small store may lack a word": found("{a} {x}", "{a}"),
    "and lacks everyday words for no reason": found("make {a} thing good way", "{a}"),
    "but not most of the question": quiet("{a} {x} {y} {w}", "{a}"),
}


def _word(chance):
    return "".join(map(chance.choice, ("bdfgklmnprtvz", "aiou") * 4)) + "k"


def write_contest(store, label, contest):
    """Returns the question and the id of its answer."""
    chance = random.Random(str(label))
    words = defaultdict(lambda: _word(chance))

    def passage(text):
        padded = (text.split() + ["."] * PASSAGE_WORDS)[:PASSAGE_WORDS]
        return " ".join(_word(chance) if word == "." else word for word in padded) + "."

    def write(fields, name, timestamp):
        header = {"timestamp": timestamp} | fields
        header = json.loads("{" + json.dumps(header)[1:-1].format_map(words) + "}")
        passages = list(map(passage, header.pop("text").split("|")))
        if roles := header.pop("roles", None):
            return _write_log(store, name, timestamp, zip(roles, passages, strict=True))
        body = "\n\n".join(passages)
        uses, name = header.pop("uses", 0), header.pop("name", name)
        id = store.note(name, body, **header)
        _append(store, "usage/device-00000000.jsonl", uses * _use(id))
        return id

    for number, rival in enumerate(contest.rivals):
        write(rival, f"{words['z']}-{number}", NEWER)
    _append(store, "semantic/aliases.yaml", contest.aliases.format_map(words))
    return contest.question.format_map(words), write(contest.answer, words["z"], OLDER)


def _write_log(store, name, timestamp, turns):
    id, minute = f"logs/{name}_raw.md", timestamp[:16].replace("T", " ")
    body = "".join(f"\n### {role} ({minute})\n\n{text}\n" for role, text in turns)
    store.write(id, f"---\ntimestamp: {timestamp}\n---\n{body}")
    return id


def _use(id):
    return json.dumps({"at": OLDER, "ids": [id]}) + "\n"


def _append(store, name, text):
    if text:
        store.write(name, (store.read(name) if (store.path / name).exists() else "") + text)
