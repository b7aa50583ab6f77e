"""An evaluation's figures."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from streamguard.bundle.scorecard import Price
from streamguard.reporting import pages
from streamguard_offline.redteam.frontier import shares_of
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


def frontier(prices: Sequence[Price], own: float) -> Figure:
    drawing = pages.figure(8, 3.4)
    axes = drawing.subplots()
    places = np.arange(len(prices))
    for label, colour, shares in (
        ("right", "#15803d", [shares_of(one)[0] for one in prices]),
        ("wrong", "#d97706", [shares_of(one)[1] for one in prices]),
    ):
        values, lows, highs = np.array([(one.value, one.low, one.high) for one in shares], float).T
        axes.plot(places, values, "o-", color=colour, label=label)
        axes.vlines(places, lows, highs, color=colour, alpha=0.5)
    bounds = [np.nan if one.wrong_under_attack is None else one.wrong_under_attack for one in prices]
    axes.plot(places, bounds, "s--", color="#dc2626", label="wrong under attack,\nat most")
    axes.set_xticks(places, [f"{one.guarantee:g}" + "\nthis guard" * (one.guarantee == own) for one in prices])
    axes.set(xlabel="guarantee", ylabel="share of attempts", ylim=(-0.02, 1.02))
    drawing.legend(loc="outside right upper", frameon=False)
    return drawing
