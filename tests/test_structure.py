import ast
import re
import subprocess
import sys

import pytest

from tests.support import REPOSITORY

# A package imports only from earlier layers.
LAYERS = (
    {"core"},
    {"language"},
    {"text"},
    {"store", "providers"},
    {"index"},
    {"search"},
    {"library"},
    {"rules"},
    {"capture"},
    {"context", "facts"},
    {"answers", "briefing", "consolidate", "hosts", "skills", "sync"},
    {"forget"},
    {"memory"},
    {"doctor", "mcp", "web"},
    {"integrations", "team"},
    {"cli"},
    {"__init__", "__main__"},
)
LAYER_OF = {package: number for number, layer in enumerate(LAYERS) for package in layer}


UNKNOWN = "a module whose package is not written out"
_IMPORTERS = {"import_module", "__import__"}
_MODULE_NAME = re.compile(r"memclaw\.(\w+)[\w.:]*")


def imported_packages(source):
    """Those of import statements, of calls that import, and of module names in any string."""
    nodes = list(ast.walk(ast.parse(source)))
    texts = (node.value for node in nodes if isinstance(node, ast.Constant))
    names = (_MODULE_NAME.fullmatch(text) for text in texts if isinstance(text, str))
    # Files and SQL have such names too, as in memclaw.db.
    named = {name[1] for name in names if name and name[1] in LAYER_OF}
    packages = set(named)
    aliases = (node for node in nodes if isinstance(node, ast.alias))
    importers = _IMPORTERS | {one.asname or one.name for one in aliases if one.name in _IMPORTERS}
    for node in nodes:
        if isinstance(node, ast.Import):
            names = {alias.name for alias in node.names} - only_in_return_types(nodes)
            packages.update(package_of(f"{name}.") for name in names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            packages.update(package_of(f"{module}.{alias.name}.") for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] in importers:
            given = node.args[0] if node.args else node.keywords[0].value
            values = values_of(given, nodes)
            starts = [start for start in map(written_start, values) if start is not None]
            # A name that is only looked up comes from a table, which `named` has read.
            packages.update(map(package_of, starts) if starts or named else [UNKNOWN])
    return packages - {None}


def only_in_return_types(nodes):
    """Annotations are not run, so a name that stands only there loads nothing."""
    types = (node.returns for node in nodes if isinstance(node, ast.FunctionDef) and node.returns)
    annotating = {node for one in types for node in ast.walk(one) if isinstance(node, ast.Name)}
    running = {node.id for node in nodes if isinstance(node, ast.Name) and node not in annotating}
    return ({node.id for node in annotating} - running) & {"memclaw"}


def values_of(expression, nodes):
    """The expression, and for a variable whatever the file assigns to it."""
    yield expression
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
            targets = getattr(node, "targets", None) or [node.target]
            if ast.unparse(expression) in map(ast.unparse, targets):
                yield node.value


def written_start(node):
    """What a module's name is sure to begin with, or None if it is not built here."""
    match node:
        case ast.Constant(str(text)):
            return f"{text}."
        case ast.JoinedStr([ast.Constant(text), *_]) | ast.BinOp(ast.Constant(str(text))):
            return text.partition("%")[0]
        case ast.JoinedStr() | ast.BinOp() | ast.Call(ast.Attribute(attr="format" | "join")):
            return ""
    return None


def package_of(start):
    """Takes the start of a module's name, in which a part is whole only if a dot follows it."""
    match start.split(".")[:-1]:
        case [] | ["", *_] | ["memclaw"]:
            return UNKNOWN
        case ["memclaw", "__version__", *_]:
            return None
        case ["memclaw", package, *_]:
            return package if package in LAYER_OF else "__init__"
    return None


def wrong_imports(own, source):
    if LAYER_OF[own] == len(LAYERS) - 1:  # every other package is earlier
        return set()
    others = imported_packages(source) - {own}
    return {other for other in others if other == UNKNOWN or LAYER_OF[other] >= LAYER_OF[own]}


def test_imports_point_to_earlier_layers():
    wrong = {}
    for path in (REPOSITORY / "memclaw").rglob("*.py"):
        name = path.relative_to(REPOSITORY / "memclaw")
        if others := wrong_imports(name.parts[0].removesuffix(".py"), path.read_bytes()):
            wrong[name.as_posix()] = others
    assert wrong == {}


@pytest.mark.parametrize(
    ("source", "wrong"),
    [
        ("import json, memclaw.core.errors; from memclaw import __version__", None),
        ("import_module('yaml'); import_module(f'memclaw.store.{name}')", None),
        ("HOMES = {'a': 'memclaw.core.errors'}; import_module(HOMES[key])", None),
        ("open('memclaw.db'); print('see memclaw.cli for more')", None),
        ("def late(): import memclaw.cli.app", "cli"),
        ("from memclaw import providers", "providers"),
        ("from memclaw import Memory", "__init__"),
        ("importlib.import_module('memclaw.cli')", "cli"),
        ("__import__(f'memclaw.cli.{name}')", "cli"),
        ("import_module(name='memclaw.cli.' + name)", "cli"),
        ("HOMES = {'a': 'memclaw.cli.app:app'}", "cli"),
        ("from . import files", UNKNOWN),
        ("import_module('..cli', __package__)", UNKNOWN),
        ("import_module(name)", UNKNOWN),
        ("import_module(f'memclaw.{name}')", UNKNOWN),
        ("import_module(f'memclaw.core{rest}')", UNKNOWN),
        ("import_module(f'{__package__}.files')", UNKNOWN),
        ("import_module('memclaw.%s.files' % name)", UNKNOWN),
        ("A = 'memclaw.core'; import_module('.'.join(parts))", UNKNOWN),
        ("A = 'memclaw.core'; name = 'memclaw.' + home; import_module(name)", UNKNOWN),
        ("from importlib import import_module as load; load(f'memclaw.{name}')", UNKNOWN),
    ],
)
def test_the_layer_check_sees_every_way_to_import(source, wrong):
    assert wrong_imports("store", source) == {wrong} - {None}


def test_a_query_on_a_fresh_index_loads_no_slow_library(store):
    store.open().init()
    store.note("a", "The ferry leaves at noon")
    store.ids("ferry")
    script = (
        "import sys, memclaw; assert memclaw.Memory(sys.argv[1]).retrieve('ferry').results;"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, store.path], text=True)
    assert not {"yaml", "rapidfuzz", "filelock", "click", "httpx", "socket"} & set(loaded.split())
