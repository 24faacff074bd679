"""Writes into the snapshot what a move is expected to do, before the cluster shows it or in its place."""

from __future__ import annotations

from dataclasses import replace

from ..cluster.pod import ASSUMED, NEW_NODE, Pod
from ..cluster.snapshot import Snapshot
from .moves import Move


def book_start(snapshot: Snapshot, move: Move) -> None:
    """The old pod is terminating or released, and the new one is on its node but not Ready."""
    old = snapshot.pods.get(move.pod.uid)
    if move.stays:
        return
    if old and not old.terminating:
        snapshot.put(move.method.leaving(old))
    for placeholder in move.placement.displaced:
        snapshot.drop(placeholder)
    if move.new:
        snapshot.put(move.new.booked(move.placement.node or NEW_NODE, ASSUMED, ready=False))
    snapshot.shift_use(move.pod, move.pod.node, -1)
    snapshot.shift_use(move.pod, move.placement.node, 1, move.new)
    if (job := snapshot.controller_of(move.pod)) and job.retries is not None and move.new:
        snapshot.put(replace(job, retries=job.retries - 1))


def book_end(snapshot: Snapshot, move: Move, replacement: Pod | None) -> None:
    """The old pod is gone, and the new one is as Ready as the old one was."""
    snapshot.drop(move.pod)
    if remains := move.method.remains(move):
        snapshot.put(remains)
    if replacement and (new := snapshot.pods.get(replacement.uid)) and new.node:
        snapshot.put(new.booked(new.node, "Running", ready=move.pod.ready))
