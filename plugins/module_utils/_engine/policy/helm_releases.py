"""Finds the releases of the descheduler's Helm chart in a file, whichever tool the file is for.

Argo CD, Flux, k3s, Fleet, Kustomize and helmfile all describe a release alike: a document or an item of a list names
the chart, gives its version beside the name, and holds the values under a key with the word "values" in it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..config.forms import Place
from .chart import DIALECT_KEY, FLAGS_KEY, OLDEST, POLICY_KEY

BEARING_KEYS = (POLICY_KEY, DIALECT_KEY, FLAGS_KEY)

_CHART = re.compile(r"(.*/)?descheduler(-helm-chart)?")
_CHART_KEY = re.compile(r"(helm)?charts?_?(name|ref)?", re.IGNORECASE)
# An exact version, or a range within one minor version.
_VERSION = re.compile(r"[v=~^]? ?0\.(\d\d)(\.(\d+|[xX*]))?([-+][\w.]+)?")
_VERSION_KEY = re.compile(r"(chart_?)?version|targetRevision|tag|semver", re.IGNORECASE)
_REFERENCE_KEY = re.compile(r".*values?_?(from|files?|secrets)|fileParameters|secrets", re.IGNORECASE)
_BEARING_TEXT = re.compile(rf"""(^|[{{,])[ \t]*["']?({"|".join(BEARING_KEYS)})["']? *:""", re.MULTILINE)
_SINGLE_VALUE = re.compile(rf"(\w+\.)?(({POLICY_KEY}|{FLAGS_KEY})\.\w|{DIALECT_KEY}(=|$))")
# The chart's values that many other charts have too.
_COMMON_KEY = re.compile(
    r"kind|schedule|suspend|timeZone|replicas|leaderElection|command|image|imagePullSecrets|resources|ports|rbac"
    r"|priorityClassName|nodeSelector|affinity|tolerations|topologySpreadConstraints|service(Account|Monitor)?"
    r"|dnsConfig|livenessProbe|initContainers|podDisruptionBudget|podSecurityPolicy|cronJobApiVersion|enabled|global"
    r"|\w+(Context|Override|Labels|Annotations|HistoryLimit|Seconds|AfterFinished)"
)


class HelmRelease(NamedTuple):
    """What a file says about one release of the chart."""

    place: Place
    values: list[Place]  # each mapping of values, of which some tools take several
    version: int | None
    unread: list[Place]  # the values that live elsewhere, or that are set one by one


def mentions_values(text: Place) -> bool:
    return bool(_BEARING_TEXT.search(str(text.value)))


def find_releases(places: Sequence[Place]) -> list[HelmRelease]:
    values: dict[Place, list[Place]] = {_unit(place): [] for place in places if _names_chart(place)}
    named, taken = set(values), set[Place]()
    for place in places:
        lineage = place.lineage()
        if not taken.isdisjoint(lineage):
            continue
        unit = next((holder for holder in lineage if holder in named), None)
        if found := _values_at(place, in_release=unit is not None):
            taken.add(place)
            values.setdefault(unit or _referrer(place, places) or _unit(place), []).extend(found)
    outside = [place for place in places if taken.isdisjoint(place.lineage())]
    return [
        HelmRelease(unit, found, _version(unit, outside), _unread(unit, found, outside))
        for unit, found in values.items()
    ]


def _names_chart(place: Place) -> bool:
    if not isinstance(place.value, str) or not _CHART.fullmatch(place.value):
        return False
    if place.key == "repoURL":
        return place.value.startswith("oci://")
    return bool(_CHART_KEY.fullmatch(place.parent.key if place.parent and place.key == "name" else place.key))


def _unit(place: Place) -> Place:
    """The nearest item of a list around a place, or else its document."""
    *holders, document = place.lineage()
    items = (holder for holder in holders[1:] if holder.parent and isinstance(holder.parent.value, list))
    return next((item for item in items if item.fields), document)


def _is_under_values(place: Place) -> bool:
    return "values" in place.key.lower() and not _REFERENCE_KEY.fullmatch(place.key)


def _values_at(place: Place, in_release: bool) -> list[Place]:
    if POLICY_KEY in place.fields:
        return [place]
    if not in_release:
        return [place] if _looks_like_values(place) else []
    if not _is_under_values(place):
        return []
    documents = place.documents() if isinstance(place.value, str) else [place]
    return [_subchart(document) for document in documents if document.fields]


def _subchart(values: Place) -> Place:
    """A parent chart that is itself called descheduler has the values one level down."""
    if POLICY_KEY in values.fields or "descheduler" not in values.fields:
        return values
    return Place(values.fields["descheduler"], values.origin, values.at("descheduler"), "descheduler", values)


def _looks_like_values(place: Place) -> bool:
    """Without a policy or the chart's name, a mapping must be unmistakable, for the chart's default then evicts."""
    fields = place.fields
    if not fields or "apiVersion" in fields or (place.path and place.key != "descheduler"):
        return False
    if any(key in fields for key in (*BEARING_KEYS, "deschedulingInterval")):
        return True
    is_scheduled = fields.get("kind") in ("CronJob", "Deployment") or "schedule" in fields
    has_only_ours = all(isinstance(key, str) and _COMMON_KEY.fullmatch(key) for key in fields)
    return has_only_ours and (place.key == "descheduler" or (is_scheduled and not place.parent))


def _refers_to(reference: Place, values: Place) -> bool:
    """Whether an entry of valuesFrom or the like names the object that holds these values."""
    names = [Place(holder.fields.get("metadata"), "").fields.get("name") for holder in values.lineage()[1:]]
    name = reference.fields.get("name")
    return bool(_REFERENCE_KEY.fullmatch(reference.key)) and name is not None and name in names


def _referrer(values: Place, places: Sequence[Place]) -> Place | None:
    return next((_unit(place) for place in places if _refers_to(place, values)), None)


def _version(unit: Place, places: Sequence[Place]) -> int | None:
    """The version beside the chart's name, or beside its address in a registry, which may be a document of its own."""
    names = [place for place in places if _names_chart(place) and unit in place.lineage()]
    addresses = [place for place in places if place.key == "url" and re.fullmatch("oci://.*/descheduler", _text(place))]
    holders = {place.parent for place in (*names, *addresses)}
    matches = (
        _VERSION.fullmatch(_text(place))
        for place in places
        if _VERSION_KEY.fullmatch(place.key)
        and place.parent
        and (place.parent.parent if place.parent.key == "ref" else place.parent) in holders
    )
    versions = {int(match[1]) if match else 0 for match in matches}
    return versions.pop() if len(versions) == 1 and min(versions) >= OLDEST else None


def _text(place: Place) -> str:
    return str(place.value) if isinstance(place.value, str | float) else ""


def _unread(unit: Place, values: Sequence[Place], places: Sequence[Place]) -> list[Place]:
    def is_unread(place: Place) -> bool:
        if isinstance(place.value, list) or place.value in (None, "", {}):
            return False
        if _REFERENCE_KEY.fullmatch(place.key):
            return not any(_refers_to(place, mapping) for mapping in values)
        is_file = _is_under_values(place) and bool(re.fullmatch(r"[^\n:#]+", _text(place).strip()))
        return is_file or any(_SINGLE_VALUE.match(text) for text in (place.key, _text(place)))

    return [place for place in places if unit in place.lineage() and is_unread(place)]
