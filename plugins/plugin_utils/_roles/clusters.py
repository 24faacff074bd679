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
    last = max(alive.intersection(ended), key=lambda host: ended[host]["ended"], default=None)
    if last != variables["inventory_hostname"] or alive.intersection(later) or any(at_work):
        return []
    runs = {
        host: read_figures([ended[host]["figures"]])[0] if host in ended else RunFigures("", "failed")
        for host in hosts
        if host in ended or host not in alive
    }
    # A host may also have failed after its summary, such as in writing its report.
    runs = {host: run if host in alive else replace(run, outcome="failed") for host, run in runs.items()}
    return table_lines(clusters_table(runs))
