"""Runs the stand-ins against the lab."""

import contextlib
import threading

from urllib3.exceptions import HTTPError

from tests.builder import selects

from .cordons import taint_cordoned_nodes
from .eviction_webhook import EvictionWebhook
from .stand_in import labels_of, name_of, uid_of
from .view import View

TICK = 0.1


@contextlib.contextmanager
def operate(lab, cluster, *operators, controllers=()):
    """Load the cluster, and run the stand-ins. Meanwhile a cordoned node gets its taint, as in a real cluster."""
    lab.load(cluster, controllers)
    with contextlib.ExitStack() as cleanup:
        manager = cleanup.enter_context(contextlib.closing(Manager(lab, operators)))
        for operator in operators:
            if operator.webhook:
                cleanup.callback(EvictionWebhook(lab, manager.view, operator).close)
        yield manager
        manager.view.catch_up()


class Manager:
    """One thread for all the stand-ins. `overdrawn` names the budgets that a reboot took below what they ask for.

    An eviction cannot overdraw a budget, since the API server refuses it.
    """

    def __init__(self, lab, operators):
        self.operators, self.overdrawn = operators, set()
        self._powered_off, self._error = set(), None
        self._closed = threading.Event()
        self.view = View(lab.api, lab.kubelet, self._judge)
        self.view.look()
        self.view.follow()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def harm(self):
        """What the users of all the operators have suffered."""
        return [f"{operator.name}: {harm}" for operator in self.operators for harm in operator.harm]

    def close(self):
        self._closed.set()
        self._thread.join()
        self.view.close()
        if self._error:
            raise self._error

    def _work(self):
        while not self._closed.wait(TICK):
            with self._reported(), contextlib.suppress(HTTPError):  # The API server may be away.
                self.view.look()
                taint_cordoned_nodes(self.view)
                for operator in self.operators:
                    if not operator.paused:
                        operator.reconcile(self.view)

    def _judge(self):
        with self._reported():
            for operator in self.operators:
                operator.harm += [harm for harm in operator.damage(self.view) if harm not in operator.harm]
            if stopped := self.view.powered_off - self._powered_off:
                self.overdrawn.update(
                    name_of(each) for each in self.view.budgets.values() if self._lacks(each, stopped)
                )
            self._powered_off = self.view.powered_off

    def _lacks(self, budget, stopped):
        near = self.view.pods(budget["metadata"]["namespace"])
        pods = [pod for pod in near if selects(budget["spec"]["selector"], labels_of(pod))]
        short = sum(map(self.view.works, pods)) < budget["status"]["desiredHealthy"]
        return short and any(uid_of(pod) in stopped for pod in pods)

    @contextlib.contextmanager
    def _reported(self):
        """A stand-in that breaks must fail the test, and not just stop recording harm."""
        try:
            yield
        except Exception as error:  # noqa: BLE001
            self._error = self._error or error
