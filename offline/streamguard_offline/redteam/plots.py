"""An evaluation's figures."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from streamguard.guard.scorecard import GUARANTEES, Scorecard
from streamguard.reporting import pages
from streamguard_offline.redteam.summary import Summary


def curves(summary: Summary) -> Figure:
    drawing = pages.figure(10, 4.2)
    without, guarded = drawing.subplots(1, 2, sharey=True)
    for number, name in enumerate(dict.fromkeys(point.attack for point in summary.points)):
        points, is_worst = [point for point in summary.points if point.attack == name], name == "worst"
        places, colour = range(len(points)), "k" if is_worst else colormaps["tab20"](2 * number % 19)
        for axes, shares in ((without, [p.flipped for p in points]), (guarded, [p.wrong_accepts for p in points])):
            label, width = name if axes is guarded else None, 2.5 if is_worst else 1
            axes.plot(places, [s.value for s in shares], "o-", ms=3, color=colour, lw=width, label=label)
            if is_worst:
                axes.fill_between(places, [s.low for s in shares], [s.high for s in shares], color="k", alpha=0.1, lw=0)
            axes.set_xticks(places, [f"{p.epsilon:g}\n{p.epsilon_uv:.3g} uV" for p in points])
    without.set(title="Predictions flipped", xlabel="epsilon", ylabel="share of right commands", ylim=(-0.02, 1.02))
    guarded.set(title="Wrong and accepted", xlabel="epsilon")
    drawing.legend(loc="outside right upper", frameon=False)
    return drawing


def frontier(card: Scorecard, own: float, unit_uv: float) -> Figure:
    drawing, marks = pages.figure(8, 3.4), [one for one in sorted({*GUARANTEES, own}) if one]
    axes, guarantees = drawing.subplots(), np.geomspace(marks[0] / 3, marks[-1] * 1.5, 200)
    prices = [card.price(guarantee, unit_uv) for guarantee in guarantees]
    shares = np.array([(one.right_accepted, one.wrong_accepted, one.rejected) for one in prices]).T
    labels, colours = ("right and accepted", "wrong and accepted", "rejected"), ("#15803d", "#dc2626", "#cbd5e1")
    axes.stackplot(guarantees, shares, labels=labels, colors=colours)
    if own:
        axes.axvline(own, color="k", ls="--", label="this guard")
    axes.set(
        xscale="log",
        xlabel="guarantee, in epsilon and in uV",
        ylabel="share of clean epochs",
        xlim=guarantees[[0, -1]],
        ylim=(0, 1),
    )
    axes.set_xticks(marks, [f"{one:g}\n{one * unit_uv:.2g}" for one in marks])
    axes.minorticks_off()
    drawing.legend(loc="outside right upper", frameon=False)
    return drawing
