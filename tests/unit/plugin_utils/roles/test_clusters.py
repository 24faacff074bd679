"""Which host prints the table of all clusters, and when."""

from plugins.plugin_utils._report.runs import RunFigures
from plugins.plugin_utils._roles.clusters import cluster_lines

BEGUN = {"__audit_settings": {}}


def ended(at):
    return BEGUN | {"__audit_summary": {"ended": at, "figures": RunFigures("", "finished", findings=at).text()}}


def printed(batch="abc", alive="abc", **hostvars):
    play = {"ansible_play_hosts_all": [*"abc"], "ansible_play_hosts": [*alive], "ansible_play_batch": [*batch]}
    tables = {host: cluster_lines("audit", play | {"hostvars": hostvars, "inventory_hostname": host}) for host in batch}
    return {host: [" ".join(line.split()) for line in lines[2:]] for host, lines in tables.items() if lines}


def test_one_host_prints_all_and_one_that_failed_before_its_first_step_has_a_row():
    rows = ["a finished 2", "b finished 1", "c failed -"]

    assert printed(batch="ab", alive="ab", a=ended(2), b=ended(1), c={}) == {"a": rows}


def test_a_host_that_fails_after_its_summary_is_shown_as_failed_by_another():
    rows = ["a finished 1", "b finished 2", "c failed 3"]
    unwritten = ended(3) | {"__rebalance_written": {"failed": True}}

    assert printed(batch="ab", alive="ab", a=ended(1), b=ended(2), c=unwritten) == {"b": rows}


def test_the_table_waits_for_a_later_batch_and_for_a_host_that_is_still_at_work():
    assert printed(batch="ab", a=ended(1), b=ended(2), c={}) == {}
    assert printed(a=ended(1), b=BEGUN, c=ended(2)) == {}
    assert len(printed(batch="c", a=ended(1), b=ended(2), c=ended(3))["c"]) == 3


def test_it_does_not_wait_for_a_host_that_skips_the_role():
    assert printed(a=ended(1), b={}, c=ended(2)) == {"c": ["a finished 1", "c finished 2"]}
