"""A threaded HTTP server on loopback, for the lab's stand-ins."""

import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.server.serve(self)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve  # noqa: N815

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {}), "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Calls `serve(exchange)` for each request. Speaks TLS when it has credentials."""

    request_queue_size = 64

    def __init__(self, serve, credentials=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.serve = serve
        self.url = f"{'https' if credentials else 'http'}://127.0.0.1:{self.server_port}"
        if credentials:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(credentials.certificate, credentials.key)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, client_address):
        # Clients are free to hang up.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def close(self):
        self.shutdown()
        self.server_close()
