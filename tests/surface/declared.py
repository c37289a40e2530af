"""The surface that can be read without a store: signatures, flags, settings and variables."""

import ast
import inspect
import re
import typing
from pathlib import Path

import click

import memclaw
from memclaw.cli.app import app
from memclaw.core import settings
from tests.surface.entries import CHOICE, REQUIRED, Entries, kind_of

_VARIABLE = re.compile(r"(MEMCLAW|MEMORYCLAW|CLAUDE|CODEX|OPENCLAW)_[A-Z_]+|(NO|FORCE)_COLOR")


def signatures(store):
    """Programs receive the other exported classes and do not build them; see `returned`."""
    entries = Entries()
    for name in memclaw.__all__:
        exported = getattr(memclaw, name)
        entries.add(name, kind_of(exported))
        if inspect.isfunction(exported):
            _add_signature(entries, name, exported)
        elif inspect.isclass(exported) and issubclass(exported, Exception):
            bases = {base.__name__ for base in exported.__mro__[1:]}
            entries.add(name, *(f"is a {b}" for b in bases & {*memclaw.__all__, "Exception"}))
    _add_signature(entries, "Memory", memclaw.Memory)
    memory = store.open()
    for owner, value in (("Memory", memory), ("Memory.working", memory.working)):
        for name in dir(value):
            if name in ("__enter__", "__exit__") or not name.startswith("_"):
                member = getattr(value, name)
                entries.add(f"{owner}.{name}", "method" if callable(member) else "attribute")
                if callable(member) and not name.startswith("_"):
                    _add_signature(entries, f"{owner}.{name}", member)
    return entries


def integrations(store):
    """Of a class, only what it adds to the framework's own."""
    from memclaw import integrations
    from memclaw.integrations import langchain, openai_agents

    entries = Entries()
    for module in (integrations, langchain, openai_agents):
        for name in module.__all__:
            exported, path = getattr(module, name), f"{module.__name__}.{name}"
            entries.add(path)
            _add_signature(entries, path, exported)
            for method, function in inspect.getmembers(exported, inspect.isfunction):
                is_own = not any(hasattr(base, method) for base in exported.__bases__)
                if is_own and (method == "__iter__" or not method.startswith("_")):
                    entries.add(f"{path}.{method}", "method")
                    _add_signature(entries, f"{path}.{method}", function)
    memory = store.open()
    memory.remember("Staging uses port 5544")
    for key in langchain.MemoryRetriever(memory)._get_relevant_documents("staging")[0].metadata:
        entries.add(f"Document.metadata.{key}")
    return entries


def _add_signature(entries, owner, function):
    for position, one in enumerate(inspect.signature(function).parameters.values()):
        if one.kind is one.VAR_POSITIONAL:
            entries.add(f"{owner} > *", f"position {position}")
        elif one.kind is one.VAR_KEYWORD:
            entries.add(f"{owner} > **")
        else:
            entries.add(
                f"{owner} > {one.name}",
                one.kind is not one.KEYWORD_ONLY and f"position {position}",
                one.kind is not one.POSITIONAL_ONLY and "keyword",
                REQUIRED if one.default is one.empty else f"default {one.default!r}",
            )


def commands(store):
    entries = Entries()
    _add_command(entries, "memclaw", click.Context(app, **app.context_settings))
    return entries


def _add_command(entries, name, context):
    command, position = context.command, 0
    entries.add(name, getattr(command, "invoke_without_command", True) and "runs")
    for one in command.get_params(context):
        if isinstance(one, click.Argument):
            position += 1
            spellings, kind = [f"argument {position}"], None
        else:
            spellings, kind = one.opts + one.secondary_opts, "flag" if one.is_flag else "value"
        for spelling in spellings:
            entries.add(
                f"{name} > {spelling}",
                kind,
                one.required and REQUIRED,
                (one.multiple or one.nargs == -1) and "many",
                kind_of(one.default) in ("number", "string") and f"default {one.default}",
                *(f"{CHOICE}{choice}" for choice in getattr(one.type, "choices", ())),
            )
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        inner = click.Context(command.get_command(context, child), parent=context)
        _add_command(entries, f"{name} {child}", inner)


def config_keys(store):
    """Defaults are not pinned: a release may tune them."""
    entries = Entries()

    def add(name, kind):
        if typing.get_origin(kind) is tuple:
            entries.add(name, "list")
            add(f"{name}[]", typing.get_args(kind)[0])
        elif typing.get_origin(kind) is typing.Literal:
            entries.add(name, "str", *(f"{CHOICE}{choice}" for choice in typing.get_args(kind)))
        elif fields := inspect.isclass(kind) and typing.get_type_hints(kind):
            for field, inner in fields.items():
                key = re.sub(r"_(.)", lambda found: found[1].upper(), field)
                add(f"{name}.{key}".lstrip("."), inner)
        else:
            for one in typing.get_args(kind) or [kind]:
                entries.add(name, one.__name__)

    add("", settings.Settings)
    for name, choices in settings.CHOICES.items():
        entries.add(name, *(f"{CHOICE}{choice}" for choice in choices))
    return entries


def variables(store):
    """The names that stand as whole strings in the code."""
    return {
        node.value: []
        for path in Path(memclaw.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and _VARIABLE.fullmatch(str(node.value))
    }
