"""What a conversation has said itself, which is never recalled to it."""

from __future__ import annotations

from collections.abc import Collection

from memclaw.core.model import Header
from memclaw.core.records import NamedTuple
from memclaw.store.logs import mark_and_part


class OwnWords(NamedTuple):
    """The logs with this mark after the part `since`, at which the conversation was compacted,
    and those that it took over from another."""

    mark: str
    since: int
    inherited: Collection[str] = ()

    def include(self, header: Header) -> bool:
        log_name = header.source.log_name if header.source else header.name
        place = mark_and_part(log_name)
        is_recent = place is not None and place[0] == self.mark and place[1] > self.since
        return is_recent or log_name in self.inherited
