"""Writes the tables in memclaw/language/calendars/ from Unicode's CLDR.

Run `python -m scripts.cldr_tables` after raising Babel or unicode-rbnf, which carry the data.
"""

import json
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

from babel import Locale
from babel.core import get_cldr_version
from babel.localedata import locale_identifiers
from unicode_rbnf import RbnfEngine

from memclaw.language.calendars.tokens import tokens_in

FOLDER = Path(__file__).parent.parent / "memclaw" / "language" / "calendars" / "cldr"
LATIN = ("de", "es", "fr", "pt", "ro", "tr", "vi")
CODES = (*LATIN, "ar", "el", "he", "hi", "ja", "ko", "ru", "th", "zh")
UNITS = ("day", "week", "month", "year")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
# The large ones only show that the number after them is the tail of a longer one.
NUMBERS = (*range(1, 32), 40, 50, 60, 70, 80, 90, 100, 1000, 10000)
# Hong Kong's "last year" and "day before yesterday" are parts of other words elsewhere.
MISLEADING = ("上年", "前日")

Table = dict[str, Any]


def generated_files() -> dict[str, str]:
    notice = f"From CLDR {get_cldr_version()}, © Unicode, Inc.; see LICENSE. Do not edit."
    tables = {code: table_of(code) for code in CODES}
    contents = {f"{code}.json": table for code, table in tables.items()}
    contents["latin.json"] = {code: clues_in(tables[code]) for code in LATIN}
    licence = files("babel").joinpath("locale-data/LICENSE.unicode").read_text(encoding="utf-8")
    texts = {name: as_json({"notice": notice} | table) for name, table in contents.items()}
    return texts | {"LICENSE": licence}


