"""Every failure as a status and `{"error": message}`."""

import logging

import msgspec
from litestar import Response
from litestar.exceptions import HTTPException

from ...events.errors import BadInput, NotFound, SchedlogError
from ..errors import Forbidden, ListAgain, Unauthorized
from ..jetstream.connection import TRANSIENT_ERRORS
from ..runtime.storage import as_full

_STATUS = {BadInput: 400, Unauthorized: 401, Forbidden: 403, NotFound: 404, ListAgain: 410}
CHALLENGE = {"WWW-Authenticate": "Bearer"}
WRONG_TOKEN = "the token is missing or wrong: send `Authorization: Bearer TOKEN`"

logger = logging.getLogger("schedlog")


class Problem(msgspec.Struct):
    error: str


def problem(message: str) -> bytes:
    return msgspec.json.encode(Problem(message.encode(errors="backslashreplace").decode()))


def explain(error: Exception) -> tuple[int, str]:
    error = as_full(error) or error
    if isinstance(error, SchedlogError):
        return next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 503), str(error)
    if isinstance(error, HTTPException) and error.status_code < 500:
        causes = [f"{c['key']}: {c['message']}" for c in error.extra] if isinstance(error.extra, list) else []
        return error.status_code, "; ".join(causes) or error.detail
    if isinstance(error, TRANSIENT_ERRORS):
        return 503, f"NATS does not answer: {str(error) or 'timeout'}"
    logger.error("a request failed", exc_info=error)
    return 500, "the request failed: see the server's log"


def error_response(_: object, error: Exception) -> Response[bytes]:
    status, message = explain(error)
    headers = CHALLENGE if status == 401 else None
    return Response(problem(message), status_code=status, media_type="application/json", headers=headers)
