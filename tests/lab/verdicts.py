"""What the real scheduler made of a pod, read from its log."""

import re
from dataclasses import dataclass, field

from .pods import path_of
from .waiting import wait_until

VERBOSE = ("--vmodule=schedule_one=10",)
_LINE = re.compile(r'\] "([^"]+)" (.*)')
_FIELD = re.compile(r'(\w+)=(?:"((?:[^"\\]|\\.)*)"|(\S+))')


@dataclass
class Verdict:
    pod: dict  # as the API server admitted it
    node: str | None = None
    scores: dict = field(default_factory=dict)  # by node, then by plugin, weighted; empty below two feasible nodes
    refusal: str = ""

    @property
    def feasible(self):
        return set(self.scores) or {self.node} - {None}


class Verdicts:
    def __init__(self, api, log):
        self._api = api
        self._log = log.open()
        self._unfinished = ""

    def place(self, pod):
        """Create the pod. One that fits nowhere is deleted, so that it cannot land later."""
        verdict = Verdict(self._api.add(pod))
        name = "{namespace}/{name}".format_map(verdict.pod["metadata"])
        wait_until(lambda: self._read(name, verdict), f"the scheduler to judge {name}", every=0.005)
        if not verdict.node:
            self._api.delete(path_of(verdict.pod))
        return verdict

    def close(self):
        self._log.close()

    def _read(self, name, verdict):
        lines, _, self._unfinished = (self._unfinished + self._log.read()).rpartition("\n")
        for message, rest in _LINE.findall(lines):
            fields = {key: quoted or bare for key, quoted, bare in _FIELD.findall(rest)}
            if fields.get("pod") != name:
                continue
            if message == "Plugin scored node for pod":
                verdict.scores.setdefault(fields["node"], {})[fields["plugin"]] = int(fields["score"])
            elif message == "Successfully bound pod to node":
                verdict.node = fields["node"]
                assert len(verdict.feasible) == int(fields["feasibleNodes"]), "the log lacks some nodes' scores"
            elif message.startswith("Unable to schedule pod"):
                verdict.refusal = fields.get("err", message)
        return verdict.node or verdict.refusal
