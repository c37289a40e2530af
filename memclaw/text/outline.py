"""Cuts a person's note into passages that know their parents: what stands above each of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from memclaw.core.model import ASSISTANT, USER, Parent, ParentKind, Passage
from memclaw.core.patterns import fixed
from memclaw.text.blocks import BOLD_LEVEL, MAX_LABEL_WORDS, Block, blocks_in
from memclaw.text.passages import (
    MAX_QUOTE_CHARS,
    TURN_HEADING,
    is_one_passage,
    long_cut,
    split_passages,
)
from memclaw.text.roles import speaker_of

# A passage keeps its nearest parents and its outermost, and of each only the opening.
MAX_PARENTS, MAX_PARENT_CHARS = 8, 200
# A longer row is cut like prose, and its parts have no column names.
MAX_ROW_CHARS = 2000
_TURNS_OF_A_SPEAKER = 4

_STRUCTURE = fixed(r"(?m)^[ \t]*+(?:[-*+•#>=_|]|\d{1,3}[.)])|[:：][*_ \t]*+$|\|")
_MARKS = fixed(r"^(?:[>\s]*(?:[-*+•]|\d{1,3}[.)])\s+)?[>\s]*(?:#{1,6}\s+|\[[ xX/-]\]\s+)?")
_CALLOUT = fixed(r"\[!([\w-]+)\][+-]?\s*(.*)")
_LINK = fixed(r"\[\[(?:[^][|]*\|)?([^][]*)\]\]|\[([^][]*)\]\([^()]*\)")
_CELL = fixed(r"((?:\\.|\[\[[^][]*\]\]|`[^`|]*`|[^|])*+)\|")


def has_outline(text: str, paragraphs: Sequence[Passage]) -> bool:
    """A dialogue has none: the headings in a turn are only that speaker's words."""
    if not paragraphs or _is_dialogue(text, paragraphs):
        return False
    return bool(_STRUCTURE.search(text, text.rfind("\n", 0, paragraphs[0].start) + 1))


def outlined_passages(
    text: str, start: int, stands_alone: Callable[[str], object]
) -> tuple[Passage, ...]:
    """The items of a short list are one passage, unless `stands_alone` holds for one of them."""
    blocks = blocks_in(text, start)
    placed = _with_lists_joined(text, list(_with_parents(text, blocks)), stands_alone)
    return tuple([passage for block, above in placed for passage in _passages(text, block, above)])


def label_of(parent: Parent, text: str) -> str:
    """Its words, without the marks of markdown."""
    line = _MARKS.sub("", text[parent.start : parent.end])
    if callout := _CALLOUT.match(line):
        line = callout[2] or callout[1]
    return _plain(re.sub(r"\s#+\s*$", "", line)).rstrip(":： ")


def cells_of(row: str) -> list[str]:
    row = row.lstrip("> \t").removeprefix("|").rstrip()
    closed = row if row.endswith("|") and not row.endswith("\\|") else f"{row}|"
    return [cell.strip().replace("\\|", "|") for cell in _CELL.findall(closed)]


def context_of(above: Sequence[Parent], text: str) -> tuple[str, ...]:
    """The headings and parent items, outermost first. The note's title is told elsewhere."""
    labels = (label_of(one, text) for one in above if one.kind not in ("title", "table header"))
    return tuple(filter(None, labels))


def columns_of(above: Sequence[Parent], text: str) -> tuple[str, ...]:
    """The names of a row's columns, or none for another passage."""
    if not above or above[-1].kind != "table header":
        return ()
    return tuple(map(_plain, cells_of(text[above[-1].start : above[-1].end])))


def with_columns(row: str, columns: Sequence[str]) -> str:
    """Such as "site: Harrowgate; rent: 710". Without columns the text stays as it is."""
    if not columns:
        return row
    cells = cells_of(row)
    names = (*columns, *[""] * len(cells))
    pairs = zip(names, cells, strict=False)
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)


def _plain(text: str) -> str:
    text = _LINK.sub(lambda link: link[1] or link[2] or "", text).replace("**", "")
    return " ".join(re.sub(r"^__(.*)__", r"\1", text).split())


def _is_dialogue(text: str, passages: Sequence[Passage]) -> bool:
    """ "User: admin" under a heading is none."""
    speakers = [passage.speaker for passage in passages]
    first = speakers[0] if speakers else ""
    # Among people, whoever opens it speaks again and again.
    goes_on = bool(first) and speakers.count(first) >= _TURNS_OF_A_SPEAKER
    goes_on = goes_on and len(set(speakers[: 2 * _TURNS_OF_A_SPEAKER]) - {""}) > 1
    if ASSISTANT in speakers or first == USER or goes_on:
        return True
    return any(speaker_of(name) in (USER, ASSISTANT) for name, _ in TURN_HEADING.findall(text))


