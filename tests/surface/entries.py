"""How the surface is written down, and what counts as a break.

A section maps each entry's name to its traits. An entry and its traits must stay, except that
"required" may go and may not come. "OWNER > PART" names a parameter, a flag or a request's field.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

from tests.support import REPOSITORY

SNAPSHOT = REPOSITORY / "fixtures/surface.json"
REQUIRED, CHOICE = "required", "accepts "


def read_snapshot():
    return json.loads(SNAPSHOT.read_text(encoding="utf-8"))


def write_section(name, entries):
    """One entry on a line, so that a diff shows what was added."""
    sections = (
        f"{json.dumps(section)}: {{\n"
        + ",\n".join(f"  {json.dumps(k)}: {json.dumps(sorted(v))}" for k, v in sorted(own.items()))
        + "\n}"
        for section, own in sorted((read_snapshot() | {name: entries}).items())
    )
    SNAPSHOT.write_text("{\n" + ",\n".join(sections) + "\n}\n", encoding="utf-8", newline="\n")


def breaks(pinned, current):
    for name, traits in pinned.items():
        if name not in current:
            yield f"{name} is gone"
            continue
        lost = set(traits) - set(current[name]) - {REQUIRED}
        if not any(trait.startswith(CHOICE) for trait in current[name]):  # it accepts anything
            lost = {trait for trait in lost if not trait.startswith(CHOICE)}
        if lost:
            yield f"{name} was {sorted(lost)} and is {sorted(current[name])}"
    for name, traits in current.items():
        is_of_pinned = name.rpartition(" > ")[0] in pinned
        if REQUIRED in traits and REQUIRED not in pinned.get(name, ()) and is_of_pinned:
            yield f"{name} is required, and old callers do not give it"


def kind_of(value):
    kinds = {bool: "boolean", int | float: "number", str: "string", Mapping: "object"}
    kinds |= {Sequence: "list", Set: "set"}
    return next((name for kind, name in kinds.items() if isinstance(value, kind)), None)


def inside(name, key):
    """All depths of a tree share one name."""
    return name.removesuffix("[]") if name.endswith(f".{key}[]") else f"{name}.{key}"


class Entries(defaultdict):
    def __init__(self):
        super().__init__(set)

    def add(self, name, *traits):
        self[name].update(filter(None, traits))

    def add_json(self, name, value):
        """A null has no kind, so a later release may fill it."""
        self.add(name, kind_of(value))
        if isinstance(value, Mapping):
            for key, item in value.items():
                self.add_json(inside(name, key), item)
        elif isinstance(value, list | tuple):
            for item in value:
                self.add_json(f"{name}[]", item)

    def add_schema(self, name, schema, root):
        """Takes a JSON Schema, whose references point into `root`."""
        if "$ref" in schema:
            target = root
            for step in schema["$ref"].split("/")[1:]:
                target = target[step]
            schema = target
        choices = [*schema.get("enum", ()), *([schema["const"]] if "const" in schema else ())]
        self.add(name, schema.get("type"), *(f"{CHOICE}{choice}" for choice in choices))
        if schema.get("default") is not None:
            self.add(name, f"default {schema['default']!r}")
        for alternative in schema.get("anyOf", ()):
            self.add_schema(name, alternative, root)
        if schema.get("items"):
            self.add_schema(f"{name}[]", schema["items"], root)
        for key, field in schema.get("properties", {}).items():
            self.add(f"{name} > {key}", key in schema.get("required", ()) and REQUIRED)
            self.add_schema(f"{name} > {key}", field, root)
