"""Every setting and its default. config.yaml spells these names in camelCase."""

from __future__ import annotations

from collections.abc import Mapping

from memclaw.core.errors import InvalidValueError, did_you_mean
from memclaw.core.records import NamedTuple

DEFAULT_LEGACY_ENCODING = "windows-1252"


class Weights(NamedTuple):
    """What each signal is worth. Most are off at 0, but a factor changes nothing at 1."""

    tags: float = 2.6
    summary: float = 2.1
    file_name: float = 0.8
    generated: float = 0.02
    heading: float = 1.1
    file: float = 0.35
    window: float = 0.4
    paragraph: float = 0.35
    proximity: float = 0.35
    speaker: float = 0.15
    assistant: float = 0.3
    outcome: float = 1.0
    branch: float = 0.3
    history: float = 0.5
    common: float = 0.6
    alias: float = 0.6
    typo: float = 0.8
    compound: float = 0.9
    related: float = 0.5
    date: float = 2.0
    relative_date: float = 2.0
    recency: float = 0.02
    frequency: float = 0.05
    confidence: float = 0.1
    duplicate: float = 0.5
    superseded: float = 0.5
    vector: float = 2.0

    def overridden(self, changes: Mapping[str, float]) -> Weights:
        names = {camel_case(name): name for name in self._fields}
        values = self._asdict()
        for given, value in changes.items():
            if (key := camel_case(given)) not in names:
                raise InvalidValueError(
                    f"There is no weight {given!r}. {did_you_mean(key, names)}"
                    f"The weights are {', '.join(names)}."
                )
            low, high = LIMITS.get(f"weights.{key}", LIMITS["weights"])
            if not low <= value <= high:
                raise InvalidValueError(f"Weight {key} is {value}; use {low} to {high}.")
            values[names[key]] = float(value)
        return Weights(**values)


class TypeProfile(NamedTuple):
    weight: float
    half_life_days: float


class Types(NamedTuple):
    feedback: TypeProfile = TypeProfile(1.2, 365.0)
    user: TypeProfile = TypeProfile(1.1, 3650.0)
    reference: TypeProfile = TypeProfile(1.05, 3650.0)
    project: TypeProfile = TypeProfile(1.05, 60.0)
    episode: TypeProfile = TypeProfile(1.0, 30.0)


class RetrievalSettings(NamedTuple):
    primary: str = "keyword"
    min_primary_results: int = 1
    fallback: str = "none"
    max_results: int = 5
    blend_strategy: str = "weighted"
    min_coverage: float = 0.5
    candidates: int = 20


class Llm(NamedTuple):
    provider: str = "none"
    base_url: str = ""
    model: str = ""
    embedding_model: str = ""
    api_key: str = ""
    max_calls: int = 50
    context_tokens: int = 8192
    timeout: float = 120.0
    program_folder: str = ""


class Embedding(NamedTuple):
    """What is empty follows `llm`, and a cosine of 0 stands for the model's usual one."""

    provider: str = ""
    model: str = ""
    base_url: str = ""
    api_key: str = ""
    batch_size: int = 64
    timeout: float = 60.0
    min_cosine: float = 0.0
    found_cosine: float = 0.0


class InjectionSettings(NamedTuple):
    threshold: float = 0.5
    max_tokens: int = 600
    snapshot_tokens: int = 2000
    deadline: float = 1.0
    memory_chars: int = 2200
    user_chars: int = 1375
    owner_sessions: tuple[str, ...] = ()


class Capture(NamedTuple):
    enabled: bool = True
    excluded_projects: tuple[str, ...] = ()


class Consolidation(NamedTuple):
    interval: float = 60.0
    skill_threshold: int = 7
    fact_validation: bool = True
    pending_review: bool = True
    quiet_minutes: float = 30.0
    stale_days: float = 90.0
    unused_days: float = 365.0


class Smtp(NamedTuple):
    host: str = ""
    port: int = 587
    security: str = "starttls"
    user: str = ""
    password: str = ""
    sender: str = ""
    to: tuple[str, ...] = ()


