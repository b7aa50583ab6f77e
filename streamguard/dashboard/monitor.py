"""How a running guard stands, and its incidents so far. The terminal and the dashboard show the same one."""

import time

from streamguard.dashboard.banner import Banner, banners
from streamguard.dashboard.tally import Tally
from streamguard.evaluation.incidents import Incidents, Kind, Stretch
from streamguard.live.outputs.outbox import Issued
from streamguard.live.service import Service
from streamguard_client.status import Status

_FROZEN_S = 1.5
"""Between two looks."""


class Monitor:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.tally = Tally()
        self.incidents = Incidents()
        self._looked_at: float | None = None
        self._status_at = 0.0
        self._has_begun = False
        self._is_alarmed = False

    def observe(self, issued: Issued) -> None:
        self._notice_freeze()
        self._has_begun = True
        self.tally.observe(issued)
        self.incidents.add(issued.decision)

    def look(self) -> tuple[Status, list[Banner]]:
        """Call this several times a second."""
        self._notice_freeze()
        status = self.service.status()
        if self.service.engine.snapshot.signal_problem is None:
            self.tally.observe_sound_signal()
        seen = banners(self.service, status, self.tally)
        self._has_begun |= seen[0].is_well or self.service.hears_no_marker
        self._is_alarmed = status.alarm.raised and not self.service.ended
        # To wait for the streams at the start is no incident, and to lose the markers with the EEG is no second one.
        problems = {one.kind: one.detail for one in seen if one.kind}
        if Kind.STREAM_GAP in problems or not self._has_begun:
            problems.pop(Kind.MARKERS, None)
        if not self._has_begun:
            problems.pop(Kind.STREAM_GAP, None)
        self._status_at = time.time()
        self.incidents.look(problems, self._status_at)
        return status, seen

    def stands(self, incident: Stretch) -> bool:
        """Whether it is going on now."""
        is_recent = incident.is_in_status and incident.end >= self._status_at and not self.service.ended
        return self.incidents.is_open(incident) and (is_recent or (incident.alarm is not None and self._is_alarmed))

    def _notice_freeze(self) -> None:
        """A process that is stopped, or a machine that sleeps, can tell only afterwards."""
        since, self._looked_at = self._looked_at, time.time()
        if since and self._has_begun and self._looked_at - since > _FROZEN_S and not self.service.ended:
            self.incidents.note_freeze(since, self._looked_at)
