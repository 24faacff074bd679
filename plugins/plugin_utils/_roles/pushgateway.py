"""Sending a run's metrics to a Pushgateway."""

from __future__ import annotations

from base64 import b64encode, urlsafe_b64encode
from http.client import HTTPException
from urllib.error import HTTPError

from ansible.module_utils.urls import open_url

from ...module_utils._engine.api.urls import Url
from .._report.metrics import exposition, identity
from .._report.results import Results

_TIMEOUT = 10


def push(results: Results, pushgateway: Url) -> str | None:
    """Returns a warning if the metrics did not arrive."""
    # In base64, since a host may be named after an ARN or a URL.
    group = (
        f"/{label}@base64/{urlsafe_b64encode(text.encode()).decode()}" for label, text in identity(results).items()
    )
    headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    if pushgateway.login:
        headers["Authorization"] = f"Basic {b64encode(pushgateway.login.encode()).decode()}"
    try:
        # Unlike PUT, POST keeps the metrics that this run could not tell. A redirect would turn it into a GET.
        open_url(  # type: ignore[no-untyped-call]
            f"{pushgateway.text}/metrics/job/evenkeel{''.join(group)}",
            data=exposition(results).encode(),
            headers=headers,
            method="POST",
            timeout=_TIMEOUT,
            follow_redirects="none",
            use_netrc=False,
            use_proxy=not pushgateway.is_loopback,
        ).close()
    except HTTPError as error:
        cause = f"it answered with HTTP {error.code}"
    except (OSError, HTTPException, ValueError) as error:
        cause = str(getattr(error, "reason", error))
    else:
        return None
    return f"The metrics of {results.name} did not reach the Pushgateway at {pushgateway.text}: {cause}."
