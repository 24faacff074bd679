"""The API server: logging in, HTTP, paged listings and the Lease. Nothing here knows a planner."""
