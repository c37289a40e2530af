import random
import unicodedata
from datetime import date, timedelta

import pytest
from babel.dates import format_date, format_timedelta

from memclaw.language.calendars import find_date
from memclaw.language.calendars.tables import CODES
from memclaw.store.timestamps import date_in_heading, parse_timestamp, timestamp_in_name
from scripts import cldr_tables

TODAY = date(2026, 12, 25)  # a Friday
MONDAY, MARCH_3 = "2026-12-21", "2026-03-03"
LAST_WEEK, MARCH = "2026-12-14 2026-12-20", "2026-03-01 2026-03-31"
LAST_MONTH, LAST_YEAR = "2026-11-01 2026-11-30", "2025-01-01 2025-12-31"
PHRASES = {
    "2026-12-23": """de vorgestern|de vor zwei Tagen|es anteayer|es hace dos dias|fr avant-hier
        |fr il y a 2 jours|pt anteontem|pt ha dois dias|ro alaltaieri|ro acum două zile|ru позавчера
        |ru два дня назад|el προχθες|tr iki gün önce|ar أول أمس|ar قبل يومين|he שלשום|he לפני יומיים
        |hi दो दिन पहले|hi २ दिन पहले|vi hôm kia|vi hai ngay truoc|zh 前天|zh 两天前|ja 一昨日
        |ja ２日前|ko 그저께|ko 2일 전에|th เมื่อวานซืน|th ๒ วันที่แล้ว""",
    "2026-12-24": """de gestern Abend|fr hier soir|tr DÜN|tr dun|ar بالأمس|ar امس|he מאתמול
        |ko 어제는|zh 昨天晚上|hi कल क्या हुआ|el ΧΘΕΣ""",
    LAST_WEEK: """de letzte Woche|de in der letzten Woche|es la semana pasada|fr la semaine derniere
        |pt na semana passada|ro saptamana trecuta|ro săptămâna trecută|ru на прошлой неделе
        |ru за прошлую неделю|el την προηγούμενη εβδομάδα|tr geçen hafta|tr gecen hafta
        |ar الأسبوع الماضي|he בשבוע שעבר|hi पिछले सप्ताह|vi tuần trước|zh 上周|zh 上週|ja 先週
        |ko 지난주|ko 지난 주에|th สัปดาห์ที่แล้ว""",
    LAST_MONTH: """de im letzten Monat|es del mes pasado|fr du mois dernier|ru в прошлом месяце
        |el τον προηγούμενο μήνα|hi पिछले महीने|zh 上个月|ja 先月|ko 지난달""",
    LAST_YEAR: """de letztes Jahr|de im Jahr 2025|es en 2025|fr l'année dernière|ru в 2025 году
        |hi पिछले साल|vi năm ngoái|vi năm 2025|zh 去年|ja 2025年|th ปี 2568|el πέρσι""",
    MONDAY: """de am Montag|de letzten Montag|de Was war Montag?|es el lunes|es el lunes pasado
        |fr lundi dernier|fr Que s'est-il passé lundi ?|ru в понедельник|ru в прошлый понедельник
        |el τη Δευτέρα|tr geçen pazartesi|tr pazartesi günü|ar يوم الاثنين|he ביום שני
        |hi सोमवार को|vi vào thứ hai|zh 本周一|ja 月曜日に|ko 지난 월요일|th เมื่อวันจันทร์""",
    "2026-12-14": """de Montag letzter Woche|de letzte Woche Montag|es el lunes de la semana pasada
        |zh 上周一|ja 先週の月曜日|vi thứ hai tuần trước|ko 지난주 월요일""",
    MARCH_3: """de 3. März 2026|de 3. Marz|de am 3. Maerz|de am 3.3.|de Dienstag, den 3. März
        |es 3 de marzo|es 3/3/2026|fr le 3 mars|pt 3 de marco de 2026|ro 3 martie|ru 3 марта 2026 г.
        |ru 3-го марта|el 3 Μαρτίου|tr 3 Mart'ta|ar ٣ مارس ٢٠٢٦|ar 3 آذار|he ב-3 במרץ|hi ३ मार्च २०२६
        |vi ngày 3 tháng 3 năm 2026|zh 2026年3月3日|zh 三月三号|ja 3月3日|ko 2026년 3월 3일에
        |th 3 มีนาคม 2569|th ๓ มี.ค. พ.ศ. ๒๕๖๙|th 3 มีนาคม 2026""",
    "2026-04-03": "es 03/04/2026|fr 03/04/2026|vi ngày 03/04",
    MARCH: """de im März|es en marzo|es marzo de 2026|fr en mars|pt em março|ro în martie
        |ru в марте|el τον Μάρτιο|tr Mart ayında|tr martta ne oldu|ar في مارس|he במרץ|hi मार्च में
        |vi tháng 3|vi thang ba|zh 3月|zh 今年三月|ko 3월에|th ในเดือนมีนาคม""",
    "2026-05-01 2026-05-31": "ru в мае|el τον Μάιο|ro în mai|de im Mai",
    "2025-03-01 2025-03-31": "de März letzten Jahres|es marzo del año pasado|zh 去年3月",
    "2026-12-15 2026-12-21": "de vor einer Woche|ru неделю назад|he לפני שבוע|ja 1週間前",
    "2026-12-24 2026-12-25": "de seit gestern|es desde ayer|ja 昨日から|tr dün beri",
}
NO_PHRASES = """es el mar está frío|es 3 mar adentro|es una carta de Julio|de Guten Morgen
    |de Was ist hier los?|de nächsten Montag|de in den letzten Wochen|de am 31. Februar
    |de Was hat August gesagt?|de Wer regierte im Jahr 1890?|de Wer gewann im März 1998?
    |de vor 200 Jahren|de Version 1.2.2026|fr lundi prochain|fr la planète Mars|fr les 3/4 du prix
    |ro cel mai bun|ro trei luni|pt o marco da ponte|tr ocak bozuldu|tr bu yıldız|tr pazar nerede
    |ru встреча с Мартой|ru в маке|hi कल बैठक कब है|hi कल बारिश होगी|ar في اليوم التالي
    |vi đội nào thắng 3 trận|vi con thứ hai|zh 三十五天前|zh 3个月|zh 1943年|ko 오늘날|ko 1일 전체
    |he סדר היום|ro în mai multe țări|el ο ποιητής Πέρσι|ar تويوتا ونيسان
    |th ประชุม 3 มีความสำคัญ"""


