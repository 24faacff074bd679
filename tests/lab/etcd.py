"""The lab's store. Going past the API server empties a cluster at once, and keeps a pod's age and status."""

import json
from base64 import b64decode, b64encode

import urllib3
from urllib3.exceptions import HTTPError

from .binaries import program
from .ports import reserve_port
from .process import Process


class Etcd:
    """Changes one key at a time: a watch that resumes within a shared revision would miss the rest of it."""

    def __init__(self, folder, start=Process):
        self.url, peer = (f"http://127.0.0.1:{reserve_port()}" for _ in range(2))
        self._pool = urllib3.PoolManager(retries=False, timeout=60)
        command = [
            program("etcd"),
            f"--data-dir={folder / 'etcd'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            # The API server cannot ask this etcd for progress, and a watch "from now" times out without it.
            "--experimental-watch-progress-notify-interval=1s",
            "--quota-backend-bytes=8000000000",
        ]
        self.process = start(command, folder / "etcd.log")
        self.process.wait_until(self._healthy, "etcd")

    def keys(self):
        return {_decode(entry["key"]) for entry in self._range("/registry/", keys_only=True)}

    def revision(self):
        """It grows with each change."""
        return self._call("range", key=_encode(b"/"))["header"]["revision"]

    def read(self, prefix):
        return {_decode(entry["key"]): b64decode(entry["value"]) for entry in self._range(prefix)}

    def write(self, values):
        for key, value in values.items():
            self._call("put", key=_encode(key.encode()), value=_encode(value))

    def delete(self, keys):
        for key in keys:
            self._call("deleterange", key=_encode(key.encode()))

    def _range(self, prefix, **options):
        start = prefix.encode()
        return self._call("range", key=_encode(start), range_end=_encode(start + b"\xff"), **options).get("kvs", ())

    def _call(self, verb, **body):
        response = self._pool.request("POST", f"{self.url}/v3/kv/{verb}", body=json.dumps(body))
        if response.status != 200:
            raise RuntimeError(f"etcd refused a {verb}: {response.data.decode()}")
        return response.json()

    def _healthy(self):
        try:
            return self._pool.request("GET", f"{self.url}/health").status == 200
        except HTTPError:
            return False


def _encode(data):
    return b64encode(data).decode()


def _decode(text):
    return b64decode(text).decode()
