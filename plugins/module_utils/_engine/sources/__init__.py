"""Where facts come from: listings, watches, dumps, Prometheus and the metrics API."""
