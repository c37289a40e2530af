"""`typing.NamedTuple`, a third as costly to define.

The standard one compiles each field's annotation, which in all takes a tenth of a hook's time.
"""

from __future__ import annotations

from collections import namedtuple
from typing import TYPE_CHECKING

__all__ = ["NamedTuple"]

if TYPE_CHECKING:
    from typing import NamedTuple
else:

    class _Definition(type):
        def __new__(cls, name, bases, members):
            if not bases:
                return super().__new__(cls, name, bases, members)
            fields = members["__annotations__"]
            defaults = [members.pop(field) for field in fields if field in members]
            record = namedtuple(name, fields, defaults=defaults, module=members["__module__"])
            for key, value in members.items():
                setattr(record, key, value)
            return record

    class NamedTuple(metaclass=_Definition):
        pass
