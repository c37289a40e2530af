import random

import yaml

from memclaw.store.yaml_text import YamlError, load_yaml

PIECES = [
    "a",
    "Zoë",
    "1.10",
    "10:00",
    "-",
    ": ",
    ", ",
    " ",
    "#",
    "[",
    "]",
    '"',
    "\\",
    "+",
    "/",
    ".",
]


def nulled(value):
    if isinstance(value, dict):
        return {key: nulled(item) for key, item in value.items()}
    return [nulled(item) for item in value] if isinstance(value, list) else value or None


def test_flat_frontmatter_reads_as_pyyaml_reads_it():
    chance, readable = random.Random(1), 0
    for _ in range(5000):
        value = "a" + "".join(chance.choices(PIECES, k=chance.randint(0, 4)))
        form = chance.choice(["{}", "[{}]", '"{}"', "{{in: {}}}", '{{in: "{}"}}'])
        text = f"key: {form.format(value)}\n"
        try:
            expected = nulled(yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
        except yaml.YAMLError:
            expected = None
        try:
            assert load_yaml(text) == expected, text
            readable += 1
        except YamlError:
            assert expected is None, text
    assert readable > 2000