def as_json(table: Table) -> str:
    lines = (f'"{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in table.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def table_of(code: str) -> Table:
    """Each section maps a wording to its meaning. The main locale has the first word."""
    names = sorted(name for name in locale_identifiers() if name.split("_")[0] == code)
    locales = [Locale.parse(name) for name in names if "Latn" not in name]
    table: Table = {}
    for locale in locales:
        for section, wording, meaning in (*calendar_names(locale), *relative_times(locale)):
            wording = " ".join(wording.split())
            # A locale that lacks a wording inherits the root's, in Latin letters.
            is_inherited = code not in LATIN and re.search("[A-Za-z]", wording)
            if not is_inherited and wording not in MISLEADING:
                table.setdefault(section, {}).setdefault(wording, meaning)
    table["numbers"] = number_words(code)
    for name, month in list(table["months"].items()):
        for word, number in table["numbers"].items():
            if number == month and str(month) in name and code != "ko":
                table["months"].setdefault(name.replace(str(month), word), month)
    if code == "de":  # as typed without umlauts, and as DIN 1355 abbreviates it
        table["months"]["Maerz"] = table["short months"]["Mrz"] = 3
    return table | day_patterns(locales[0])


def calendar_names(locale: Locale) -> Iterator[tuple[str, str, Any]]:
    for context in ("format", "stand-alone"):
        for width, prefix in (("wide", ""), ("abbreviated", "short ")):
            for month, name in sorted(locale.months[context][width].items()):
                yield f"{prefix}months", name, month
            for weekday, name in sorted(locale.days[context][width].items()):
                yield f"{prefix}weekdays", name, weekday
        for period, name in sorted(locale.day_periods[context]["wide"].items()):
            if period not in ("am", "pm"):
                yield "times of day", name, period
    for width in ("long", "full"):
        for word in re.findall(r"'([^']+)'", locale.date_formats[width].pattern):
            yield "joiners", word, 0
    for word in re.findall(r"'([^']+)'", locale.datetime_skeletons["yMMMM"].pattern):
        yield "joiners", word, 0
    yield "joiners", locale.eras["abbreviated"][1], 0


def relative_times(locale: Locale) -> Iterator[tuple[str, str, Any]]:
    fields = locale._data["date_fields"]  # Babel has no public way to these wordings
    for unit in UNITS:
        nouns = unit_nouns(locale, unit)
        yield from (("units", noun, unit) for noun in nouns)
        widths = [fields[unit + width] for width in ("", "-short", "-narrow")]
        synonyms = []
        if locale.language == "hi" and unit != "day":  # the wide forms have only formal nouns
            synonyms = nouns + [field["relative"][0].split()[-1] for field in widths]
        for field in widths:
            for offset, wording in sorted(field.get("relative", {}).items()):
                for variant in variants(wording, synonyms):
                    yield "relative", variant, [unit, offset]
        for field in widths[:2]:
            for form, pattern in sorted(field["past"].items()):
                for variant in variants(pattern, synonyms):
                    yield from ago(variant, unit, form, pattern != field["past"]["other"])
    weeks = fields["week"]["relative"]
    for weekday, name in enumerate(WEEKDAYS):
        for field in (fields[name], fields[f"{name}-short"]):
            for offset, wording in sorted(field.get("relative", {}).items()):
                if wording in locale.days["format"]["wide"].values():
                    continue
                # "Monday of last week" is not always the last Monday.
                kind = "weekday" if offset == -1 and weeks[-1] not in wording else "day of week"
                if field is fields[name] or min(map(len, wording.split())) > 3:
                    for variant in variants(wording, []):
                        yield "relative", variant, [kind, offset, weekday]
    if locale.language in ("zh", "vi"):  # 周一 and "thứ 2" are whole words
        for weekday, name in sorted(locale.days["format"]["abbreviated"].items()):
            yield "weekdays", name, weekday


def unit_nouns(locale: Locale, unit: str) -> list[str]:
    patterns = locale._data["unit_patterns"][f"duration-{unit}"]["long"]
    forms = (pattern for form, pattern in patterns.items() if form != "per" and "{0}" in pattern)
    return sorted({pattern.replace("{0}", "").split()[-1] for pattern in forms})


def variants(wording: str, synonyms: list[str]) -> Iterator[str]:
    """Also without the article or preposition, which changes with the sentence."""
    if "." in wording or "॰" in wording or "׳" in wording:
        return  # abbreviated for narrow screens
    yield wording
    *opening, _ = words = re.split("[ ’]", wording)
    is_counted = "{0}" in wording
    if len(words) > 2 and len(words[0]) <= 2 and not is_counted and words[0] != "ce":
        yield " ".join(words[1:])
    if wording.startswith("ב") and opening:
        yield wording[1:]
    for noun in synonyms if opening else ():
        yield " ".join([words[0], noun, *words[2:]])


def ago(pattern: str, unit: str, form: str, is_distinct: bool) -> Iterator[tuple[str, str, Any]]:
    pattern = pattern.removesuffix(" ({0})")
    count = {"one": 1, "two": 2}.get(form)
    if "{0}" in pattern:
        if not re.search(r"\s[a-z]$", pattern):
            yield "ago", pattern, unit
        if count == 1 and is_distinct and pattern.startswith("{0} "):  # "неделю назад"
            yield "relative", pattern.removeprefix("{0} "), ["ago", -1, unit]
    elif count:
        yield "relative", pattern, ["ago", -count, unit]


def number_words(code: str) -> dict[str, int]:
    engine = RbnfEngine.for_language(code)
    words: dict[str, int] = {}
    for number in NUMBERS:
        for rules, word in sorted(engine.format_number(number).text_by_ruleset.items()):
            if not re.search("financial|days|sinokorean", rules):
                words.setdefault(word.replace("\xad", "").replace("\u200b", ""), number)
    return words


def day_patterns(locale: Locale) -> Table:
    """How a day is written without its year, and what follows a year or a day that leads."""
    pattern = locale.datetime_skeletons["MMMMd"].pattern.replace("M月", "MMMM")
    pattern = re.sub(r"'([^']*)'|(d)|M+", lambda m: m[1] or ("{day}" if m[2] else "{}"), pattern)
    widths = [locale.months["format"][width] for width in ("wide", "abbreviated")]
    spellings = [
        sorted({pattern.replace("{}", names[month]) for names in widths}) for month in range(1, 13)
    ]
    is_year_first = locale.date_formats["long"].pattern.startswith("y")
    marks = [locale.datetime_skeletons["y"].pattern[1:], pattern[-1]] if is_year_first else []
    return {"spellings": spellings, "year and day marks": marks}


def clues_in(table: Table) -> str:
    """Every date of the language has one of these words."""
    sections = ("months", "short months", "weekdays", "units")
    wordings = [wording for section in sections for wording in table[section]]
    words = {tokens_in(wording)[0].bare for wording in wordings}
    days = (wording for wording, meaning in table["relative"].items() if meaning[0] == "day")
    words |= {tokens_in(day)[0].bare for day in days if table["relative"][day][1] <= 0}
    words |= {tokens_in(pattern)[-1].bare for pattern in table["ago"]}
    return " ".join(sorted(word for word in words if word.isalpha()))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file_name, content in generated_files().items():
        (FOLDER / file_name).write_text(content, encoding="utf-8", newline="\n")
