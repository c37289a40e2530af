"""The app behind `memclaw serve`, and the pages that only a local store has."""

from fastapi import FastAPI

from memclaw.web.api import create_api
from memclaw.web.fact_pages import add_facts
from memclaw.web.fixes import add_fixes
from memclaw.web.forget_pages import add_forgetting
from memclaw.web.gate import Gate
from memclaw.web.guards import SecurityHeaders
from memclaw.web.injection_pages import add_injections
from memclaw.web.local_backend import LocalBackend
from memclaw.web.pages import add_pages
from memclaw.web.review_pages import add_review
from memclaw.web.rule_pages import add_rules
from memclaw.web.run_pages import add_runs


def create_local_app(backend: LocalBackend, token: str, port: int) -> FastAPI:
    app = create_api(lambda _: backend)
    add_pages(app, lambda _: backend, weights=backend.library.settings.weights, local=backend)
    add_runs(app, backend)
    add_injections(app, backend)
    add_fixes(app, backend)
    add_facts(app, backend)
    add_review(app, backend)
    add_rules(app, backend)
    add_forgetting(app, backend)
    app.middleware("http")(Gate(token, port).admit)
    # Once more, outside the gate, for its refusals.
    app.add_middleware(SecurityHeaders)
    return app
