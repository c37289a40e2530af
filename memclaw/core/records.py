"""`typing.NamedTuple`, a tenth as costly to define.

The standard one compiles a constructor and each field's annotation for every class, which in all
takes a fifth of a hook's time. Here records of one length share the constructor's code.
"""

from __future__ import annotations

from collections import namedtuple
from functools import cache
from types import FunctionType
from typing import TYPE_CHECKING

__all__ = ["NamedTuple"]

if TYPE_CHECKING:
    from typing import NamedTuple
else:

    class _Record(tuple):
        __slots__ = ()

        @classmethod
        def _make(cls, values):
            return cls(*values)

        def _replace(self, /, **changes):
            record = tuple.__new__(type(self), map(changes.pop, self._fields, self))
            if changes:
                raise ValueError(f"Got unexpected field names: {list(changes)!r}")
            return record

        __replace__ = _replace

        def _asdict(self):
            return dict(zip(self._fields, self, strict=True))

        def __repr__(self):
            values = ", ".join(f"{field}={value!r}" for field, value in self._asdict().items())
            return f"{type(self).__name__}({values})"

        def __getnewargs__(self):
            return tuple(self)

    @cache
    def _template(length):
        return namedtuple("Template", [f"field{at}" for at in range(length)])

    class _Definition(type):
        def __new__(cls, name, bases, members):
            if not bases:
                return super().__new__(cls, name, bases, members)
            fields = tuple(members["__annotations__"])
            defaults = {field: members[field] for field in fields if field in members}
            template = _template(len(fields))
            make = template.__new__
            code = make.__code__.replace(co_varnames=("_cls", *fields))
            members["__new__"] = FunctionType(code, make.__globals__, name, (*defaults.values(),))
            members["__new__"].__qualname__ = f"{name}.__new__"
            members |= zip(fields, map(vars(template).get, template._fields), strict=True)
            members |= {"_fields": fields, "__match_args__": fields, "_field_defaults": defaults}
            return type(name, (_Record,), members | {"__slots__": ()})

    class NamedTuple(metaclass=_Definition):
        pass
