"""Requests to the lab's Services, and what became of each."""

import itertools
import time
from dataclasses import dataclass

from .client import Client

CONNECTIONS = ("new", "kept")


@dataclass(frozen=True)
class Request:
    """`connection` is "new" or "kept". It was sent `at` that time, and has the `pod` that answered, or an `error`."""

    service: str
    connection: str
    at: float
    pod: str | None
    error: str | None


class Traffic(Client):
    """For a `with` block, which begins once each Service answers. Only the requests from then on count."""

    def __init__(self, machine, addresses):
        super().__init__(machine, "http_client.py", [f"{service}={address}" for service, address in addresses.items()])
        self._services, self._began = list(addresses), 0

    def __enter__(self):
        self.wait_for_answers()
        self._began = time.time()
        return self

    def requests(self, service=None, connection=None):
        """In the order in which they were sent."""
        return [
            Request(**each)
            for each in self.records()
            if each["at"] >= self._began
            and service in (None, each["service"])
            and connection in (None, each["connection"])
        ]

    def failed(self, service=None, connection=None):
        return [request for request in self.requests(service, connection) if request.error]

    def most_failed_in_a_row(self, service):
        """Of the new connections. While some endpoint works, chance keeps this small however slow the machine is."""
        runs = itertools.groupby(self.requests(service, "new"), lambda request: bool(request.error))
        return max((len(list(run)) for failed, run in runs if failed), default=0)

    def answered_by(self, service):
        """The pods that have answered, in the order of their first answers."""
        return list(dict.fromkeys(request.pod for request in self.requests(service) if request.pod))

    def wait_for_answers(self, in_a_row=20):
        """Until that many further requests to each Service, on each kind of connection, have all been answered."""
        since = time.time()

        def answered():
            runs = dict.fromkeys(itertools.product(self._services, CONNECTIONS), 0)
            for each in self.records():
                key = (each["service"], each["connection"])
                runs[key] = 0 if each["error"] or each["at"] < since else runs[key] + 1
            return min(runs.values()) >= in_a_row

        self.wait_until(answered, f"answers from {', '.join(self._services)}")
