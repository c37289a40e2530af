"""Answers a browser with a page where the API would answer with JSON."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from memclaw.core.errors import MemclawError
from memclaw.web.api import status_of
from memclaw.web.guards import is_api
from memclaw.web.sign_in import TOKEN_COOKIE, sign_in_page
from memclaw.web.templating import render

_HEADINGS = {
    400: "That cannot be done",
    401: "A token is needed",
    403: "Not allowed",
    404: "Not found",
    409: "Changed meanwhile",
    503: "That did not work",
}


def add_error_pages(app: FastAPI) -> None:
    for kind in (MemclawError, HTTPException, RequestValidationError):
        _answer_in_html(app, kind)


def error_page(request: Request, status: int, message: str) -> Response:
    if status == 401 and request.app.state.site.has_login:
        return sign_in_page(request, message if TOKEN_COOKIE in request.cookies else None)
    heading = _HEADINGS.get(status) or HTTPStatus(status).phrase.capitalize()
    response = render(request, "error", status, heading=heading, message=message)
    if status == 429:
        response.headers["Retry-After"] = "1"
    return response


def _answer_in_html(app: FastAPI, kind: type[Exception]) -> None:
    answer_in_json = app.exception_handlers[kind]

    def answer(request: Request, error: Exception) -> Any:
        if is_api(request):
            return answer_in_json(request, error)
        if isinstance(error, MemclawError):
            return error_page(request, status_of(error), str(error))
        if isinstance(error, HTTPException):
            message = "There is no such page." if error.status_code == 404 else error.detail
            return error_page(request, error.status_code, message)
        assert isinstance(error, RequestValidationError)
        faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors()[:5])
        return error_page(request, 400, f"The address is faulty. {' '.join(faults)}")

    app.add_exception_handler(kind, answer)
