"""A team's annotations on a CronJob itself. No snapshot holds them, and its Jobs do not inherit them."""

from __future__ import annotations

from collections.abc import Iterable

from ..api.client import Api
from ..api.resources import RESOURCES
from ..cluster.pod import Ref
from ..cluster.selectors import Labels, Raw
from ..errors import ApiError
from .subjects import Subject


def read_cron_jobs(api: Api | None, subjects: Iterable[Subject]) -> None:
    """Gives each CronJob its annotations. They stay unknown for a dump, and where we may not list CronJobs."""
    cron_jobs = [subject for subject in subjects if subject.ref.kind == "CronJob"]
    if not (api and cron_jobs):
        return
    try:
        annotations = dict(api.list(RESOURCES["CronJob"], _annotations)[0])
    except ApiError as error:
        if error.status != 403:
            raise
        return
    for subject in cron_jobs:
        subject.cron_job_annotations = annotations.get(subject.ref)


def _annotations(raw: Raw) -> tuple[Ref, Labels]:
    metadata = raw["metadata"]
    return Ref(metadata["namespace"], "CronJob", metadata["name"]), metadata.get("annotations") or {}
