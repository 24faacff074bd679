"""The Kubernetes API as plain JSON: the client's typed models cost four times the time and far more memory."""

from __future__ import annotations

import builtins
import json
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from ..documents.json_reader import JsonReader
from ..errors import ClusterError, InputError, NoAnswerError, suppress_status
from .background import in_background
from .clock import Clock
from .failures import GarbledError, action, failure, json_answer, json_mapping
from .retries import retries, retry_after
from .transport import Headers, Transport

T = TypeVar("T")
Json = dict[str, Any]
Query = Mapping[str, object]

_RELISTINGS = 2  # after a continue token has expired


@dataclass(frozen=True)
class Resource:
    """A kind of object, and where the API serves it."""

    kind: str
    group_version: str
    plural: str

    @property
    def group(self) -> str:
        """Empty for the core group."""
        return self.group_version.rpartition("/")[0]

    def path(self, namespace: str | None = None, name: str | None = None, subresource: str | None = None) -> str:
        if name in ("", ".", "..") or namespace in (".", ".."):
            raise InputError(f"{namespace or ''}/{name or ''} is not a valid name for a {self.kind}.")
        steps = [*(("namespaces", namespace) if namespace else ()), self.plural, name, subresource]
        root = "apis" if "/" in self.group_version else "api"
        return "/".join([f"/{root}/{self.group_version}", *(quote(step, safe="") for step in steps if step)])


