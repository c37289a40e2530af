import pytest

from memclaw import InvalidValueError


@pytest.mark.parametrize("command", [("retrieve", "ferry", "--explain"), ("search", "ferry")])
def test_a_long_path_is_never_broken_across_lines(store, command):
    id = store.note("a-very-long-name-" * 4, "The ferry leaves at noon")
    printed = store.run(*command).stdout
    assert printed.count(id) == printed.count("episodes/") > 0


def test_a_time_that_is_text_gets_a_clear_error(store):
    with pytest.raises(InvalidValueError, match="not a datetime"):
        store.open().remember("The ferry leaves at noon", timestamp="2026-10-01")