class Telegram(NamedTuple):
    token: str = ""
    chat_id: str = ""
    base_url: str = "https://api.telegram.org"


class BriefingSettings(NamedTuple):
    calendars: tuple[str, ...] = ()
    mailboxes: tuple[str, ...] = ()
    days_ahead: int = 7
    smtp: Smtp = Smtp()
    telegram: Telegram = Telegram()


class TeamSettings(NamedTuple):
    timeout: float = 2.0


class Semantic(NamedTuple):
    files: tuple[str, ...] = ()


class SourceFolder(NamedTuple):
    path: str = ""
    scope: str = "global"


class Settings(NamedTuple):
    path: str = ""
    timezone: str = ""
    languages: tuple[str, ...] = ()
    disable_default_memory: bool = False
    legacy_encoding: str = DEFAULT_LEGACY_ENCODING
    alias_packs: tuple[str, ...] = ("english", "software")
    sources: tuple[SourceFolder, ...] = ()
    retrieval: RetrievalSettings = RetrievalSettings()
    weights: Weights = Weights()
    types: Types = Types()
    injection: InjectionSettings = InjectionSettings()
    capture: Capture = Capture()
    llm: Llm = Llm()
    embedding: Embedding = Embedding()
    consolidation: Consolidation = Consolidation()
    semantic: Semantic = Semantic()
    briefing: BriefingSettings = BriefingSettings()
    team: TeamSettings = TeamSettings()


MAX_RESULTS = 1000
# The providers that are a program on this machine.
AGENTS = ("claude-code", "codex")

LANGUAGE_CODES = (
    "ar", "de", "el", "en", "es", "fr", "he", "hi", "it", "ja", "ko", "nl", "pt", "ro", "ru", "th",
    "tr", "vi", "zh",
)  # fmt: skip

CHOICES: Mapping[str, tuple[str, ...]] = {
    "aliasPacks": ("english", "software"),
    "languages": LANGUAGE_CODES,
    "retrieval.primary": ("keyword",),
    "retrieval.fallback": ("none", "vector"),
    "retrieval.blendStrategy": ("primary_first", "weighted"),
    "embedding.provider": ("", "local", "ollama", "openai-compatible", "openai"),
    "briefing.smtp.security": ("starttls", "tls", "none"),
    "llm.provider": ("none", "ollama", "openai-compatible", "openai", "anthropic", *AGENTS),
}

# Those that keep ASCII as it is. Python's other names for them are accepted too.
LEGACY_ENCODINGS = (
    *(f"windows-{number}" for number in range(1250, 1259)),
    *(f"iso-8859-{number}" for number in (*range(1, 11), *range(13, 17))),
    "shift_jis", "cp932", "euc-jp", "gb2312", "gbk", "gb18030", "big5", "euc-kr", "cp949",
    "koi8-r", "koi8-u", "cp874", "tis-620", "mac-roman", "cp437", "cp850", "cp866",
)  # fmt: skip

# By key or by section. Any other number lies between 0 and a billion.
LIMITS: Mapping[str, tuple[float, float]] = {
    "retrieval.maxResults": (1, MAX_RESULTS),
    "retrieval.minCoverage": (0, 1),
    "retrieval.candidates": (1, 10_000_000),
    "embedding.batchSize": (1, 2048),
    "embedding.timeout": (0.01, 3600),
    "embedding.minCosine": (0, 1),
    "embedding.foundCosine": (0, 1),
    "injection.threshold": (0, 1),
    "injection.deadline": (0.1, 60),
    "briefing.daysAhead": (0, 366),
    "briefing.smtp.port": (1, 65535),
    "llm.contextTokens": (4096, 2_000_000),
    "llm.timeout": (0.01, 3600),
    "team.timeout": (0.01, 600),
    "weights": (0, 100),
    "weights.confidence": (0, 1),
    "weights.duplicate": (0, 1),
    "weights.superseded": (0, 1),
    "types": (0.01, 1_000_000),
    "consolidation.interval": (0.01, 525_600),
    "consolidation.skillThreshold": (2, 1_000_000),
}


def camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)
