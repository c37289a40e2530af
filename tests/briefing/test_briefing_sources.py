"""Calendars and mailboxes in the briefing."""

import pytest

from tests.support import NOW

TOKEN = "ghp_" + "a1B2" * 9


def calendar(*events):
    parts = "".join(f"BEGIN:VEVENT\n{event}\nEND:VEVENT\n" for event in events)
    return f"BEGIN:VCALENDAR\nVERSION:2.0\n{parts}END:VCALENDAR\n"


def mail(subject, date="Thu, 24 Dec 2026 09:00:00 +0000", sender="Ada <ada@example.com>"):
    return f"From: {sender}\nDate: {date}\nSubject: {subject}\n\nThe body.\n\n"


def mbox(*messages):
    return "".join(f"From ada@example.com Thu Dec 24 09:00:00 2026\n{text}" for text in messages)


def brief(store, **sources):
    settings = "".join(f"  {key}: [{', '.join(names)}]\n" for key, names in sources.items())
    store.write("config.yaml", f"timezone: Europe/Berlin\nbriefing:\n{settings}")
    briefing = store.open().briefing(now=NOW)
    return [line[2:] for line in briefing.text.split("\n") if line[:2] == "- "], briefing.warnings


@pytest.mark.parametrize(
    ("event", "when"),
    [
        ("DTSTART:20261228T090000Z\nDURATION:PT30M", "Mon 28 Dec 10:00–10:30"),
        ("DTSTART:20261228T090000", "Mon 28 Dec 09:00"),
        ("DTSTART;TZID=America/New_York:20261228T200000", "Tue 29 Dec 02:00"),
        ("DTSTART;TZID=Pacific Standard Time:20261228T080000", "Mon 28 Dec 17:00"),
        ("DTSTART;VALUE=DATE:20261226", "Sat 26 Dec"),
        ("DTSTART;VALUE=DATE:20261220\nDTEND;VALUE=DATE:20261228", "Sun 20 Dec to Sun 27 Dec"),
        ("DTSTART;VALUE=DATE:19901227\nRRULE:FREQ=YEARLY", "Sun 27 Dec"),
        ("DTSTART;TZID=Europe/Berlin:20260706T090000\nRRULE:FREQ=WEEKLY", "Mon 28 Dec 09:00"),
        ("DTSTART;VALUE=DATE:20261224\nDTEND;VALUE=DATE:20261225", None),
        ("DTSTART:20261221T090000Z\nRRULE:FREQ=WEEKLY\nEXDATE:20261228T090000Z", None),
        ("DTSTART:20261228T090000Z\nSTATUS:CANCELLED", None),
        ("DTSTART:20270101T233000Z", None),
    ],
)
def test_events(store, event, when):
    store.write("work.ics", calendar(f"SUMMARY:Review\n{event}"))
    expected = [f"{when}: Review (work.ics:3)"] if when else []
    assert brief(store, calendars=["work.ics"]) == (expected, ())


def test_a_series_with_a_moved_and_a_cancelled_day(store):
    series = "UID:a\nSUMMARY:Standup\n"
    text = calendar(
        f"{series}DTSTART:20261228T080000Z\nRRULE:FREQ=DAILY",
        f"{series}RECURRENCE-ID:20261229T080000Z\nDTSTART:20261229T130000Z",
        f"{series}RECURRENCE-ID:20261228T080000Z\nDTSTART:20261228T080000Z\nSTATUS:CANCELLED",
    )
    store.write("calendars/work.ics", text.replace("\n", "\r\n").encode("utf-16"))
    assert brief(store, calendars=["calendars"])[0] == [
        "Tue 29 Dec 14:00: Standup (calendars/work.ics:9)",
        "Wed 30 Dec 09:00: Standup; 2 more times by Fri 1 Jan (calendars/work.ics:3)",
    ]


