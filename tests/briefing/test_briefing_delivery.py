"""Sending the briefing, to servers on the loopback interface."""

import email
import email.policy
import json
import logging
import socket

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support import NOW

TOKEN = "12345:sample-token"
OK = (200, {"ok": True}, {})


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def busy(seconds):
    answer = {"ok": False, "description": "Too Many", "parameters": {"retry_after": seconds}}
    return 429, answer, {}


class Inbox:
    def __init__(self):
        self.envelopes, self.port = [], free_port()

    def settings(self, **changes):
        where = {"host": "127.0.0.1", "port": self.port, "security": "none"}
        return where | {"sender": "Zoë <me@example.com>", "to": ["ada@example.com"]} | changes

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "250 OK"


@pytest.fixture
def inbox():
    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"open sesame", handled=False)

    inbox = Inbox()
    options = {"server_hostname": "localhost", "authenticator": check, "auth_require_tls": False}
    controller = Controller(inbox, hostname="127.0.0.1", port=inbox.port, **options)
    controller.start()
    yield inbox
    controller.stop()


def configure(store, **channels):
    store.write("config.yaml", json.dumps({"briefing": channels}))


def bot(server, **changes):
    return {"token": TOKEN, "chatId": -100123, "baseUrl": server.url} | changes


def send(store):
    return store.open(all_scopes=True).briefing(now=NOW, send=True)


def test_nothing_is_sent_unasked(store, inbox, server):
    configure(store, smtp=inbox.settings(), telegram=bot(server))
    store.run("briefing")
    assert inbox.envelopes == server.requests == []


def test_nowhere_to_send(store):
    assert "briefing.smtp" in store.run("briefing", "--send", status=1).stderr
    assert store.read("briefing.md")


def test_mail(store, inbox, monkeypatch):
    monkeypatch.setenv("MAIL_PASSWORD", "open sesame")
    configure(store, smtp=inbox.settings(user="me", password="$MAIL_PASSWORD"))
    store.note("cafe", "Café\nBcc: eve@example.com", timestamp="2026-12-24T10:00:00Z")
    briefing = send(store)
    (envelope,) = inbox.envelopes
    message = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (briefing.sent, envelope.rcpt_tos) == (("smtp",), ["ada@example.com"])
    assert message["Subject"] == "Morning briefing, Friday 25 December 2026"
    assert message["From"] == "Zoë <me@example.com>"
    assert message.get_content().replace("\r\n", "\n") == briefing.text


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"user": "me", "password": "wrong"}, "refused the login"),
        ({"user": "me", "password": "$UNSET_MAIL_PASSWORD"}, "not set"),
        ({"security": "starttls"}, "STARTTLS"),
        ({"to": ["ada@example.com\nBcc: eve@example.com"]}, "not one address"),
        ({"to": []}, "briefing.smtp.to"),
    ],
)
def test_a_failed_channel_does_not_stop_the_other(store, inbox, server, changes, cause):
    configure(store, smtp=inbox.settings(**changes), telegram=bot(server))
    server.script = [OK]
    briefing = send(store)
    assert cause in briefing.failures[0]
    assert "UNSET" not in briefing.failures[0]
    assert (briefing.sent, inbox.envelopes) == (("telegram",), [])


def test_telegram_splits_and_waits(store, server, monkeypatch, caplog):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    monkeypatch.setenv("BOT_TOKEN", TOKEN)
    caplog.set_level(logging.INFO)
    for number in range(15):
        store.note(f"party-{number}", f"Party {number} is on 28 December {'🎉' * 160}")
    configure(store, telegram=bot(server, token="$BOT_TOKEN"))
    server.script = [busy(7), OK, OK]
    briefing = send(store)
    parts = [body["text"] for _, body, _ in server.requests[1:]]
    assert len(briefing.text) < 4096
    assert "\n".join(parts) == briefing.text.strip()
    assert all(len(part.encode("utf-16-le")) <= 2 * 4096 for part in parts)
    assert server.requests[0][0] == f"/bot{TOKEN}/sendMessage"
    assert server.requests[0][1]["chat_id"] == "-100123"
    assert 7 in waits
    assert TOKEN not in caplog.text + str([vars(record) for record in caplog.records])


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([(404, {"ok": False, "description": f"No /bot{TOKEN}/sendMessage"}, {})], "404"),
        ([busy(3600)], "3600 seconds"),
        ([busy(0)] * 4, "429"),
        ([(200, "<html>", {})], "not a reply"),
    ],
)
def test_a_refusal_fails_with_the_file_written(store, server, script, cause):
    configure(store, telegram=bot(server))
    server.script = list(script)
    done = store.run("briefing", "--send", "--json", status=1)
    assert cause in done.stderr
    assert "stamina" not in done.stderr
    assert "sample-token" not in done.stdout + done.stderr
    assert json.loads(done.stdout)["text"] == store.read("briefing.md")
    assert len(server.requests) == len(script)


def test_a_server_that_has_stopped(store, server):
    configure(store, telegram=bot(server))
    server.stop()
    (failure,) = send(store).failures
    assert "did not answer" in failure
    assert TOKEN not in failure
