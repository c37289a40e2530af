import json
import random
import tomllib
from copy import deepcopy
from pathlib import Path

import json5
import pytest

from memclaw.core.errors import FileError
from memclaw.hosts.install.files import FileChange, SettingsDocument, apply_changes
from memclaw.store.json_editor import member_spans, rewrite_json


def random_value(chance, depth):
    kind = chance.choice(["object", "array", "scalar"] if depth else ["scalar"])
    if kind == "scalar":
        return chance.choice([7, None, "a // b", "it's }", '"[', "\\", "é"])
    values = [random_value(chance, depth - 1) for _ in range(chance.randrange(4))]
    return values if kind == "array" else dict(zip(chance.sample("abcd", 4), values, strict=False))


def untidy(chance, value):
    def blank():
        return chance.choice(["", "", " ", "\n  ", " // it's }\n", "/* ,\n] */"])

    if not isinstance(value, dict | list):
        return json.dumps(value)
    is_object = isinstance(value, dict)
    pairs = (
        ((f"{k}{blank()}:", v) for k, v in value.items()) if is_object else (("", v) for v in value)
    )
    members = [f"{blank()}{label}{blank()}{untidy(chance, v)}{blank()}" for label, v in pairs]
    body = ",".join(members) + "," * (bool(members) and chance.random() < 0.5) + blank()
    return f"{{{body}}}" if is_object else f"[{body}]"


def test_any_layout_is_rewritten_to_the_wanted_data():
    chance = random.Random(1)
    for _ in range(400):
        old, new = ({"a": random_value(chance, 3), chance.choice("bc"): 1} for _ in range(2))
        text = untidy(chance, old)
        assert json5.loads(rewrite_json(text, old, new, json5.loads)) == new, text


def test_a_member_is_found_in_any_layout():
    chance = random.Random(2)
    for _ in range(200):
        data = {key: random_value(chance, 2) for key in chance.sample(["a", 'b"', "😀", ","], 3)}
        comma, colon = chance.choice([",", " ,  ", ", \t"]), chance.choice([":", " : "])
        text = json.dumps(data, indent=chance.choice([None, 0, 2]), separators=(comma, colon))
        spans = member_spans(text := f" \n{text}\n")
        found = {key: json.loads(f"{{{text[start:end]}}}") for key, (start, end) in spans.items()}
        assert found == {key: {key: value} for key, value in data.items()}


def test_comments_stay_beside_their_values():
    text = "{\n  a: 1, // one\n  // about b\n  b: 2,\n  c: 3 // three\n}"
    assert rewrite_json(text, json5.loads(text), {"a": 1, "c": 3, "d": 4}, json5.loads) == (
        '{\n  a: 1, // one\n  // about b\n  c: 3, // three\n  "d": 4\n}'
    )


@pytest.mark.parametrize(
    "text",
    [
        'model = "o" # no line end',
        'mcp_servers = { docs = { command = "d" } }\nfeatures = { apps = true }\n',
        'features.apps = true\nmcp_servers.docs.command = "d"\nmodel = "o"\n',
        '[mcp_servers.a]\ncommand = "a"\n[features]\napps = true\n[mcp_servers.b]\ncommand = "b"\n',
    ],
)
def test_every_way_of_writing_a_toml_table_can_be_edited(text):
    document = SettingsDocument(Path("config.toml"), "TOML", text.encode())
    data = deepcopy(document.data)
    data.setdefault("mcp_servers", {})["memclaw"] = {"command": "C:\\Kim's", "args": ["mcp"]}
    data.setdefault("features", {})["memories"] = False
    edited = SettingsDocument(Path("config.toml"), "TOML", document.holding(data))
    assert edited.data == data
    assert tomllib.loads(edited.holding(document.data).decode()) == document.data


def test_a_diff_does_not_show_a_neighbouring_secret():
    line = b'{"token": "ghp_' + b"aB3dE6gH9" * 4 + b'"'
    diff = FileChange(
        "settings", Path("settings.json"), line + b"}", line + b', "hooks": {}}'
    ).diff()
    assert "hooks" in diff and "aB3dE6gH9" not in diff


def test_a_file_that_changed_since_planning_is_not_overwritten(home):
    (home / "b.json").write_bytes(b"newer")
    changes = [FileChange("settings", home / name, None, b"{}") for name in ("a.json", "b.json")]
    with pytest.raises(FileError, match="another program"):
        apply_changes(changes)
    assert [path.read_bytes() for path in home.iterdir()] == [b"newer"]


def test_a_read_only_file_is_not_replaced(home):
    path = home / "settings.json"
    path.touch(mode=0o444)
    with pytest.raises(FileError, match="read-only"):
        apply_changes([FileChange("settings", path, b"", b"{}")])
