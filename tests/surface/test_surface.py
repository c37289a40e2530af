"""The public surface may grow, and may lose nothing that fixtures/surface.json lists.

To pin what has been added, run the command below; it writes no section that has lost something.
A new command, method or route first needs a call in outputs.py or served.py to show its shape.

    EXTEND_SURFACE=1 python -m pytest tests/surface
"""

import os
import re
import typing

import pytest

import memclaw
from tests.surface import declared, outputs, served
from tests.surface.entries import breaks, read_snapshot, write_section

SECTIONS = {
    "signatures": declared.signatures,
    "integrations": declared.integrations,
    "commands": declared.commands,
    "config": declared.config_keys,
    "variables": declared.variables,
    "returned": outputs.returned,
    "printed": outputs.printed,
    "hooks": outputs.hook_replies,
    "mcp": served.mcp_tools,
    "web": served.web_routes,
    "team": served.team,
}


@pytest.mark.parametrize("section", SECTIONS)
def test_the_surface_has_only_grown(section, store):
    current = SECTIONS[section](store)
    if broken := list(breaks(read_snapshot()[section], current)):
        pytest.fail(
            "This breaks programs written for a release. Keep the old form working beside the "
            f"new one.\nIn the section {section!r} of fixtures/surface.json:\n  "
            + "\n  ".join(broken),
            pytrace=False,
        )
    if os.environ.get("EXTEND_SURFACE"):
        write_section(section, current)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"f > c": ["position 2", "default 1"], "g": [], "g > a": ["required"]}, None),
        ({"f > a": ["position 0", "default 1"]}, None),
        ({"f > b": ["position 1", "default 1", "accepts x", "accepts y"]}, None),
        ({"f > b": ["position 1", "default 1"]}, None),
        ({"f > b": ["position 1", "default 1", "accepts y"]}, "was ['accepts x']"),
        ({"f > b": ["position 2", "default 1"]}, "was ['position 1']"),
        ({"f > b": ["position 1", "default 2"]}, "was ['default 1']"),
        ({"f > b": ["position 1", "default 1", "required"]}, "f > b is required"),
        ({"f > c": ["required"]}, "f > c is required"),
        ({"f > b": None}, "f > b is gone"),
    ],
)
def test_what_counts_as_a_break(change, complaint):
    pinned = {
        "f": [],
        "f > a": ["position 0", "required"],
        "f > b": ["position 1", "default 1", "accepts x"],
    }
    current = {name: traits for name, traits in (pinned | change).items() if traits is not None}
    assert [complaint in found for found in breaks(pinned, current)] == [True] * bool(complaint)


def pinned_methods():
    signatures = read_snapshot()["signatures"].items()
    methods = (name for name, traits in signatures if "method" in traits)
    return {found[1] for name in methods if (found := re.fullmatch(r"Memory\.([a-z]\w*)", name))}


def test_every_pinned_method_and_json_flag_has_a_pinned_shape():
    pinned = read_snapshot()
    assert {name for name in pinned_methods() if f"{name}()" not in pinned["returned"]} == set()
    printing = {name.removesuffix(" > --json") for name in pinned["commands"] if "--json" in name}
    shapes = pinned["printed"] | pinned["team"]
    assert {command for command in printing if f"{command}: $" not in shapes} == set()


# Parts of results that `to_dict` does not name.
INTERNAL = {
    "Retrieval": {"analysis", "judgement", "nearest", "graded", "history"},
    "DateRange": {"span"},
    "Pattern": {"tasks"},
}


def types_in(hint):
    """memclaw's own classes in an annotation, and in the attributes of those."""
    for argument in typing.get_args(hint):
        yield from types_in(argument)
    if isinstance(hint, type) and hint.__module__.startswith("memclaw."):
        yield hint
        hints = {} if typing.is_typeddict(hint) else typing.get_type_hints(hint)
        for name, member in vars(hint).items():
            if isinstance(member, property):
                hints[name] = typing.get_type_hints(member.fget)["return"]
        for name in hints.keys() - INTERNAL.get(hint.__name__, set()) - {"parts"}:
            yield from types_in(hints[name])


def test_every_returned_type_and_error_is_exported():
    methods = [
        one for name, one in vars(memclaw.Memory).items() if callable(one) and name[0] != "_"
    ]
    returned = {kind for one in methods for kind in types_in(typing.get_type_hints(one)["return"])}
    assert len(returned) > 20 and all(one.__doc__ for one in methods)
    # No method reaches the team server's own code.
    errors = [
        one for one in memclaw.MemclawError.__subclasses__() if ".team." not in one.__module__
    ]
    for kind in (*returned, *errors):
        assert kind.__name__ in memclaw.__all__ and getattr(memclaw, kind.__name__) is kind
