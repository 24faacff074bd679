"""Reads a policy of any dialect, in any form, into one Policy."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..config.fields import Fields, suggest
from ..config.forms import Raw
from ..errors import InputError
from ..strategies.table import STRATEGIES
from . import koordinator, v1alpha1, v1alpha2
from .default import DEFAULT_POLICY
from .finding import POLICY, FoundPolicy, find_policy
from .model import Policy


class Reading(NamedTuple):
    """The result of reading a policy: our own form of it, and the form that the upstream descheduler runs."""

    policy: Policy
    v1alpha2: Fields | None  # the policy in upstream's present dialect, unless it is Koordinator's


def read_policy(source: Raw | str | None, path: str | None) -> Policy:
    """From a mapping, from YAML text or from a file. With neither, the default."""
    found = find_policy(source, path)
    return DEFAULT_POLICY if found is None else read_found(found).policy


def read_found(located: FoundPolicy) -> Reading:
    found = located.found
    top = Fields(found.fields, found.path, list(located.notes))
    try:
        policy, document = _read_dialect(top)
    except InputError as error:
        raise InputError(f"{found.origin}: {error}") from None
    if not policy.strategies:
        top.note("", "it enables no strategy")
    policy = replace(policy, not_applying=tuple(dict.fromkeys(top.notes)), warnings=located.warnings)
    if located.dry_run:
        policy = policy.with_strategies(lambda strategies: (replace(strategy, dry_run=True) for strategy in strategies))
    return Reading(policy, document)


def _read_dialect(top: Fields) -> Reading:
    top.not_applying("metadata", "a policy is not an object in the cluster")
    if top.text("kind", POLICY.kinds) == koordinator.KIND:
        top.text("apiVersion", (v1alpha2.API_VERSION,))
        return Reading(koordinator.read(top), None)
    versions = (v1alpha1.API_VERSION, v1alpha2.API_VERSION)
    version = top.text("apiVersion", versions)
    if version == v1alpha1.API_VERSION or (not version and "strategies" in top.raw and "profiles" not in top.raw):
        converted = v1alpha1.convert(top)
        return Reading(v1alpha2.read(converted, v1alpha1.HOMES), converted)
    return Reading(v1alpha2.read(top), top)


def select(policy: Policy, names: list[str] | None) -> Policy:
    """Only the strategies that the option `strategies` names."""
    if names is None:
        return policy
    if not names:
        raise InputError("strategies is empty. Name a strategy, or leave the option out to run all of the policy's.")
    enabled = {strategy.name for strategy in policy.strategies}
    added = []
    for name in dict.fromkeys(names):
        if name not in STRATEGIES:
            raise InputError(f"strategies: {name[:100]!r} is unknown; {suggest(name, STRATEGIES)}")
        if name in enabled:
            continue
        if policy is not DEFAULT_POLICY:
            raise InputError(
                f"strategies: the policy does not enable {name}; it enables {', '.join(sorted(enabled)) or 'nothing'}"
            )
        try:
            added.append(STRATEGIES[name].read(Fields(None, name)))
        except InputError as error:
            raise InputError(
                f"strategies: the default policy does not enable {name}; give a policy with its arguments ({error})"
            ) from None
    return policy.with_strategies(lambda own: (strategy for strategy in (*own, *added) if strategy.name in names))
