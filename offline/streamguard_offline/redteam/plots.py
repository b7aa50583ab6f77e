"""An evaluation's figures."""

from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.figure import Figure

from streamguard.bundle.scorecard import Price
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


def frontier(prices: Sequence[Price], own: float) -> Figure:
    drawing = pages.figure(8, 3.4)
    axes = drawing.subplots()
    bounded = [one for one in prices if one.wrong_under_attack is not None]
    axes.plot([one.wrong_accepted for one in prices], [one.right_accepted for one in prices], "o-", label="clean")
    axes.plot(
        [one.wrong_under_attack or 0 for one in bounded],
        [one.right_accepted for one in bounded],
        "s--",
        color="#dc2626",
        label="the most under attack",
    )
    names: dict[tuple[float, float], list[str]] = {}
    for one in prices:
        name = f"{one.guarantee:g}{' (this guard)' if one.guarantee == own else ''}"
        names.setdefault((one.wrong_accepted, one.right_accepted), []).append(name)
    for place, together in names.items():
        axes.annotate(", ".join(together), place, (4, 5), textcoords="offset points")
    axes.set(xlabel="wrong commands, as a share of attempts", ylabel="served on clean signal", ylim=(-0.02, 1.08))
    drawing.legend(loc="outside right upper", frameon=False)
    return drawing
