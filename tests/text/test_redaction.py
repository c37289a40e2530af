import pytest

from memclaw.capture.turns import spoken_text
from memclaw.hosts.registry import all_wrappers
from memclaw.text.secrets import REDACTED, redact

RANDOM = "q8Zr2LmX0vB7nK4sT1yH6cW9dF3gJ5pA"
COMMIT = "3f2a9c1e8b7d6054f3e2a1b0c9d8e7f6a5b4c3d2"
KEY_HEADER = "-----BEGIN RSA PRIVATE" + " KEY-----"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        *(
            ("see {} here", prefix + RANDOM)
            for prefix in ("tvly-dev-", "ntn_", "sb_secret_", "hvs.", "dckr_pat_", "tskey-auth-")
        ),
        ("{}", "dapi" + COMMIT[:32]),
        ("-{}", "sk-proj-" + RANDOM),
        ("用{}", "sk-proj-" + RANDOM),
        ('"line\\n{}"', "ghp_" + RANDOM),
        ('"line\\n{}"', f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("https://{}", "discord.com/api/webhooks/1234567890/" + RANDOM),
        ("https://api.telegram.org/{}/getMe", "bot123456789:AA" + RANDOM),
        ("https://files.example.com/a?sv=2022&sig={}&x=1", RANDOM + "%3D"),
        ("https://{}@example.com/x.git", COMMIT),
        ("postgres://app:{}@db/x", "ab/cd+Ef9"),
        ("curl -s -u admin:{} example.com", "S3cr3tPw9"),
        ("mysql -u root -p{} shop", "S3cr3tPw9"),
        ("login --password {}", "hunter22"),
        ("<password>{}</password>", "S3cr3tPw9"),
        ("Cookie: sessionid={}", RANDOM),
        ("aws_secret_access_key = {}", f"/{RANDOM}a1B2c3D"),
        ("DB_PASS={}", "hunter22"),
        ("POSTGRES_PASSWORD={}", "correcthorsebattery"),
        ("PASSWORD='{}'", "$uperS3cret!"),
        ("OPENAI_API_KEY_PERSONAL={}", RANDOM),
        ("api key:\n{}", RANDOM),
        ("the api key is {}", COMMIT),
        ("client-key-data: {}", RANDOM),
        ("my password is {}.", "swordfish"),
        ("the passphrase is {}", "correct-horse-battery-staple"),
        ("The wifi password for the office is {}.", "Sunny-Day-42"),
        ("I changed the password to {}", "Tr0ub4dor"),
        ("use {} as the password", "hunter22"),
        ("user: kim, pass: {}", "hunter22"),
        ("| password | {} |", "S3cr3tPw9"),
        ("my PIN is {}", "4821"),
        ("Das Passwort ist {}", "Geheim123!"),
        ("密码是{}", "abc12345"),
        ("API密钥：{}", RANDOM),
        ("sshpass -p {} ssh host", "S3cr3tPw9"),
        ("docker login -u kim -p {} registry", "S3cr3tPw9"),
        ("CREATE USER kim IDENTIFIED BY '{}'", "S3cr3tPw9"),
        ("{}", f"{KEY_HEADER}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,AB\n\n{RANDOM}"),
    ],
)
def test_only_the_secret_goes(template, secret):
    once = redact(template.format(secret))
    assert once == redact(once) == template.format(REDACTED)


@pytest.mark.parametrize(
    "text",
    [
        f"I pinned auth to {COMMIT}",
        f"The cache key is {COMMIT}",
        "The password is argon2id-hashed, so the password (hashed) is stored",
        "password **must** be long, and the password doesn’t match",
        "password = self.password1; password: process.env.DB_PASSWORD2",
        "The password is wrong. The password is stored in Vault. The password is temporary.",
        "password: string\nsecond pass: utf16le",
        '<input type="password" class="form-control" id="exampleInputPassword1">',
        "Paste your <private key> there. We chose Postgres.",
        "pwd: C:\\Users\\kim\\src",
        "Basic authentication/authorization2 flow",
        "Use sk-learn-compatible-estimators-v2 here",
        "hotkey: Ctrl+Shift+F5+Alt+F4, key=reports/2026/q1/v2/a1.csv",
        "NO_REPLY_ADDRESS must be set in staging",
        "http://localhost:3000?email=a@example.com",
        "Use `<private>` tags to hide things. We chose Postgres.",
        'We chose Postgres. Why does it print "## My request for Codex:" there?',
    ],
)
def test_ordinary_text_is_kept_whole(text):
    assert spoken_text(text, all_wrappers()) == text


def test_a_task_notification_is_nobodys_words():
    text = "<task-notification>done</task-notification>\nFull transcript available at: /tmp/a"
    assert spoken_text(text, all_wrappers()) == ""


def test_a_closed_private_span_is_hidden_even_in_backticks():
    assert redact("a `<private>`walrus</private> b") == "a ` b"


def test_a_key_header_alone_takes_no_prose_with_it():
    assert redact(f"{KEY_HEADER} is what we look for") == f"{REDACTED} is what we look for"


@pytest.mark.parametrize("unit", ["eyJ_", "eyJ", "eyJ-a", "the password is "])
def test_a_megabyte_of_near_misses_is_read_to_its_end(unit):
    text = unit * (1_000_000 // len(unit))
    assert redact(text) == text
