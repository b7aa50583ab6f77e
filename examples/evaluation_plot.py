"""From recordings to a security curve: python examples/evaluation_plot.py [PLOT.png]

The recordings here are synthetic. Give the paths of your own instead.
"""

import sys

import streamguard
import streamguard_offline

guard = streamguard.fit("synthetic", ["synthetic:1", "synthetic:2", "synthetic:3"])
guard = streamguard.calibrate(guard, ["synthetic:7:1"])
result = streamguard_offline.evaluate(
    guard, ["synthetic:7:2:60"], attacks=["pgd", "adaptive"], epsilons=[0.03, 0.1, 0.3], trials=5, sustained=False
)
print(result)
curves = result.to_frame().pivot(index="epsilon", columns="attack", values="wrong_accepts")
axes = curves.plot(logx=True, marker="o", ylabel="right commands turned", title=f"{result.data} EEG")
axes.figure.savefig(sys.argv[1] if sys.argv[1:] else "evaluation.png")
