"""The API server's failures, in words that an operator can act on."""

from __future__ import annotations

import json
import ssl
from typing import Any

from ..errors import ApiError, ClusterError, NoAnswerError

_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}


def json_mapping(content: bytes) -> dict[str, Any] | None:
    """The JSON object in a body, if it is one."""
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


class GarbledError(NoAnswerError):
    """An answer arrived, but is not whole JSON."""


def json_answer(server: str, content: bytes) -> dict[str, Any]:
    if (answer := json_mapping(content)) is None:
        raise GarbledError(f"The answer from {server} is cut short, or is not the JSON of an API server.")
    return answer


def action(method: str, path: str, watch: bool = False) -> str:
    """A request in the terms of RBAC, such as 'create pods/eviction web-1 in the namespace shop'."""
    steps = path.strip("/").split("/")
    prefix = {"api": 2, "apis": 3}.get(steps[0], len(steps))
    group, steps = f".{steps[1]}" if prefix == 3 and steps[1:] else "", steps[prefix:]
    if not steps:
        return f"{method.lower()} {path}"
    place = ""
    if steps[0] == "namespaces" and len(steps) > 2:
        place, steps = f" in the namespace {steps[1]}", steps[2:]
    verb = _VERBS.get(method) or ("watch" if watch else "get" if steps[1:] else "list")
    return " ".join([verb, "/".join([steps[0] + group, *steps[2:]]), *steps[1:2]]) + place


def failure(server: str, attempted: str, code: int, status: dict[str, Any] | None, withheld: str = "") -> ApiError:
    """Explain a Status. Any other body comes from something in between, may echo our headers, and is not shown."""
    status = status if status and status.get("kind") == "Status" else {}
    details = status.get("details")
    causes = details.get("causes") if isinstance(details, dict) else None
    reasons = [cause.get("reason") for cause in causes if isinstance(cause, dict)] if isinstance(causes, list) else []
    if code == 401:
        summary = f"{server} refused the request" if withheld else f"{server} did not accept the credentials"
    elif code == 403:
        summary = f"Not allowed to {attempted} on {server}"
    else:
        summary = f"Could not {attempted} on {server}"
    said = f": {status['message']}" if status.get("message") else "."
    if withheld and code in (401, 403):
        said = f"{said.rstrip('.')}. {withheld}"
    return ApiError(f"{summary} (HTTP {code}){said}", code, tuple(str(reason) for reason in reasons if reason))


def no_connection(cause: BaseException, where: str) -> ClusterError:
    """Only what waiting may mend is a NoAnswerError."""
    while inner := cause.__cause__ or next((value for value in cause.args if isinstance(value, BaseException)), None):
        cause = inner
    if isinstance(cause, ssl.SSLCertVerificationError):
        problem = cause.verify_message.rstrip(".")
        return ClusterError(f"The certificate of {where} is not trusted: {problem}. Check ca_cert and the host name.")
    if isinstance(cause, ssl.SSLError) and any(word in str(cause.reason) for word in ("CERT", "_CA", "VERSION")):
        return ClusterError(f"TLS with {where} failed: {cause.reason}.")
    if str(cause).startswith("Tunnel connection failed: 4"):
        return ClusterError(f"Cannot reach {where}: {cause}.")
    return NoAnswerError(f"No answer from {where}: {getattr(cause, 'strerror', None) or cause}.")
