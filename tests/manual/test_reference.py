import re

from scripts.reference import pages
from tests.surface import declared


def test_the_generated_pages_are_up_to_date():
    stale = [path.name for path, text in pages().items() if path.read_text("utf-8") != text]
    assert not stale, "Run `make reference`."


def test_every_flag_and_setting_is_in_them(store):
    text = "".join(pages().values())
    flags = {name.partition(" > ")[2] for name in declared.commands(store) if " > --" in name}
    assert flags - set(re.findall(r"--[\w-]+", text)) == {"--help"}
    # A list's items and a type's two numbers are shown with their parent.
    names = {
        re.sub(r"\[\].*|\.(weight|halfLifeDays)$", "", name) for name in declared.config_keys(store)
    }
    assert [name for name in names if f"`{name}" not in text] == []
