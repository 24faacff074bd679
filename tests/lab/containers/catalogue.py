"""Apps that differ in what decides whether a move fails requests. The tests and the benchmarks move the same ones."""

from dataclasses import dataclass

from tests.builder import Cluster

from .apps import app, nginx


@dataclass(frozen=True)
class Sample:
    words: str
    spec: dict

    @property
    def has_probe(self):
        return "readinessProbe" in self.spec["containers"][0]


APPS = {
    "probe": Sample("A probe", app()),
    "slow": Sample("A probe, and 5 s to listen", app(listen_after=5)),
    "careful": Sample("A probe, a `preStop` sleep of 5 s, and a graceful stop", app(pre_stop=5, graceful=True)),
    "nginx": Sample("nginx, with a probe", nginx()),
    "no-probe": Sample("No probe", app(probe=False)),
    "no-probe-slow": Sample("No probe, and 5 s to listen", app(probe=False, listen_after=5)),
}


def all_apps(on, apps=APPS):
    """Each as a Deployment behind a Service."""
    c = Cluster()
    for name, sample in apps.items():
        c.deployment(name, on, spec=sample.spec)
        c.service(name)
    return c
