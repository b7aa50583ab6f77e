"""Which of a user's model's outputs is which of the guard's classes."""

from collections.abc import Sequence

from streamguard.config import Config, StreamGuardError
from streamguard.recordings.markers import marker_text


def class_order(model_classes: Sequence[object], config: Config) -> list[int]:
    """For each of the guard's classes, the model's output that stands for it.

    A name must match a class, a marker or `model.classes`. Numbers that match nothing are taken in order.
    """
    names = [marker_text(one) for one in model_classes]
    labels = config.epochs.labels
    if len(names) != len(labels):
        raise StreamGuardError(
            f"it gives {len(names)} outputs ({', '.join(names)}) but the config has the classes {labels}; "
            "list one for each output in epochs.classes"
        )
    stated = {marker_text(name): label for name, label in config.model.classes.items()}
    meanings = [stated] if stated else [{label: label for label in labels}, config.epochs.markers]
    for meaning in meanings:
        found = [_looked_up(name, meaning) for name in names]
        if set(found) == set(labels):
            return [found.index(label) for label in labels]
    if not stated and _are_positions(names, config):
        return list(range(len(names)))
    example = ", ".join(f'"{name}" = "..."' for name in names)
    raise StreamGuardError(
        f"its classes are {', '.join(names)}, which do not match the guard's ({', '.join(labels)}). "
        f"Say which is which, under [model]: classes = {{ {example} }}"
    )


def _looked_up(name: str, meaning: dict[str, str]) -> str | None:
    """Case counts only where it tells two names apart."""
    if name in meaning:
        return meaning[name]
    alike = {label for key, label in meaning.items() if marker_text(key).casefold() == name.casefold()}
    return alike.pop() if len(alike) == 1 else None


def _are_positions(names: Sequence[str], config: Config) -> bool:
    """Whether the classes are mere numbers, none of which is the marker of a class in another place."""
    if list(names) in ([str(place) for place in range(len(names))], ["False", "True"]):
        return True
    are_numbers = all(name.lstrip("-").isdigit() for name in names)
    pairs = zip(names, config.epochs.labels, strict=True)
    return are_numbers and all(config.epochs.markers.get(name, label) == label for name, label in pairs)
