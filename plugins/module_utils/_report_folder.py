"""A host's folder of reports: the latest, and a bounded history of dated ones."""

from __future__ import annotations

import os
import re
import secrets
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_FIGURES = "figures.json"
# Far more than we write into either file that is read back.
_MOST_BYTES = 2**20


class ReportFolder:
    """Each dated report is a folder `history/<series>-<time>`. Nothing with another name is ever deleted."""

    def __init__(self, path: str, series: str, metrics: str, keep: int) -> None:
        self._path, self._series, self._metrics, self._keep = Path(path), series, metrics, keep
        self._history = self._path / "history"

    def earlier_metrics(self) -> str:
        return _read(self._path / self._metrics)

    def earlier_figures(self) -> list[str]:
        """Of the runs that stay beside the next one, the oldest first."""
        return [_read(dated / _FIGURES) for dated in reversed(self._newest_first()[: max(self._keep - 1, 0)])]

    def write(self, files: Mapping[str, str], time: str, figures: str) -> None:
        """The metrics come last, so that they never tell of a success whose report could not be written."""
        report = {name: text for name, text in files.items() if name != self._metrics}
        _write(self._path, report)
        if report and self._keep:
            dated = self._history / f"{self._series}-{time.replace(':', '')}"
            for old in [other for other in self._newest_first() if other != dated][self._keep - 1 :]:
                # Another run may be deleting it too.
                with suppress(FileNotFoundError):
                    shutil.rmtree(old)
            _write(dated, {**report, _FIGURES: figures})
        _write(self._path, {name: text for name, text in files.items() if name not in report})

    def _newest_first(self) -> list[Path]:
        ours = re.compile(rf"{re.escape(self._series)}-\d{{4}}-\d\d-\d\dT\d{{6}}Z")
        dated = (path for path in self._history.glob("*") if ours.fullmatch(path.name))
        return sorted((path for path in dated if path.is_dir() and not path.is_symlink()), reverse=True)


def _read(path: Path) -> str:
    """What is missing or cannot be read must not cost this run its report."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(_MOST_BYTES).decode("utf-8-sig", errors="replace")
    return ""


def _write(folder: Path, files: Mapping[str, str]) -> None:
    """A reader, such as the node exporter, finds the old file or the new one, and never a part of either."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        draft = folder / f".{name}.{secrets.token_hex(4)}"
        try:
            with draft.open("xb") as file:
                with suppress(FileNotFoundError):
                    shutil.copymode(folder / name, draft)
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(folder / name)
        finally:
            draft.unlink(missing_ok=True)
