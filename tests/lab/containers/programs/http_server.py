"""The app in the lab's pods. It answers each HTTP request on port 80 with its pod's name.

Its environment says how it behaves:

    LISTEN_AFTER   the seconds for which it starts up
    GRACEFUL       on SIGTERM it stops listening, and asks its clients to hang up. Otherwise it exits at once
    CRASH_AFTER    the seconds after which it exits with an error
    MEBIBYTES      memory that it fills as it starts
    CORES          the cpu that it keeps busy, up to 1
"""

import contextlib
import os
import signal
import socket
import threading
import time

stopping = threading.Event()


def setting(name):
    return float(os.environ.get(name, 0))


def in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def answer(connection):
    name = socket.gethostname()
    with connection, contextlib.suppress(OSError):
        while request := connection.recv(4096):
            last = stopping.is_set() or b"Connection: close" in request
            headers = f"Content-Length: {len(name)}\r\nConnection: {'close' if last else 'keep-alive'}\r\n"
            connection.sendall(f"HTTP/1.1 200 OK\r\n{headers}\r\n{name}".encode())
            if last:
                return


def burn(cores):
    while True:
        began, used = time.monotonic(), time.thread_time()
        while time.thread_time() - used < cores / 10:
            pass
        time.sleep(max(began + 0.1 - time.monotonic(), 0))


def crash(after):
    time.sleep(after)
    os._exit(1)


def main():
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)

    def stop(*_):
        if not setting("GRACEFUL"):
            os._exit(0)
        stopping.set()
        listener.close()

    signal.signal(signal.SIGTERM, stop)
    _ballast = b"x" * int(setting("MEBIBYTES") * 2**20)
    for work, name in ((crash, "CRASH_AFTER"), (burn, "CORES")):
        if setting(name):
            in_background(work, setting(name))
    time.sleep(setting("LISTEN_AFTER"))
    with contextlib.suppress(OSError):
        listener.bind(("", 80))
        listener.listen(128)
        while True:
            in_background(answer, listener.accept()[0])
    time.sleep(2)


if __name__ == "__main__":
    main()
