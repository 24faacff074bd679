"""The options that a rebalancing and a drain share."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..config.scheduler_config import read_scheduler_config
from ..errors import InputError
from ..planning.guards import Guards
from ..results.tables import read_max_rows
from ..scheduler.profile import Profiles


@dataclass(frozen=True, slots=True)
class RunOptions:
    """Where a run finds its cluster, and what bounds it."""

    dump: str | None  # the path of a snapshot, which takes the cluster's place
    connection: Mapping[str, Any]
    prometheus: Mapping[str, Any] | None
    expect_cluster: str | None
    lock_namespace: str
    guards: Guards
    profiles: Profiles
    max_rows: int

    @classmethod
    def read(cls, options: Mapping[str, Any], *, check_mode: bool) -> RunOptions:
        if options["snapshot"] and not check_mode:
            raise InputError("snapshot works only in check mode (--check), since a file has no pods to evict")
        return cls(
            dump=options["snapshot"],
            connection=options,
            prometheus=options.get("prometheus"),
            expect_cluster=options["expect_cluster"],
            lock_namespace=options["lock_namespace"],
            guards=Guards.from_options(options),
            profiles=read_scheduler_config(options["scheduler_config"]),
            max_rows=read_max_rows(options),
        )
