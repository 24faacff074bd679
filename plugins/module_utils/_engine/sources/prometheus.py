"""Instant queries to Prometheus, over a connection of their own that knows nothing of the cluster's credentials."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode

from ..api.clock import Clock
from ..api.connection import IN_THE_CLEAR, ConnectionOptions, overlay
from ..api.credentials import Credentials
from ..api.failures import json_mapping
from ..api.kubeconfig import KubeconfigContext
from ..api.retries import retries
from ..api.secrets import SECRET_HEADER
from ..api.transport import Transport
from ..api.urls import Url, proxy_for
from ..errors import ApiError, ClusterError, InputError
from .promql import narrow

# Some proxies let only GET through, and most refuse a long address.
_LONGEST_GET = 4000
_PAUSES, _PATIENCE = (0.5, 1, 2, 4), 60.0
_HEADER_NAME, _LABEL_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII), re.compile(r"[A-Za-z_]\w*", re.ASCII)
# These warnings are remarks on the query. Any other tells of a store that did not answer.
_REMARKS = ("PromQL info", "PromQL warning")


@dataclass(frozen=True, slots=True)
class QueryValue:
    """One series in the answer to a query, and when it had this value."""

    labels: dict[str, str]
    value: float
    time: float


@dataclass(frozen=True, repr=False)
class PrometheusOptions:
    """Where Prometheus is and how to log in to it, as a module's option `prometheus` says."""

    url: str = ""
    token: str | None = None
    token_file: str | None = None
    ca_cert: str | None = None
    validate_certs: bool = True
    headers: Mapping[str, Any] | None = None
    labels: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, option: Mapping[str, Any]) -> Self:
        return cls(**{field.name: option[field.name] for field in fields(cls) if option.get(field.name) is not None})


class Prometheus:
    """One Prometheus server, or anything else that has its query API."""

    timeout: float = 130.0  # Prometheus itself gives a query two minutes.
    clock = Clock()

    def __init__(self, options: PrometheusOptions) -> None:
        address = Url.parse(options.url, "The address of Prometheus")
        token, token_file = options.token, options.token_file
        self.url = address.text
        self._parameters = [pair for pair in parse_qsl(address.query, keep_blank_values=True) if pair[0] != "query"]
        self._headers = _texts("headers", options.headers, _HEADER_NAME)
        self._labels = _texts("labels", options.labels, _LABEL_NAME)
        for name, value in self._headers.items():
            if not (value.isascii() and value.isprintable()):
                raise InputError(f"prometheus.headers.{name} holds a line break or a character that is not ASCII.")
        if sum(map(bool, (token, token_file, "authorization" in map(str.lower, self._headers)))) > 1:
            raise InputError("Give Prometheus only one of a token, a token_file and an Authorization header.")
        self._withheld = False
        # What goes to this machine, as for kubectl port-forward, crosses no network.
        if address.scheme == "http" and not address.is_loopback:
            harmless = {name: value for name, value in self._headers.items() if not SECRET_HEADER.search(name)}
            self._withheld = bool(token or token_file) or harmless != self._headers
            token, token_file, self._headers = None, None, harmless
        connection = ConnectionOptions(api_key=token, ca_cert=options.ca_cert, validate_certs=options.validate_certs)
        context = KubeconfigContext(user={"tokenFile": token_file} if token_file else {})
        self._credentials = Credentials(overlay(connection, context, address), self.clock)
        self._transport = Transport(address, self._credentials, proxy_for(address))

    def query(self, promql: str) -> list[QueryValue]:
        """The samples of an instant vector, without those that are NaN or infinite."""
        promql = narrow(promql, self._labels)
        answer = self._ask(promql)
        self._check_whole(answer)
        try:
            kind = answer["data"]["resultType"]
            if kind != "vector":
                raise ClusterError(f"The Prometheus query {promql} gives a {kind}, but must give an instant vector.")
            samples = [
                QueryValue(dict(entry["metric"]), float(entry["value"][1]), float(entry["value"][0]))
                for entry in answer["data"]["result"] or ()
            ]
        except (LookupError, TypeError, ValueError, OverflowError):
            raise ClusterError(f"The Prometheus query {promql} does not give an instant vector of numbers.") from None
        return [sample for sample in samples if math.isfinite(sample.value)]

    def _ask(self, promql: str) -> dict[str, Any]:
        form = urlencode({"query": promql})
        headers = [*self._headers.items()]
        method, parameters, body = "GET", [*self._parameters, ("query", promql)], None
        if len(form) > _LONGEST_GET:
            method, parameters, body = "POST", self._parameters, form.encode()
            headers.append(("Content-Type", "application/x-www-form-urlencoded"))
        target = f"/api/v1/query?{urlencode(parameters)}".removesuffix("?")
        again = retries(_PAUSES, _PATIENCE, self.clock, also=[429])  # Any 429 of its own is throttling.
        with self._transport.exchange(method, target, headers, body, self.timeout, retries=again) as reply:
            status, answer = reply.status, json_mapping(reply.data) or {}
        if status == 200 and answer.get("status") == "success":
            return answer
        raise ApiError(f"Prometheus at {self.url} {self._refusal(status, answer, promql)}", status)

    def _check_whole(self, answer: dict[str, Any]) -> None:
        """Thanos and Prometheus' remote read tell of a partial answer in warnings, and VictoriaMetrics in isPartial."""
        warnings = answer.get("warnings") or []
        said = [str(warning) for warning in (warnings if isinstance(warnings, list) else [warnings])]
        causes = [warning for warning in said if not warning.startswith(_REMARKS)]
        if causes or answer.get("isPartial"):
            cause = self._masked(causes[0])[:300] if causes else "isPartial is true"
            raise ClusterError(
                f"Prometheus at {self.url} gave only a partial answer ({cause}). Run again when all its stores answer."
            )

    def _masked(self, said: str) -> str:
        proof = self._credentials.current().authorization
        return said.replace(proof.partition(" ")[2], "********") if proof else said

    def _refusal(self, status: int, answer: dict[str, Any], promql: str) -> str:
        # A login page in front of it answers with a redirect.
        if self._withheld and status in (302, 303, 401, 403):
            return f"refused the request (HTTP {status}). {IN_THE_CLEAR}"
        if 300 <= status < 400:
            return f"redirects elsewhere (HTTP {status}), which is not followed. Give the final address."
        if status in (401, 403):
            return (
                f"did not accept the credentials (HTTP {status}). The option prometheus takes a token or a token_file, "
                "and headers for a tenant, such as X-Scope-OrgID."
            )
        if not answer.get("error"):
            return f"gave no result (HTTP {status}). Give the address without /api/v1."
        return f"refused the query {promql}: {self._masked(str(answer['error']))}"


def _texts(option: str, given: Mapping[str, Any] | None, names: re.Pattern[str]) -> dict[str, str]:
    """The headers or the labels. An error never shows a value, which may be secret."""
    for name, value in (given or {}).items():
        if not names.fullmatch(name):
            raise InputError(f"prometheus.{option}: {re.split('[ :]', name)[0][:60]!r} is not a valid name.")
        # YAML has already changed a true or a 1.10, and an empty label would match the series that lack it.
        if type(value) is not int and not (isinstance(value, str) and value):
            raise InputError(f"prometheus.{option}.{name} must be text that is not empty. Put it in quotes.")
    return {name: str(value) for name, value in (given or {}).items()}
