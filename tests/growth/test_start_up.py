"""What makes a short process quick changes nothing of what it does."""

import collections
import copy
import inspect
import marshal
import pickle
import random
import re

import pytest

from memclaw.core import patterns
from memclaw.core.records import NamedTuple
from memclaw.store.pattern_cache import PATTERNS_FILE
from tests.hosts.hooking import before_llm, patient  # noqa: F401


class Berth(NamedTuple):
    """A place in the harbour."""

    pier: str
    number: int = 1

    @property
    def label(self):
        return f"{self.pier}{self.number}"


def test_a_record_behaves_as_a_named_tuple():
    standard = collections.namedtuple("Berth", "pier number", defaults=[1])("C")
    berth = Berth(pier="C")
    assert (berth, repr(berth), berth._asdict()) == (standard, repr(standard), standard._asdict())
    assert (berth.label, Berth.__doc__) == ("C1", "A place in the harbour.")
    assert berth._replace(number=2) == Berth._make(["C", 2]) == Berth("C", number=2)
    assert pickle.loads(pickle.dumps(berth)).label == copy.deepcopy(berth).label == "C1"
    assert str(inspect.signature(Berth)) == "(pier, number=1)"
    with pytest.raises(TypeError, match=r"Berth.*'pier'"):
        Berth()
    with pytest.raises(ValueError, match="depth"):
        berth._replace(depth=3)
    with pytest.raises(AttributeError):
        berth.pier = "D"


def test_a_restored_pattern_equals_the_compiled_one(monkeypatch):
    chance = random.Random(14)
    parts = ["a", r"\w+", "(b|c)", "(?P<n{}>d)?", "[’é-ü]", "(?<!x)", "e{{2,}}+", r"\b", "(?i:ß)"]
    texts = {
        chance.choice(["", "(?i)", "(?ms)"])
        + "".join(chance.choice(parts).format(at) for at in range(6))
        for _ in range(200)
    }
    monkeypatch.setattr(patterns, "_restored", {})
    for text in texts:
        patterns.fixed(text).search("")
    patterns.restore_programs(patterns.programs_to_save())
    for text in texts:
        restored, compiled = patterns._compile.__wrapped__(text), re.compile(text)
        assert restored is not compiled
        assert (restored, restored.groupindex) == (compiled, compiled.groupindex)


def test_saved_patterns_hold_no_word_of_the_user_and_may_be_damaged(store):
    store.note("plumber", "user: Our plumber is Quillon, and his van is blue.")
    question = "who is our plumber, is it Quillon?"
    first = before_llm(store, question)
    file = store.path / PATTERNS_FILE
    saved, written = file.read_bytes(), file.stat().st_mtime_ns
    assert "Quillon" in first
    assert not re.search(rb"(?i)quillon", saved)
    assert before_llm(store, question) == first
    assert file.stat().st_mtime_ns == written
    for damaged in (b"", saved[:-9], saved[:500] + b"\xff" * 40 + saved[540:]):
        file.write_bytes(damaged)
        assert before_llm(store, question) == first
        assert file.read_bytes() != damaged
        assert marshal.loads(file.read_bytes()[4:]).keys() <= marshal.loads(saved[4:]).keys()
