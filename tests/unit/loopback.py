"""Scripted HTTP servers on loopback, and the certificates for them. Import the fixtures into a test module."""

import json
import os
import select
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from urllib.parse import parse_qsl, urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from plugins.module_utils._engine.api.clock import Clock


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    """An empty home, and no variable that leads to a real cluster or proxy."""
    for name in list(os.environ):
        if name.upper().startswith(("KUBE", "K8S_AUTH_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def serve():
    """Start a server that gives the answers in turn, and the last one from then on."""
    servers = []

    def start(*answers, tls=None):
        servers.append(Server(answers or [{}], tls))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


class SkippingClock(Clock):
    """Sleeping takes no time, but moves the clock on."""

    def __init__(self):
        self.slept = []

    def now(self):
        return super().now() + sum(self.slept)

    def monotonic(self):
        return sum(self.slept)

    def sleep(self, seconds):
        self.slept.append(seconds)


def status(code, message="", causes=(), **headers):
    body = {"kind": "Status", "code": code, "message": message, "details": {"causes": [{"reason": c} for c in causes]}}
    return lambda handler: handler.reply(code, body, **headers)


def hang_up(handler):
    handler.close_connection = True


def hang(handler):
    handler.server.stopping.wait(30)
    handler.close_connection = True


def tunnel(handler):
    """Act as a proxy, but lead every name to loopback."""
    with socket.create_connection(("127.0.0.1", int(handler.path.rpartition(":")[2]))) as upstream:
        handler.send_response(200)
        handler.end_headers()
        other = {upstream: handler.connection, handler.connection: upstream}
        while not handler.server.stopping.is_set():
            for end in select.select(list(other), [], [], 0.05)[0]:
                if not (data := end.recv(65536)):
                    return hang_up(handler)
                other[end].sendall(data)
    return hang_up(handler)


@dataclass
class Seen:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes
    client: str | None  # The name in the client's certificate.
    port: int


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        certificate = self.connection.getpeercert() if isinstance(self.connection, ssl.SSLSocket) else None
        client = certificate["subject"][0][0][1] if certificate else None
        query = dict(parse_qsl(urlsplit(self.path).query))
        path = self.path.partition("?")[0]
        self.seen = Seen(self.command, path, query, self.headers, body, client, self.client_address[1])
        answer = self.server.next_answer(self.seen)
        answer(self) if callable(answer) else self.reply(200, answer)

    do_GET = do_POST = do_PATCH = do_CONNECT = answer  # noqa: N815

    def reply(self, code, body, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin(code, **{"Content_Length": len(data), **headers})
        self.wfile.write(data)

    def begin(self, code=200, **headers):
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, answers, tls):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.requests = []
        self.stopping = threading.Event()
        self._answers = list(answers)
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def next_answer(self, seen):
        with self._lock:
            self.requests.append(seen)
            return self._answers[min(len(self.requests), len(self._answers)) - 1]

    def header(self, name):
        return [seen.headers[name] for seen in self.requests]

    def handle_error(self, *_):
        """Clients hang up and refuse certificates on purpose."""

    def stop(self):
        self.stopping.set()
        self.shutdown()
        with suppress(OSError):
            self.server_close()


class Authority:
    """Like an older cluster's CA, it puts no key identifiers into its certificates."""

    def __init__(self, folder, name="authority"):
        self._folder, self._name = folder, name
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.path = folder / f"{name}.crt"
        self.path.write_bytes(self._sign(name, self._key, x509.BasicConstraints(ca=True, path_length=None)))

    def issue(self, name):
        """The paths of a certificate and its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.IPAddress(ip_address(name)) if name[0].isdigit() else x509.DNSName(name)
        paths = self._folder / f"{self._name}-{name}.crt", self._folder / f"{self._name}-{name}.key"
        paths[0].write_bytes(self._sign(name, key, x509.SubjectAlternativeName([subject])))
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        paths[1].write_bytes(key.private_bytes(*form))
        return paths

    def server(self, name="127.0.0.1"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(name))
        context.load_verify_locations(self.path)
        context.verify_mode = ssl.CERT_OPTIONAL
        return context

    def _sign(self, name, key, extension):
        subject, issuer = (x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, n)]) for n in (name, self._name))
        now, day = datetime.now(UTC), timedelta(days=1)
        draft = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        draft = draft.not_valid_before(now - day).not_valid_after(now + day).add_extension(extension, critical=False)
        return draft.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
