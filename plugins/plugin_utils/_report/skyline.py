"""All nodes in one chart, from the fullest to the emptiest. An even cluster is flat."""

from __future__ import annotations

from collections.abc import Sequence

from .bars import moments
from .markup import Markup, tag
from .results import Row


def skyline(nodes: Sequence[Row], resource: str) -> Markup:
    *earlier, last = moments(nodes[0])
    label = f"{last} " if earlier else ""
    curves = [("area", f"requests {label}", _loads(nodes, last, "requests_percent", resource))]
    curves += [("was", "requests before", _loads(nodes, moment, "requests_percent", resource)) for moment in earlier]
    curves.append(("use", "use before" if earlier else "use", _loads(nodes, "before", "usage_percent", resource)))
    curves = [curve for curve in curves if curve[2]]
    paths = [tag(f"path.{kind}", d=_steps(loads, closed=kind == "area")) for kind, _, loads in curves]
    chart = tag(
        "svg",
        tag("path.grid", d="M0 0H1000M0 50H1000M0 100H1000"),
        *paths,
        viewBox="0 0 1000 100",
        preserveAspectRatio="none",
    )
    keys = (tag("span", tag(f"i.{kind}"), name) for kind, name, _ in curves)
    return tag(
        "figure",
        tag("figcaption.legend", tag("b", resource), *keys),
        tag("div.plot", tag("div.scale", *(tag("span", mark) for mark in ("100%", "50%", "0"))), chart),
        tag("div.axis", tag("span", "fullest node"), tag("span", "emptiest")),
    )


def _loads(nodes: Sequence[Row], moment: str, kind: str, resource: str) -> list[float]:
    shares = ((node[moment][kind] or {}).get(resource) for node in nodes)
    return sorted((min(share, 100) for share in shares if share is not None), reverse=True)


def _steps(loads: Sequence[float], *, closed: bool) -> str:
    steps = "".join(f"V{100 - load:.1f}H{1000 * place / len(loads):.1f}" for place, load in enumerate(loads, 1))
    return f"M0 100{steps}V100Z" if closed else f"M0 {100 - loads[0]:.1f}{steps}"
