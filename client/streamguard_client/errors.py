"""The error that speaks to users."""


class StreamGuardError(ValueError):
    """A mistake that the user can mend. The message says what was found and what to do."""
