import ast
import re
import subprocess
import sys

from memclaw import Memory
from memclaw.cli.app import GROUPS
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
    {"capture"},
    {"context", "facts"},
    {"answers", "briefing", "consolidate", "hosts", "skills", "sync"},
    {"memory"},
    {"mcp", "web"},
    {"team"},
    {"cli"},
    {"__init__", "__main__"},
)
LAYER_OF = {package: number for number, layer in enumerate(LAYERS) for package in layer}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "memclaw" and name[1:])


def test_imports_point_to_earlier_layers():
    for path in (REPOSITORY / "memclaw").rglob("*.py"):
        own = path.relative_to(REPOSITORY / "memclaw").parts[0].removesuffix(".py")
        for other in set(imported_packages(path)) - {own, "__version__"}:
            assert LAYER_OF[other] < LAYER_OF[own], f"{path} imports {other}"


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


def test_the_reference_lists_every_command_and_method():
    reference = (REPOSITORY / "docs/reference.md").read_text(encoding="utf-8")
    commands = [command for _, _, commands in GROUPS for command in commands]
    methods = [name for name in vars(Memory) if not name.startswith("_")]
    assert [name for name in (*commands, *methods) if f"`{name}" not in reference] == []


def test_links_in_the_docs_lead_somewhere():
    for page in (REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")):
        for target, heading in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            if heading:
                text = path.read_text(encoding="utf-8").lower()
                assert f"# {heading.replace('-', ' ')}\n" in text, (
                    f"{page.name} links to #{heading}"
                )
