"""The paper's Figures 2 and 3, from one unit."""

import numpy as np
from sklearn.manifold import TSNE

from streamguard.reporting import pages
from streamguard_offline.paper.unit import WHITE_BOX, Result, Unit

_SHOWN_CHANNELS = 6
_BENIGN, _ADVERSARIAL = "#2563eb", "#dc2626"


def _title(unit: Unit) -> str:
    kind = "synthetic" if unit.fold.test.synthetic else "real"
    return f"{unit.config.name} ({kind} EEG), subject {unit.fold.test.name}, {unit.model}, {unit.profile.name} profile"


def epochs_figure(unit: Unit, result: Result) -> bytes:
    """An epoch before and after each attack."""
    drawing, benign = pages.figure(11, 4), result["test/none/example"][:_SHOWN_CHANNELS]
    drawing.suptitle(f"Benign (blue) and adversarial (red): {_title(unit)}", fontsize=10)
    times, rows = np.arange(benign.shape[1]) / unit.config.signal.rate_hz, -5 * benign.std() * np.arange(len(benign))
    for axes, attack in zip(drawing.subplots(1, 3, sharey=True), WHITE_BOX, strict=True):
        axes.plot(times, benign.T + rows, color=_BENIGN, lw=1.2)
        axes.plot(times, result[f"test/{attack}/example"][:_SHOWN_CHANNELS].T + rows, color=_ADVERSARIAL, lw=0.6)
        axes.set(title=attack.upper(), xlabel="seconds")
        axes.set_yticks(rows, unit.config.signal.channels[:_SHOWN_CHANNELS])
    return pages.png(drawing)


def embedding_figure(unit: Unit, result: Result) -> bytes:
    """t-SNE of the target's outputs for benign epochs and their adversarial twins."""
    drawing, logits = pages.figure(11, 3.8), result["test/none/logits"]
    drawing.suptitle(f"t-SNE of the logits, benign (blue) and adversarial (red): {_title(unit)}", fontsize=10)
    benign = logits[logits.argmax(1) == result["test/none/labels"]][:200]
    for axes, attack in zip(drawing.subplots(1, 3), WHITE_BOX, strict=True):
        axes.set(title=attack.upper(), xticks=[], yticks=[])
        if len(benign) < 3:
            axes.text(0.5, 0.5, "too few examples", ha="center")
            continue
        both = np.concatenate([benign, result[f"test/{attack}/logits"][: len(benign)]])
        points = TSNE(perplexity=min(30, len(benign) / 2), init="random", random_state=unit.seed % 2**32).fit_transform(
            both
        )
        axes.scatter(*points.T, s=14, c=np.repeat([_BENIGN, _ADVERSARIAL], len(benign)))
    return pages.png(drawing)
