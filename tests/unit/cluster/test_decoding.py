"""What is read from a raw pod or node beyond its placement."""

import pytest

from plugins.module_utils._engine.cluster.decoding import Decoder
from plugins.module_utils._engine.cluster.spec import HostPath
from tests.builder import Cluster

PROBE = {"tcpSocket": {"port": 80}}


def decoded(*containers, **spec):
    return Decoder().decode("Pod", Cluster().pod("web", on="a", spec={"containers": list(containers), **spec}))


@pytest.mark.parametrize(
    ("containers", "probed"),
    [
        ([{}], False),
        ([{"livenessProbe": PROBE}], False),
        ([{"readinessProbe": PROBE}], True),
        ([{"startupProbe": PROBE}], True),
        ([{"readinessProbe": PROBE}, {"name": "exporter"}], True),
        ([{}, {"name": "istio-proxy", "readinessProbe": PROBE}], False),
    ],
)
def test_a_pod_is_probed_only_if_a_probe_of_the_application_holds_back_its_readiness(containers, probed):
    assert decoded(*containers).spec.probed is probed


def test_a_host_path_is_written_only_through_a_mount_that_is_not_read_only():
    volumes = [{"name": name, "hostPath": {"path": f"/srv/{name}"}} for name in ("data", "zones", "unused")]
    mounts = [{"name": "data", "mountPath": "/data"}, {"name": "zones", "mountPath": "/zones", "readOnly": True}]

    assert decoded({"volumeMounts": mounts}, volumes=volumes).spec.written_host_paths == (
        HostPath("data", "/srv/data", ""),
    )
