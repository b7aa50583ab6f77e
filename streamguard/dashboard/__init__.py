"""A web view of the decisions, with /metrics and /healthz."""
