"""The table that ends a play over several clusters."""

from __future__ import annotations

from dataclasses import replace

from .._report.results import Row
from .._report.runs import RunFigures, clusters_table, read_figures
from .._report.terminal import table_lines


def cluster_lines(role: str, variables: Row) -> list[str]:
    """Empty for every host but the one that ended last. `run_once` would not do under `serial` or `free`."""
    hosts, hostvars = variables["ansible_play_hosts_all"], variables["hostvars"]
    summaries = {host: hostvars[host].get(f"__{role}_summary", {}) for host in hosts}
    ended = {host: summary for host, summary in summaries.items() if "figures" in summary}
    alive, batch = set(variables["ansible_play_hosts"]), variables["ansible_play_batch"]
    later = hosts[max(map(hosts.index, batch), default=len(hosts)) + 1 :]
    at_work = (host for host in alive if host not in ended and f"__{role}_settings" in hostvars[host])
    # Such a host has failed after its summary, and takes no further step.
    unwritten = {host for host in ended if hostvars[host].get("__rebalance_written", {}).get("failed")}
    last = max((host for host in ended if host not in unwritten), key=lambda host: ended[host]["ended"], default=None)
    if last != variables["inventory_hostname"] or alive.intersection(later) or any(at_work):
        return []
    runs = {
        host: read_figures([ended[host]["figures"]])[0] if host in ended else RunFigures("", "failed")
        for host in hosts
        if host in ended or host not in alive
    }
    runs |= {host: replace(runs[host], outcome="failed") for host in unwritten}
    return table_lines(clusters_table(runs))
