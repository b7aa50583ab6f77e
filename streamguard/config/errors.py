"""The errors and warnings that speak to users."""

from pydantic import ValidationError

from streamguard_client.errors import StreamGuardError

__all__ = ["StreamGuardError", "StreamGuardWarning", "explain"]


class StreamGuardWarning(UserWarning):
    """The work goes on, but its result deserves less trust."""


def explain(error: ValidationError) -> str:
    """Pydantic's findings as one line, each with the dotted key that it concerns."""
    findings = []
    for item in error.errors()[:5]:
        key = ".".join(str(part) for part in item["loc"])
        message = item["msg"].removeprefix("Value error, ")
        if item["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            message = "unknown key"
        elif isinstance(item["input"], str | int | float):
            message += f" (found {item['input']!r:.60})"
        findings.append(f"{key}: {message}" if key else message)
    return "; ".join(findings)
