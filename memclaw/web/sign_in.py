"""A team's sign-in, which keeps the token in a cookie."""

import re

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse

from memclaw.web.guards import Form, own_address
from memclaw.web.templating import redirect, render

TOKEN_COOKIE = "memclaw_token"
# What a cookie can carry without quoting, and a browser will keep.
_TOKEN = re.compile(r"[\w.~+-]{1,4000}", re.ASCII)


def add_login(app: FastAPI) -> None:
    @app.post("/sign-in")
    def sign_in(request: Request, form: Form) -> Response:
        """The next page checks the token, and asks again if it is refused."""
        token, target = form["token"].strip(), own_address(form.get("next", "/"))
        if not _TOKEN.fullmatch(token):
            return sign_in_page(request, "That is not a token. Paste it whole and alone.", target)
        response = RedirectResponse(target, 303)
        # The checked Origin tells the browser's scheme, whatever a proxy speaks to us.
        is_https = request.headers["origin"].startswith("https:") or request.url.is_secure
        # Lax lets a link in a chat open a page. No page changes anything; forms need our Origin.
        response.set_cookie(TOKEN_COOKIE, token, httponly=True, samesite="lax", secure=is_https)
        return response

    @app.post("/sign-out")
    def sign_out(_: Form) -> Response:
        response = redirect("/")
        response.delete_cookie(TOKEN_COOKIE, httponly=True, samesite="lax")
        return response


def sign_in_page(request: Request, problem: str | None, target: str | None = None) -> Response:
    if target is None:
        here = f"{request.url.path}?{request.url.query}".removesuffix("?")
        target = here if request.method == "GET" else "/"
    return render(request, "sign_in", 401, problem=problem, next=target)
