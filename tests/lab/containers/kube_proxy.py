"""kube-proxy in iptables mode, with its usual pace."""

from ..binaries import program
from .network import PODS


def start_kube_proxy(machine, kubeconfig, node):
    command = [
        program("kube-proxy"),
        f"--kubeconfig={kubeconfig}",
        f"--hostname-override={node}",
        "--proxy-mode=iptables",
        f"--cluster-cidr={PODS}",
        # Each of these would otherwise change a setting of the kernel, or need a right that root may lack.
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
        "--oom-score-adj=0",
        "--iptables-localhost-nodeports=false",
    ]
    return machine.start(command, machine.folder / "kube-proxy.log")
