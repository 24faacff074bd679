"""The examples in the manual and in the modules' documentation, run as they are written."""

import os
import re
import shlex

import yaml

from plugins.modules import k8s_deschedule, k8s_node_utilization, k8s_qos_audit
from tests.lab.binaries import CHECKOUT
from tests.no_wait import NO_WAIT
from tests.reporting import tainted


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.S)


def shape(line):
    """A line of progress without its names and numbers."""
    return re.sub(r"Deployment/\S+ in \w+|(?<=from )\S+ to [\w-]+|\d[\d.]*", "_", line)


def test_the_commands_of_the_first_pages(lab, tmp_path):
    lab.load(tainted())
    (tmp_path / "policy.yaml").write_text(blocks("policies.md", "yaml")[0])
    # The tests of the packaging install the collection, and tests/manual.py runs the commands that show their output.
    [dump] = [block for block in blocks("connecting.md", "sh") if "dump.json" in block]
    commands = [*blocks("getting-started.md", "sh")[2:], dump, *blocks("rebalance.md", "sh")[2:]]
    printed = []
    for line in "".join(commands).splitlines():
        program, *words = (re.sub(r"\b(policy.yaml|dump.json)", rf"{tmp_path}/\1", word) for word in shlex.split(line))
        if program == "kubectl":
            (tmp_path / "dump.json").write_text(lab.kubectl(*words[:-1]))
            continue
        if program == "ansible":
            arguments = dict([words[4].split("=")]) if "-a" in words else None
            run = lab.module(words[2], arguments, check="--check" in words)
        else:
            run = lab.playbook(*words)
        assert run.returncode == 0, run.output
        printed += run.output.splitlines()
    assert lab.placement()["old"] == {}
    [progress] = [block for block in blocks("rebalance.md", "text") if "started" in block.splitlines()[0]]
    assert set(map(shape, progress.splitlines())) <= set(map(shape, printed))


def test_the_tasks_in_the_manual_and_in_the_modules(lab, tmp_path):
    c = tainted()
    c.deployment("till", on={"new-1": 1}, namespace="shop")
    c.dump(tmp_path / "cluster.json")
    lab.load(c)
    texts = blocks("audit.md", "yaml")
    texts += [module.EXAMPLES for module in (k8s_deschedule, k8s_node_utilization, k8s_qos_audit)]
    lab.serve_metrics()
    url = lab.serve_prometheus()
    tasks = [task for text in texts for task in yaml.safe_load(re.sub(r"https://prometheus[\w.:-]*", url, text))]
    play = {"hosts": "localhost", "gather_facts": False, "module_defaults": {"evenkeel.k8s.k8s_deschedule": NO_WAIT}}
    (tmp_path / "play.yml").write_text(yaml.safe_dump([play | {"tasks": tasks}]))

    run = lab.playbook(os.fspath(tmp_path / "play.yml"), extra_vars={"token": "s3cret", "prometheus_token": "s3cret"})

    assert run.returncode == 0, run.output
    assert lab.placement()["old"] == {"admin": 1}
