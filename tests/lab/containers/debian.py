"""Debian 12's packages, unpacked under .lab/. Nothing is installed, and the machine's own apt state is not touched."""

import functools
import subprocess
import tempfile
from pathlib import Path

from ..binaries import kept
from .host import UnfitHost

# Debian withdraws a revision when it publishes the next, so each pin ends before the revision.
LIBC = "libc6=2.36-*"
ZLIB = "zlib1g=1:1.2.13*"
NODE = (
    "conntrack=1:1.4.7-*",
    "containerd=1.6.20*",
    "containernetworking-plugins=1.1.1*",
    "iproute2=6.1.0-*",
    "iptables=1.8.9-*",
    "libbpf1=1:1.1.*",
    "libbsd0=0.11.7-*",
    "libcap2=1:2.66-*",
    "libelf1=0.188-*",
    "libip4tc2=1.8.9-*",
    "libip6tc2=1.8.9-*",
    "libmnl0=1.0.4-*",
    "libnetfilter-conntrack3=1.0.9-*",
    "libnfnetlink0=1.0.2-*",
    "libnftnl11=1.2.4-*",
    "libseccomp2=2.5.4-*",
    "libxtables12=1.8.9-*",
    "runc=1.1.5*",
)
PACKAGES = {
    "node": NODE,
    "busybox": ("busybox-static=1:1.35.0-*",),
    "python": ("python3.11-minimal=3.11.2-*", "libpython3.11-minimal=3.11.2-*", "libexpat1=2.5.0-*", LIBC, ZLIB),
    "nginx": ("nginx=1.22.1-*", "libcrypt1=1:4.4.33-*", "libpcre2-8-0=10.42-*", "libssl3=3.0.*", LIBC, ZLIB),
    "monitoring": ("prometheus-node-exporter=1.5.0-*", "prometheus-pushgateway=1.5.1-*"),
    # What Ansible needs beside "python".
    "controller": (
        *("libpython3.11-stdlib=3.11.2-*", "libssl3=3.0.*", "libffi8=3.4.4-*", "libbz2-1.0=1.0.8-*"),
        *("liblzma5=5.4.1-*", "libc-bin=2.36-*", "libgcc-s1=12.2.0-*", "dash=0.5.12-*", "dumb-init=1.2.5-*"),
        *("coreutils=9.1-*", "libacl1=2.3.1-*", "libattr1=1:2.5.1-*", "libselinux1=3.4-*", "libpcre2-8-0=10.42-*"),
    ),
}


@functools.cache
def unpacked(name):
    """The folder that holds the files of this entry of PACKAGES."""
    return kept(f"debian-{name}", f"debian-{name}-unpacked", PACKAGES[name], functools.partial(_unpack, PACKAGES[name]))


@functools.cache
def node_environment():
    """The variables under which a node's programs find each other and their libraries."""
    root = unpacked("node")
    (xtables,) = root.glob("usr/lib/*/xtables")
    return {
        "PATH": f"{root}/usr/bin:{root}/usr/sbin:{root}/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "LD_LIBRARY_PATH": f"{xtables.parent}:{root / 'lib' / xtables.parent.name}",
        "XTABLES_LIBDIR": str(xtables),
    }


def _unpack(packages, prefix):
    with tempfile.TemporaryDirectory(prefix="evenkeel-apt-") as name:
        folder = Path(name)
        (folder / "lists/partial").mkdir(parents=True)
        own_state = (f"Dir::State::Lists={folder / 'lists'}", f"Dir::Cache={folder}", "APT::Sandbox::User=root")
        apt = ["apt-get", "-qq", *(f"-o={option}" for option in own_state)]
        for command in ([*apt, "update"], [*apt, "download", *packages]):
            done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            if done.returncode:
                raise UnfitHost(f"Debian 12's packages, and apt-get cannot get them ({done.stderr.strip()})")
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, prefix], check=True)
    # Installing the package would choose between these and the legacy ones.
    for program in prefix.glob("usr/sbin/ip*tables-nft*"):
        program.with_name(program.name.replace("-nft", "")).symlink_to(program.name)
