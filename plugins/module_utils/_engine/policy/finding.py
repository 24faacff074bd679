"""Finds the one policy in a file: a document of its own, or what a release of the Helm chart would run."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from ..config.forms import Place, Raw, Sought, documents_in, documents_of, is_path, walk
from ..errors import InputError
from ..wording import some
from . import koordinator, v1alpha2
from .chart import OLD_FLAGS, POLICY_KEY, RENDERED, Chart
from .helm_releases import BEARING_KEYS, HelmRelease, find_releases, mentions_values

POLICY = Sought("policy", (v1alpha2.KIND, koordinator.KIND), ("profiles", "strategies"))

_COMMENT = re.compile(r"(^|\s)#.*")
# Anywhere in a text, since a patch or a shell command may hold it.
_FLAG = re.compile(rf"""(?<![\w-])--(dry-run(?:=(?i:true|t|1))?(?![\w=-])|({"|".join(OLD_FLAGS)})\b)""")
# The path in a JSON patch, such as Kustomize lays over a release.
_PATCHED_VALUE = re.compile(rf"^[^#\n]*path\W+/\S*?(/({'|'.join(BEARING_KEYS)})\b[\w/-]*)", re.MULTILINE)


class FoundPolicy(NamedTuple):
    """A policy that has not been read yet, and what follows from the chart's values around it."""

    found: Place
    dry_run: bool = False
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def find_policy(source: Raw | str | None, path: str | None) -> FoundPolicy | None:
    if source is not None and path is not None:
        raise InputError("Give policy or policy_file, not both.")
    if path is not None:
        if not path.strip():
            raise InputError("policy_file is empty. Give a file's path, or leave the option out for the default.")
        return _among(documents_in(path), path)
    if isinstance(source, str) and is_path(source):
        raise InputError("policy takes a mapping or YAML text. For a file, use policy_file.")
    return None if source is None else _among(documents_of(source, "policy"), "policy")


def _among(documents: list[object], origin: str) -> FoundPolicy:
    places = walk(documents, origin, lambda text: POLICY.is_mentioned_in(text) or mentions_values(text))
    policies = [place for place in places if POLICY.is_at(place) and place.key != POLICY_KEY]
    releases = [release for release in find_releases(places) if release.place not in policies]
    if len(releases) > 1:
        POLICY.refuse_several([_values(release, origin) for release in releases], origin)
    if not releases and not policies:
        _refuse_operator(places)
    policy = (
        _of_release(releases[0], policies, origin)
        if releases
        else FoundPolicy(POLICY.only(policies, documents, origin))
    )
    strays = _stray_values(places, _values(releases[0], origin)) if releases else []
    return policy._replace(warnings=(*policy.warnings, *strays, *_stray_flags(places)))


def _stray_values(places: Sequence[Place], values: Place) -> list[str]:
    """A warning for each value of the chart that bears on evictions, and stands outside the values that were read."""
    warnings, home = [], values.path or "the top of the values"
    for place in places:
        is_key = place.parent is not None and place.key in BEARING_KEYS and place.key in place.parent.fields
        if is_key and place.value and (place.origin, place.path) != (values.origin, values.at(place.key)):
            problem = f"{place} is outside the chart's values, which are at {home}"
            if place.key == POLICY_KEY and not values.fields.get(POLICY_KEY):
                raise InputError(f"{problem}. Move it there, or give only the part of the file that holds it.")
            warnings.append(f"{problem}, and is not applied.")
        elif isinstance(place.value, str) and (match := _PATCHED_VALUE.search(place.value)):
            warnings.append(
                f"{place}: the patch of {match[1]} is not applied. Give the policy that the chart renders: {RENDERED}"
            )
    return warnings


def _stray_flags(places: Sequence[Place]) -> list[str]:
    """A warning for each flag that bears on evictions and stands in a container's arguments."""
    opened = {place.parent for place in places}
    return [
        f"{place}: the flag --{match[2] or 'dry-run'} is outside the policy, and is not applied. "
        + (f"Set {OLD_FLAGS[match[2]]} in the policy." if match[2] else "For a dry run, use check mode.")
        for place in places
        if isinstance(place.value, str) and place not in opened
        for match in _FLAG.finditer(_COMMENT.sub("", place.value))
    ]


def _values(release: HelmRelease, origin: str) -> Place:
    """The mapping of values that bears on evictions. Tools differ in how they combine several, so we take only one."""
    bearing = [values for values in release.values if any(key in values.fields for key in BEARING_KEYS)]
    if len(bearing) > 1:
        POLICY.refuse_several(bearing, origin)
    return next(iter(bearing or release.values), Place({}, release.place.origin))


def _of_release(release: HelmRelease, policies: Sequence[Place], origin: str) -> FoundPolicy:
    values = _values(release, origin)
    written = Place(values.fields.get(POLICY_KEY), values.origin, values.at(POLICY_KEY))
    if len(every := [*policies, *([written] if written.value else [])]) > 1:
        POLICY.refuse_several(every, origin)
    # Values that we cannot see may switch off any of the chart's defaults.
    chart = Chart(values, None if release.unread else release.version)
    if release.unread:
        problem = (
            f"{origin}: the chart takes values that are kept elsewhere, or set one by one "
            f"({some(place.path for place in release.unread)})"
        )
        advice = f"Give the file that holds all the values, or the policy that the chart renders: {RENDERED}"
        if not policies and not any(key in written.fields for key in POLICY.marks):
            raise InputError(f"{problem}, so its policy cannot be known. {advice}")
        chart.warnings.append(f"{problem}. A limit or a strategy among them is not applied. {advice}")
    try:
        found = chart.with_flags(POLICY.only(policies, [values], origin)) if policies else chart.policy()
        dry_run = chart.runs_dry()
    except InputError as error:
        raise InputError(f"{values.origin}: {error}") from None
    return FoundPolicy(found, dry_run, tuple(chart.notes), tuple(chart.warnings))


def _refuse_operator(places: Sequence[Place]) -> None:
    for place in places:
        if place.fields.get("kind") == "KubeDescheduler":
            metadata = Place(place.fields.get("metadata"), "").fields
            name, namespace = (
                shlex.quote(given if isinstance(given := metadata.get(key), str) else usual)
                for key, usual in (("name", "cluster"), ("namespace", "openshift-kube-descheduler-operator"))
            )
            raise InputError(
                f"{place}: a KubeDescheduler is not a policy. OpenShift's operator renders one from it into a "
                f"ConfigMap. Save that, and give it as policy_file: oc get configmap {name} -n {namespace} -o yaml "
                "(The ConfigMap does not carry mode: Predictive. For a dry run, use check mode.)"
            )
