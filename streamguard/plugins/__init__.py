"""What a plug-in builds on: see docs/plugins.md."""

from streamguard.attacks.job import Attack, Job
from streamguard.detectors.detector import CleanData, Detector, Evidence, SignalDetector
from streamguard.networks.network import Network
from streamguard.plugins.contract import check_attack, check_detector, check_network

__all__ = [
    "Attack",
    "CleanData",
    "Detector",
    "Evidence",
    "Job",
    "Network",
    "SignalDetector",
    "check_attack",
    "check_detector",
    "check_network",
]
