"""How much of the paper's computation a run does."""

from dataclasses import dataclass

from streamguard.attacks.cw import CarliniWagner

UNCAPPED = 10**9


@dataclass(frozen=True)
class Profile:
    name: str
    subjects: int = UNCAPPED
    """The most subjects that are read."""
    folds: int = UNCAPPED
    target_steps: int = UNCAPPED
    """A cap on the batches that the config's passes come to."""
    batch_size: int = UNCAPPED
    substitute_steps: int = UNCAPPED
    """A cap on the batches of each of the substitute's two rounds of 100 passes."""
    training_examples: int = UNCAPPED
    """Training epochs attacked to train and tune the detectors."""
    test_examples: int = UNCAPPED
    mahalanobis_steps: tuple[float, ...] = (1e-5, 1e-4, 1e-3, 1e-2)
    cw: CarliniWagner = CarliniWagner()  # noqa: RUF009
    stream_trials: int = 0
    """Of each test subject, attacked on the stream for Table VII."""


PROFILES = {
    profile.name: profile
    for profile in (
        Profile(
            "paper",
            mahalanobis_steps=(1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2),
            cw=CarliniWagner(searches=9, steps=1000, learning_rate=0.01, first_constant=1e-3),
            stream_trials=20,
        ),
        Profile(
            "reduced",
            target_steps=300,
            batch_size=48,
            substitute_steps=60,
            training_examples=80,
            test_examples=120,
            cw=CarliniWagner(searches=4, steps=30),
            stream_trials=10,
        ),
        Profile(
            "quick",
            subjects=8,
            folds=2,
            target_steps=150,
            batch_size=32,
            substitute_steps=30,
            training_examples=50,
            test_examples=60,
            cw=CarliniWagner(searches=3, steps=20),
        ),
    )
}