def test_tasks_private_events_and_secrets(store):
    start = "DTSTART;VALUE=DATE:20261228"
    events = calendar(
        f"{start}\nSUMMARY:Clinic\nCLASS:PRIVATE",
        f"{start}\nSUMMARY:Rotate\\n{TOKEN}\nLOCATION:https://meet.example.com/1?pwd=abc",
    )
    tasks = calendar("DUE;VALUE=DATE:20261229\nSUMMARY:Taxes").replace("VEVENT", "VTODO")
    store.write("work.ics", events + tasks)
    assert brief(store, calendars=["work.ics"])[0] == [
        "Mon 28 Dec: Private event (work.ics:3)",
        "Mon 28 Dec: Rotate [redacted], at https://meet.example.com/1 (work.ics:8)",
        "Tue 29 Dec: Due: Taxes (work.ics:16)",
    ]


@pytest.mark.parametrize(
    "bad", ["DTSTART:soon", "SUMMARY:Never", "DTSTART:20000101T000000Z\nRRULE:FREQ=SECONDLY"]
)
def test_a_bad_event_costs_only_itself(store, bad):
    store.write("work.ics", calendar(bad, "DTSTART;VALUE=DATE:20261228\nSUMMARY:Review"))
    (line,), (warning,) = brief(store, calendars=["work.ics"])
    assert "Review" in line
    assert warning.startswith("work.ics:3: ")


def test_bad_sources_are_named_and_the_rest_is_written(store):
    store.note("pots", "Fired the pots.", timestamp="2026-12-24T10:00:00Z")
    store.write("cut.ics", calendar("DTSTART:20261228T090000Z")[:-20])
    store.write("page.html", "<html>Sign in</html>")
    calendars, mailboxes = ["cut.ics", "page.html", "gone.ics"], ["page.html", "episodes", "gone"]
    _, warnings = brief(store, calendars=calendars, mailboxes=mailboxes)
    assert [warning.partition(":")[0] for warning in warnings] == calendars + mailboxes
    assert "Fired the pots" in store.read("briefing.md")
    assert not (store.path / "gone").exists()


def test_an_mbox_gives_a_line_for_each_thread(store):
    text = mbox(
        mail("Old", date="Tue, 1 Dec 2026 09:00:00 +0000"),
        mail("Glaze"),
        mail(
            "Re: Glaze", "Thu, 24 Dec 2026 10:00:00 -0000", "=?utf-8?q?Zo=C3=AB?= <z@example.com>"
        ),
        mail(f"Café key\n {TOKEN}"),
        mail("Undated", date="soon"),
    )
    path = store.write("inbox.mbox", text)
    found, (warning,) = brief(store, mailboxes=["inbox.mbox"])
    assert found == [
        "Thu 24 Dec 11:00, Zoë: “Re: Glaze”, the last of 2 (inbox.mbox:18)",
        "Thu 24 Dec 10:00, Ada: “Café key [redacted]” (inbox.mbox:25)",
    ]
    assert "Date" in warning
    assert path.read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("sender", "subject", "shown"),
    [
        ("ada@example.com (Ada)", "Café =?iso-8859-1?q?cr=E8me?=", "Ada: “Café crème”"),
        ("=?utf-8?q?A=0Ada?= <a@example.com>", "=?gb2312?b?1tDOxA==?=", "A da: “中文”"),
        ("<", "=?utf-8?q?Gl?=\n =?utf-8?q?aze?=", "unknown sender: “Glaze”"),
    ],
)
def test_mail_headers_as_programs_write_them(store, sender, subject, shown):
    store.write("inbox.mbox", mbox(mail(subject, sender=sender)))
    expected = [f"Thu 24 Dec 10:00, {shown} (inbox.mbox:4)"]
    assert brief(store, mailboxes=["inbox.mbox"]) == (expected, ())


def test_a_maildir_stays_as_it_is(store):
    store.write("mail/new/1", mail("Glaze"))
    store.write("mail/cur/2!2,ST", mail("Trashed"))
    store.write("mail/cur/3!2,S", "X-Memclaw-Briefing: yes\n" + mail("Morning briefing"))
    before = store.files()
    assert brief(store, mailboxes=["mail"]) == (
        ["Thu 24 Dec 10:00, Ada: “Glaze” (mail/new/1:3)"],
        (),
    )
    assert {name: data for name, data in store.files().items() if "mail/" in name} == before
