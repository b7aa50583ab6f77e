"""A promise in words, for the terminal and the pages."""


def stated(risk: float | None, false_per_hour: float | None) -> str:
    """The rates in words."""
    parts = [] if risk is None else [f"a risk of {risk:g}"]
    if false_per_hour is not None:
        parts.append(f"{false_per_hour:g} false command{'' if false_per_hour == 1 else 's'} an hour")
    return " and ".join(parts)