@dataclass(eq=False)
class Api:
    """One cluster. Any thread may use it. Times are in seconds."""

    transport: Transport
    headers: Headers = ()
    withheld: str = ""  # Why some credentials are not sent, for the error if the server refuses us.
    compress: bool = False
    timeout: float = 40.0  # Of silence in one attempt. Admission webhooks alone may take 30.
    pauses: Sequence[float] = (0.25, 0.5, 1, 2, 2, 3, 3, 4, 4, 5, 5)  # Together they outlast a restart.
    patience: float = 90.0  # No attempt starts later than this after the first.
    watch_timeout: float = 60.0
    page_size: int = 500
    clock: Clock = field(default_factory=Clock)
    quickest: float = math.inf  # The least time that an answer has taken, which tells how far away the server is.

    @property
    def server(self) -> str:
        return self.transport.url.text

    def get(self, resource: Resource, name: str, namespace: str | None = None) -> Json | None:
        with suppress_status(404):
            return self.request("GET", resource.path(namespace, name))
        return None

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Query | None = None,
        content_type: str = "application/json",
        retry: bool = True,
    ) -> Json:
        """Send a request. A write that must not happen twice needs retry=False."""
        data = None if body is None else json.dumps(body).encode()
        headers = [("Content-Type", content_type)] if data else []
        content = self.send(method, path, query, headers, data, retry=retry)
        return json_answer(self.server, content if content or method == "GET" else b"{}")

    def send(
        self,
        method: str,
        path: str,
        query: Query | None = None,
        headers: Headers = (),
        data: bytes | None = None,
        *,
        retry: bool = False,
    ) -> bytes:
        """The answer as it came."""
        headers = [*self.headers, *headers, *([("Accept-Encoding", "gzip")] if self.compress else ())]
        again = retry and retries(self.pauses, self.patience, self.clock)
        asked_at = time.monotonic()
        with self.transport.exchange(method, _target(path, query), headers, data, self.timeout, retries=again) as reply:
            self.quickest = min(self.quickest, time.monotonic() - asked_at)
            # A 5xx answer may come from a load balancer, with a clock of its own.
            if reply.status < 500:
                self.clock.server_time.correct(reply.headers.get("Date", ""), asked_at)
            if reply.status < 300:
                return bytes(reply.data)
            error = failure(self.server, action(method, path), reply.status, json_mapping(reply.data), self.withheld)
            error.retry_after = retry_after(reply)
            raise error

    def list(
        self,
        resource: Resource,
        decode: Callable[[Json], T],
        *,
        namespace: str | None = None,
        query: Query | None = None,
    ) -> tuple[builtins.list[T], str]:
        """Every object, decoded, and the resourceVersion to watch from. It never returns a part.

        `decode` may also see objects that are then discarded, and some twice.
        """
        path, first = resource.path(namespace), {"limit": self.page_size, **(query or {})}
        for _ in range(_RELISTINGS):
            with suppress_status(410):
                return self._pages(path, first, decode)
        return self._pages(path, first, decode)

    def _pages(self, path: str, query: Json, decode: Callable[[Json], T]) -> tuple[builtins.list[T], str]:
        """Each object is decoded as soon as it is parsed, and the server prepares a page while we decode the last."""
        url = self.server + path
        ahead: dict[str | None, Future[bytes]] = {}  # by continue token

        def fetch(token: str | None) -> bytes:
            following = {"resourceVersion": None, "continue": token} if token else {}
            return self.send("GET", path, query | following, retry=True)

        def page(token: str | None) -> tuple[list[T], Json]:
            content = ahead.pop(token).result() if token in ahead else fetch(token)
            items: list[T] = []
            rest: list[object] = []
            try:
                for value, header in JsonReader(iter([content.decode()]), url).parts():
                    if header is None or not isinstance(value, dict):
                        rest.append(value)
                        continue
                    # The token of a built-in kind comes before the items.
                    if (
                        not items
                        and (following := header.get("metadata", {}).get("continue"))
                        and following not in ahead
                    ):
                        ahead[following] = in_background(partial(fetch, following))
                    items.append(decode(value))
            except Exception:
                json_answer(
                    url, content
                )  # Only the whole page tells a garbled answer from an object that we cannot read.
                raise
            match rest:
                case [{"items": [] | None, "metadata": dict(metadata)}]:
                    return items, metadata
            json_answer(url, content)
            raise ClusterError(f"{url} answered with something other than a list.")

        def whole_page(token: str | None) -> tuple[list[T], Json]:
            """urllib3 asks again for an answer that breaks off, but cannot tell that one is garbled."""
            for pause in self.pauses:
                try:
                    return page(token)
                except GarbledError:
                    self.clock.sleep(pause)
            return page(token)

        everything: list[T] = []
        token = None
        while True:
            items, metadata = whole_page(token)
            everything += items
            previous, token = token, metadata.get("continue")
            if not token:
                return everything, metadata.get("resourceVersion") or ""
            if token == previous:
                raise ClusterError(f"{url} answers with the same page again and again.")

    def watch(
        self, resource: Resource, version: str, opened: Callable[[], None] = lambda: None
    ) -> Iterator[tuple[str, Json]]:
        """The events of one connection, bookmarks included. A broken or hung one ends in NoAnswerError."""
        path = resource.path()
        attempted = action("GET", path, watch=True)
        query = {
            "watch": True,
            "resourceVersion": version,
            "allowWatchBookmarks": True,
            "timeoutSeconds": math.ceil(self.watch_timeout),
        }
        timeout = self.watch_timeout + self.timeout / 4
        how = {"retries": False, "preload_content": False}
        with self.transport.exchange("GET", _target(path, query), self.headers, None, timeout, **how) as reply:
            if reply.status >= 300:
                raise failure(self.server, attempted, reply.status, json_mapping(reply.data), self.withheld)
            opened()
            for line in filter(bytes.strip, reply):
                event = json_answer(self.server, line)
                kind, subject = event.get("type"), event.get("object")
                if not isinstance(kind, str) or not isinstance(subject, dict):
                    raise NoAnswerError(f"{self.server} sent something other than a watch event.")
                if kind == "ERROR":
                    raise failure(self.server, attempted, subject.get("code") or 500, subject)
                yield kind, subject


def _target(path: str, query: Query | None) -> str:
    given = {key: json.dumps(value) if isinstance(value, bool) else value for key, value in (query or {}).items()}
    text = urlencode({key: value for key, value in given.items() if value is not None})
    return f"{path}?{text}" if text else path
