import pytest

from tests.rules.test_rules import rules_shown, say


@pytest.mark.parametrize("purge", [False, True])
def test_a_rule_goes_with_the_episode_that_it_was_said_in(store, purge):
    memory = store.open()
    say(memory, 0, "The kiln thermostat broke on Monday. I hate glossy glazes.", "Check its fuse.")
    (episode,) = (id for id in store.files() if id.startswith("episodes/2026"))
    memory.delete(episode, purge=purge)
    kept = {id: data for id, data in store.files().items() if purge or id[:4] in ("logs", "epis")}
    assert not [id for id, data in kept.items() if b"glossy" in data or b"thermostat" in data]
    if not purge:
        memory.restore(episode)
        assert rules_shown(memory) == ["I hate glossy glazes."]
