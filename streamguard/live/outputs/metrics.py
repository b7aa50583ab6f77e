"""Prometheus metrics."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from streamguard.live.outputs.outbox import Issued
from streamguard_client import Status
from streamguard_client.decision import Reason

_LATENCY_BUCKETS_S = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1.0)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._decisions = Counter("streamguard_decisions", "Decisions, by reason", ["reason"], registry=registry)
        self._latency = Histogram(
            "streamguard_latency_seconds", "From samples to decision", buckets=_LATENCY_BUCKETS_S, registry=registry
        )
        self._running = Gauge("streamguard_running", "1 while the guard can accept commands", registry=registry)
        self._alarm = Gauge("streamguard_alarm", "1 while the alarm is raised", registry=registry)
        self._problems = Gauge("streamguard_problems", "Number of problems in the status", registry=registry)
        for reason in get_args(Reason):
            self._decisions.labels(reason)

    def observe(self, issued: Issued) -> None:
        self._decisions.labels(issued.decision.reason).inc()
        self._latency.observe(issued.decision.latency_ms / 1000)

    def render(self, status: Status) -> bytes:
        self._running.set(status.state == "running")
        self._alarm.set(status.alarm.raised)
        self._problems.set(len(status.problems))
        return generate_latest(self._registry)
