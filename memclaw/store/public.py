"""The one way from a file's text to what may be indexed, derived from, shown or sent."""

from __future__ import annotations

import os

from memclaw.text.encoding import read_text


class PublicText(str):
    """Text with nothing left to hide. A part cut from it is a plain string again."""

    # The scope of the file, where hiding a part of it changed what it says about that.
    scope: str | None = None


def public_text(text: str) -> PublicText:
    """Without private spans and secrets. Every line keeps its number, but offsets change."""
    if isinstance(text, PublicText):
        return text
    from memclaw.text.secrets import redact

    if (public := redact(text, keep_lines=True)) == text:
        return PublicText(text)
    from memclaw.store.frontmatter import with_sound_frontmatter
    from memclaw.store.stated_scope import scope_to_keep

    shown = PublicText(with_sound_frontmatter(public, text))
    shown.scope = scope_to_keep(text, shown)
    return shown


def read_public(path: str | os.PathLike[str], shown_as: str | None = None) -> PublicText:
    return public_text(read_text(path, shown_as).text)
