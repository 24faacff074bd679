"""The audit: checks of each workload's requests, limits and availability."""
