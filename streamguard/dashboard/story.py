"""What a demo tells its page. A real guard knows none of this."""

from dataclasses import dataclass, field


@dataclass
class Story:
    line: str
    """What is happening now."""
    is_attack: bool = False
    ending: list[tuple[str, str]] = field(default_factory=list)
    """How it came out: labels and values."""