_Placed = tuple[Block, tuple[Parent, ...]]


def _with_parents(text: str, blocks: list[Block]) -> Iterator[_Placed]:
    """A block that is a parent is the last of its own parents."""
    has_title = sum(block.kind == "heading" and block.depth == 1 for block in blocks) == 1
    open_blocks: list[Block] = []
    parents: list[Parent] = []
    before = None
    for block, following in zip(blocks, (*blocks[1:], None), strict=False):
        for at, one in enumerate(open_blocks):
            if _ends(one, block, before, text):
                del open_blocks[at:], parents[at:]
                break
        if kind := _kind_as_parent(block, following, text):
            is_title = has_title and not before and (block.kind, block.depth) == ("heading", 1)
            open_blocks.append(block)
            parents.append(_parent(block, "title" if is_title else kind, text))
        above = tuple(parents)
        if len(above) > MAX_PARENTS:
            above = above[: MAX_PARENTS // 2] + above[-MAX_PARENTS // 2 :]
        if block.kind != "rule":
            yield block, above
        before = block


def _kind_as_parent(block: Block, following: Block | None, text: str) -> ParentKind | None:
    if block.kind == "heading":
        return "heading"
    if block.kind == "header":
        return "table header"
    if block.kind not in ("callout", "lead", "item") or not following:
        return None
    if _ends(block, following, block, text):
        return None
    return "parent item" if block.kind == "item" else "introduction"


def _ends(parent: Block, block: Block, before: Block | None, text: str) -> bool:
    """Whether `block`, which comes after `before`, no longer stands under `parent`."""
    if parent.in_callout and (not block.in_callout or block.kind == "callout"):
        return True
    if parent.kind == "callout":
        return False
    if block.kind == "heading":
        is_inner = block.in_callout and not parent.in_callout
        return parent.kind != "heading" or (block.depth <= parent.depth and not is_inner)
    if parent.kind == "heading":
        return block.kind == "rule" and parent.depth == BOLD_LEVEL
    if parent.kind == "header":
        return block.kind != "row"
    if block.kind == "rule":
        return True
    if parent.kind == "item" or block.depth > parent.depth:
        return block.depth <= parent.depth
    if before is parent:
        is_label = len(text[parent.start : parent.end].split()) <= MAX_LABEL_WORDS
        return block.kind == "lead" or (block.kind == "prose" and not is_label)
    if before is None or block.depth < parent.depth:
        return True
    is_in_list = before.kind == "item" or before.depth > parent.depth
    goes_on = block.kind == "row" or block.kind == before.kind == "code"
    return not (goes_on or (block.kind == "item" and is_in_list))


def _parent(block: Block, kind: ParentKind, text: str) -> Parent:
    line_end = -1 if block.kind == "lead" else text.find("\n", block.start, block.end)
    end = block.end if line_end < 0 else line_end
    most = block.start + (MAX_ROW_CHARS if block.kind == "header" else MAX_PARENT_CHARS)
    if end > most:
        end = max(text.rfind(" ", block.start, most), most - MAX_PARENT_CHARS // 4)
    return Parent(block.start, end, kind)


def _with_lists_joined(
    text: str, placed: list[_Placed], stands_alone: Callable[[str], object]
) -> Iterator[_Placed]:
    """Neighbouring items without children are read together, while they can be quoted whole."""

    def run_of(one: _Placed) -> tuple[bool, tuple[Parent, ...]]:
        block, above = one
        return block.kind == "item" and not (above and above[-1].start == block.start), above

    for (is_item, above), group in groupby(placed, run_of):
        run = list(group)
        if is_item and len(run) > 1:
            first, last = run[0][0], run[-1][0]
            is_short = last.end - first.start <= MAX_QUOTE_CHARS
            if is_short and not any(stands_alone(text[b.start : b.end]) for b, _ in run):
                run = [(first._replace(end=last.end), above)]
        yield from run


def _passages(text: str, block: Block, above: tuple[Parent, ...]) -> Iterator[Passage]:
    if block.kind in ("prose", "code"):
        if is_one_passage(said := text[block.start : block.end]):
            yield Passage(block.start, block.end, "", above)
            return
        for start, end, speaker, *_ in split_passages(said, 0):
            yield Passage(block.start + start, block.start + end, speaker, above)
    elif block.kind == "row" and block.end - block.start <= MAX_ROW_CHARS:
        yield Passage(block.start, block.end, "", above)
    else:
        for start, end in long_cut(text, block.start, block.end):
            yield Passage(start, end, "", above)
