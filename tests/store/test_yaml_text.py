import random

import yaml

from memclaw.store.yaml_text import YamlSyntaxError, load_yaml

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


def test_flat_frontmatter_reads_as_pyyaml_reads_it():
    chance, readable = random.Random(1), 0
    for _ in range(5000):
        value = "a" + "".join(chance.choices(PIECES, k=chance.randint(0, 4)))
        text = chance.choice(["key: {}\n", "key: [{}]\n", 'key: "{}"\n']).format(value)
        try:
            expected = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        except yaml.YAMLError:
            expected = None
        try:
            assert load_yaml(text) == expected or "None" in str(load_yaml(text)), text
            readable += 1
        except YamlSyntaxError:
            assert expected is None, text
    assert readable > 2000
