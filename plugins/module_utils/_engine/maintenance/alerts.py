"""The alerts that hold up a pass while they fire."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..errors import ClusterError, InputError
from ..sources.prometheus import Prometheus, PrometheusOptions
from ..sources.promql import find_selectors

# kube-prometheus has these two fire when nothing is wrong.
DEFAULT_QUERY = 'ALERTS{alertstate="firing",alertname!~"Watchdog|InfoInhibitor"}'


class Alerts:
    """Those that a query chooses. Without a Prometheus there are none."""

    def __init__(self, prometheus: Mapping[str, Any] | None, query: str | None) -> None:
        self._server = Prometheus(PrometheusOptions.of(prometheus)) if prometheus else None
        self._query = query or DEFAULT_QUERY
        if query and not self._server:
            raise InputError("maintenance_alerts needs maintenance_prometheus, which says where to ask.")
        # The name of an alert is a valid query too, and would never find anything.
        if not any(selector.name == "ALERTS" for selector in find_selectors(self._query)):
            raise InputError(f"maintenance_alerts must be a query of the series ALERTS, such as {DEFAULT_QUERY}")

    def causes(self) -> list[str]:
        """A Prometheus that does not answer may have any alert firing."""
        try:
            found = self._server.query(self._query) if self._server else []
        except ClusterError as error:
            return [f"we cannot tell whether alerts are firing ({str(error).rstrip('.')})"]
        states = {
            (each.labels.get("alertname", self._query), each.labels.get("alertstate", "firing")) for each in found
        }
        return [f"the alert {name} is {state}" for name, state in sorted(states)]
