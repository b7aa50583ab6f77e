"""Decision, Status and their JSON Schemas."""

from typing import Any

from streamguard_client.decision import DECISION, Decision
from streamguard_client.status import STATUS, Status

__all__ = ["Decision", "Status", "schemas"]


def schemas() -> dict[str, dict[str, Any]]:
    """The JSON Schema of each message, by name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {"decision": dialect | DECISION.json_schema(), "status": dialect | STATUS.json_schema()}
