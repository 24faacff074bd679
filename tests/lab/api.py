"""A small client for raw API paths, independent of the one under test."""

import json

import urllib3
from urllib3.exceptions import HTTPError

from .waiting import wait_until


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, server, token, ca_file):
        self.server = server
        self._token = token
        self._pool = urllib3.PoolManager(ca_certs=str(ca_file), maxsize=8, retries=False)
        self._resources = {}

    def request(self, method, path, body=None, content_type="application/json", stream=False):
        response = self._pool.request(
            method,
            self.server + path,
            body=None if body is None else _encode(body),
            headers={"Authorization": f"Bearer {self._token}", "Content-Type": content_type},
            timeout=urllib3.Timeout(connect=10, read=None if stream else 120),
            preload_content=not stream,
        )
        if response.status >= 400:
            raise ApiError(response.status, f"{method} {path}: {response.status} {response.data.decode()}")
        return response

    def answers(self, path):
        try:
            self.request("GET", path)
        except (ApiError, HTTPError):
            return False
        return True

    def get(self, path):
        return self.request("GET", path).json()

    def list(self, path):
        return self.get(path)["items"]

    def create(self, path, body):
        return self.request("POST", path, body).json()

    def patch(self, path, body, strategic=False):
        """A merge patch, or a JSON patch when `body` is a list."""
        kind = "json" if isinstance(body, list) else "strategic-merge" if strategic else "merge"
        return self.request("PATCH", path, body, f"application/{kind}-patch+json").json()

    def delete(self, path, options=None):
        return self.request("DELETE", path, options).json()

    def evict(self, name, namespace="default"):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        return self.create(f"/api/v1/namespaces/{namespace}/pods/{name}/eviction", eviction)

    def add(self, raw):
        """Create an object of any kind where it belongs."""
        return self.create(self.path_for(raw), raw)

    def path_for(self, raw):
        """The collection that holds the object."""
        version = raw["apiVersion"]
        root = "/api/v1" if version == "v1" else f"/apis/{version}"
        # A custom resource is served a moment after its definition is stored.
        resource = wait_until(lambda: self._resource(root, raw["kind"]), f"{root} to serve {raw['kind']}", 10)
        if resource["namespaced"]:
            root += f"/namespaces/{raw['metadata'].get('namespace', 'default')}"
        return f"{root}/{resource['name']}"

    def forget_kinds(self):
        self._resources = {key: found for key, found in self._resources.items() if "." not in key[0]}

    def _resource(self, root, kind):
        if (root, kind) not in self._resources and self.answers(root):
            served = self.get(root)["resources"]
            self._resources |= {(root, each["kind"]): each for each in served if "/" not in each["name"]}
        return self._resources.get((root, kind))


def _encode(body):
    """JSON as Go writes it, for the fields that the API server stores byte for byte."""
    text = json.dumps(body, separators=(",", ":"), ensure_ascii=False)
    return text.replace("<", r"\u003c").replace(">", r"\u003e").replace("&", r"\u0026").encode()
