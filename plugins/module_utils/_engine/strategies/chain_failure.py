"""Says why a search for a chain of moves found none."""

from __future__ import annotations

from collections.abc import Callable

from ..cluster.nodeset import NodeSet
from ..cluster.pod import Pod
from ..wording import some
from .chains import ChainSearch


def why_no_chain(search: ChainSearch, pod: Pod, among: NodeSet, refusal: Callable[[Pod], object]) -> str | None:
    """Names the protections or the bound that is in the way. None if there is no chain at all."""
    chain = next(search.unhindered().chains(pod, among), []) if search.met_refusal else []
    if kept := [f"{link.pod} ({why})" for link in chain[:-1] if (why := refusal(link.pod))]:
        return f"it would fit on {chain[-1].node.name} if these pods could make way: {some(kept)}"
    if search.cut_short:
        return (
            f"the search for pods that could make way stopped at its bound, without a chain of {search.longest} moves "
            "or fewer"
        )
    return None
