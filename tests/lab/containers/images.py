"""Container images, built from local files."""

import hashlib
import io
import json
import platform
import tarfile
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from .debian import unpacked

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
# No container reads these, and each node would have to unpack them.
LEFT_OUT = {"share", "gconv"}


@dataclass(frozen=True)
class Image:
    """`packages` names entries of `debian.PACKAGES`. `files` maps a path in the image to a `Path` or to some text."""

    name: str
    entrypoint: tuple
    packages: tuple = ()
    files: dict = field(default_factory=dict)
    stop_signal: str = "SIGTERM"

    def save(self, path):
        """As `docker save` would, in one layer."""
        layer = io.BytesIO()
        with tarfile.open(fileobj=layer, mode="w") as archive:
            for name in self.packages:
                archive.add(unpacked(name), ".", filter=_needed)
            _add(archive, self.files)
        config = {
            "architecture": ARCHITECTURES[platform.machine()],
            "os": "linux",
            "config": {"Entrypoint": self.entrypoint, "StopSignal": self.stop_signal},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]},
        }
        manifest = [{"Config": "config.json", "RepoTags": [self.name], "Layers": ["layer.tar"]}]
        with tarfile.open(path, "w") as archive:
            _add(archive, {"config.json": json.dumps(config), "manifest.json": json.dumps(manifest)})
            _add(archive, {"layer.tar": layer.getvalue()})
        return path


def _needed(member):
    return None if LEFT_OUT.intersection(PurePosixPath(member.name).parts) else member


def _add(archive, files):
    for path, source in files.items():
        content = source.read_bytes() if isinstance(source, Path) else source
        content = content.encode() if isinstance(content, str) else content
        member = tarfile.TarInfo(path.lstrip("/"))
        member.size, member.mode = len(content), 0o755
        archive.addfile(member, io.BytesIO(content))