def cases(text):
    return [tuple(case.strip().split(" ", 1)) for case in text.split("|")]


def days_in(text, code):
    dated = find_date(text, TODAY, code)
    return dated and " ".join(dict.fromkeys(map(str, (dated.phrase.first, dated.phrase.last))))


def test_the_tables_are_what_the_script_writes():
    kept = {path.name: path.read_text(encoding="utf-8") for path in cldr_tables.FOLDER.iterdir()}
    assert kept == cldr_tables.generated_files()
    assert set(cldr_tables.CODES) == CODES


@pytest.mark.parametrize(
    ("code", "text", "days"), [(*case, days) for days in PHRASES for case in cases(PHRASES[days])]
)
def test_a_phrase_names_its_days(code, text, days):
    assert days_in(text, code) == days
    assert days_in(unicodedata.normalize("NFD", text), code) == days


@pytest.mark.parametrize(("code", "text"), cases(NO_PHRASES))
def test_a_word_in_another_sense_is_no_date(code, text):
    assert days_in(text, code) is None


@pytest.mark.parametrize("code", sorted(CODES))
def test_what_cldr_writes_is_read_back(code):
    rng = random.Random(code)
    for month in range(1, 13):
        day = date(rng.randint(2001, 2026), month, rng.choice((1, rng.randint(2, 28))))
        for width in ("long", "full"):
            text = format_date(day, width, locale=code)
            assert days_in(text, code) == str(day), text
            assert parse_timestamp(text).when.date() == day, text
            assert timestamp_in_name(f"journal/{text}.md").when.date() == day, text
            assert date_in_heading(text) == day, text
        back = timedelta(-rng.randint(3, 6))
        text = format_timedelta(back, add_direction=True, threshold=1, locale=code)
        assert days_in(text, code) == str(TODAY + back), text


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("Dienstag, den 3. Mrz 2026 um 14:30 Uhr", "2026-03-03T14:30:00"),
        ("mar, 3 mar 2026 a las 14:30 CET", "2026-03-03T14:30:00+01:00"),
        ("mar, 15 dic 2026", "2026-12-15T00:00:00"),
        ("le 1er févr. 2026 à 09:00", "2026-02-01T09:00:00"),
        ("3. Jänner 26", "2026-01-03T00:00:00"),
        ("٣ مارس ٢٠٢٦", "2026-03-03T00:00:00"),
        ("๓ มี.ค. ๒๕๖๙", "2026-03-03T00:00:00"),
        ("3 марта 2026 года", "2026-03-03T00:00:00"),
        ("tháng 3 năm 2026", "2026-03-01T00:00:00"),
        ("15/12/2026 14:30 Uhr", "2026-12-15T14:30:00"),
        ("Dienstag, 15.12.2026", "2026-12-15T00:00:00"),
        ("martes 15/12/2026 a las 14:30", "2026-12-15T14:30:00"),
    ],
)
def test_frontmatter_in_another_language(text, moment):
    assert parse_timestamp(text).when.isoformat() == moment


@pytest.mark.parametrize(
    "name", ["Notiz 3. März 2026", "3-de-marzo-de-2026-reunión", "3_марта_2026", "3 มีนาคม 2569"]
)
def test_a_file_name_in_another_language(name):
    assert timestamp_in_name(f"{name}.md").when.date() == date(2026, 3, 3)


@pytest.mark.parametrize("name", ["top 10 set 2026", "part 2 out 2026", "10 años 2026"])
def test_a_short_word_in_a_file_name_is_no_month(name):
    assert timestamp_in_name(f"{name}.md") is None


@pytest.mark.parametrize("text", ["3 марта", "ngày 3 tháng 3", "3 มีนาคม", "3월 3일", "٣ مارس"])
def test_a_heading_takes_its_year_from_above(text):
    assert date_in_heading(text, 2026) == date(2026, 3, 3)


@pytest.mark.parametrize("text", ["Tháng 1 2026", "tháng 3", "März 2026", "10 out", "2 sets"])
def test_a_month_or_a_count_is_no_day_of_a_journal(text):
    assert date_in_heading(text, 2026) is None


def test_shuffled_words_never_raise():
    rng = random.Random(3)
    texts = [text for source in (*PHRASES.values(), NO_PHRASES) for _, text in cases(source)]
    pieces = [*" ".join(texts).split(), "0", "000", "9999", "²", "\ud800", "ـ", "\u0301", "99/99"]
    for _ in range(1500):
        text = rng.choice(("", " ")).join(rng.choices(pieces, k=rng.randint(1, 6)))
        if dated := find_date(text, TODAY, rng.choice(sorted(CODES))):
            assert text[slice(*dated.phrase.span)] == dated.phrase.phrase
            assert dated.phrase.first <= dated.phrase.last
        for stamp in (parse_timestamp(text), timestamp_in_name(text)):
            assert stamp is None or 1900 <= stamp.when.year <= 2999
        date_in_heading(text, 2026)
