"""A proxy in front of the lab's API server that injects faults."""

import contextlib
import json
import math
import re
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus

import urllib3
from urllib3.exceptions import HTTPError

from .server import Server

WATCH = re.compile(r"[?&]watch=(1|true)", re.IGNORECASE)
CONNECTION_HEADERS = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding", "date", "server"}


@dataclass
class Call:
    """`path` includes the query. `status` stays None when the client got no reply."""

    method: str
    path: str
    body: bytes
    status: int | None = None
    forwarded: bool = False


@dataclass
class Rule:
    """Lets `skip` matches pass, then applies to the next `times` (None for all). Its verbs can be chained."""

    method: str
    path: str
    times: int | None
    skip: int
    matched: int = 0
    fired: int = 0
    status: tuple | None = None
    seconds: float = 0
    dropping: str | None = None
    events: float = math.inf
    callbacks: dict[str, Callable] = field(default_factory=dict)

    def answer(self, status, headers=None, body=None):
        """Reply without forwarding: with `body` (bytes, or JSON), or else a Status object."""
        reason = HTTPStatus(status).phrase.replace(" ", "")
        if body is None:
            body = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status}
            body |= {"reason": reason, "message": f"injected {reason}"}
        self.status = (status, body if isinstance(body, bytes) else json.dumps(body).encode(), headers)
        return self

    def delay(self, seconds):
        self.seconds = seconds
        return self

    def hang(self):
        """Neither forward nor reply."""
        return self.delay(3600).drop()

    def drop(self):
        self.dropping = "before"
        return self

    def lose_reply(self):
        self.dropping = "after"
        return self

    def cut(self, events=0):
        """Break a watch off after that many events."""
        self.events = events
        return self

    def before(self, callback):
        self.callbacks["before"] = callback
        return self

    def after(self, callback):
        """The API server has answered, and the client does not know yet."""
        self.callbacks["after"] = callback
        return self

    def claims(self, call):
        if not (re.fullmatch(self.method, call.method) and re.search(self.path, call.path)):
            return False
        self.matched += 1
        if self.matched <= self.skip or self.fired == self.times:
            return False
        self.fired += 1
        return True


class Proxy:
    def __init__(self, plane):
        credentials = plane.credentials
        self.rules, self.requests = [], []
        self._target = plane.api.server
        self._pool = urllib3.PoolManager(ca_certs=str(credentials.certificate), maxsize=48, retries=False)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._watches, self._frozen, self._failures = {}, set(), []
        self._server = Server(self._serve, credentials)
        self.server = self._server.url
        self.kubeconfig = credentials.kubeconfig(self.server, credentials.token)

    def on(self, method, path, times=1, skip=0):
        """Both are regular expressions; `path` is searched for in the path and query. The first rule to apply wins."""
        self.rules.append(rule := Rule(method, path, times, skip))
        return rule

    def cut_watches(self):
        """Break off those that are open now."""
        for response in list(self._watches):
            with contextlib.suppress(OSError, RuntimeError, ValueError):
                response.shutdown()

    def freeze_watches(self, path=""):
        """Those that are open now stay open, but pass on nothing more."""
        self._frozen.update(response for response, call in list(self._watches.items()) if re.search(path, call.path))

    def close(self):
        """Raises what a callback raised, which the test could not see in the proxy's thread."""
        self._closed.set()
        self.cut_watches()
        self._server.close()
        if self._failures:
            raise self._failures[0]

    def _serve(self, exchange):
        call = Call(exchange.command, exchange.path, exchange.rfile.read(int(exchange.headers["Content-Length"] or 0)))
        with self._lock:
            self.requests.append(call)
            rule = next((rule for rule in self.rules if rule.claims(call)), None) or Rule("", "", None, 0)
        self._call_back(rule, "before", call)
        if self._closed.wait(rule.seconds) or rule.dropping == "before":
            _hang_up(exchange)
        elif rule.status:
            call.status = rule.status[0]
            exchange.reply(*rule.status)
        else:
            try:
                self._forward(exchange, call, rule)
            except HTTPError:
                _hang_up(exchange)

    def _forward(self, exchange, call, rule):
        watching = bool(WATCH.search(call.path))
        response = self._pool.request(
            call.method,
            self._target + call.path,
            body=call.body or None,
            headers=_passed_on(exchange.headers),
            preload_content=not watching,
        )
        call.forwarded = True
        with contextlib.closing(response):
            self._call_back(rule, "after", call)
            if rule.dropping == "after":
                _hang_up(exchange)
                return
            call.status = response.status
            if watching and response.status == HTTPStatus.OK:
                self._stream(exchange, call, response, rule.events)
            else:
                exchange.reply(response.status, response.data, _passed_on(response.headers))

    def _stream(self, exchange, call, response, events):
        self._watches[response] = call
        exchange.send_response(response.status)
        for name, value in (_passed_on(response.headers) | {"Transfer-Encoding": "chunked"}).items():
            exchange.send_header(name, value)
        exchange.end_headers()
        try:
            lines = iter(response)
            while events > 0 and (line := next(lines, None)):
                if response in self._frozen:
                    continue
                exchange.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
                events -= 1
        finally:
            del self._watches[response]
        if events > 0:
            exchange.wfile.write(b"0\r\n\r\n")
        else:
            _hang_up(exchange)

    def _call_back(self, rule, moment, call):
        try:
            if moment in rule.callbacks:
                rule.callbacks[moment](call)
        except Exception as error:  # noqa: BLE001
            self._failures.append(error)


def _passed_on(headers):
    return {name: value for name, value in headers.items() if name.lower() not in CONNECTION_HEADERS}


def _hang_up(exchange):
    exchange.close_connection = True
    with contextlib.suppress(OSError):
        exchange.connection.shutdown(socket.SHUT_RDWR)
