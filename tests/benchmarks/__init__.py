"""Outcomes and speed, beside a real descheduler. See docs/benchmarks.md."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
STORE = CHECKOUT / ".bench"
