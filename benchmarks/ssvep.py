"""The SSVEP figures, each user held out: python benchmarks/ssvep.py DATA [cued] [fbcca]"""

from subjects import command_line, guard_for, subjects  # isort: skip

from proof import show_price
from streamguard.config import load_config, revised


def guards(data, output, config=None, title=None):
    return {n: guard_for(data, output, "ssvep-exo", n, config, title) for n in subjects(data, "ssvep-exo")}


def cued(data, output):
    show_price("beamformer", guards(data, output), (0.03, 0.1))


def fbcca(data, output):
    config = revised(
        load_config("ssvep-exo"),
        model={"architecture": "fbcca", "frequencies_hz": (13, 17, 21)},
        training={"robust": False},
        policy={"guarantee": 0},
    )
    show_price("fbcca", guards(data, output, config, "fbcca"), ())


if __name__ == "__main__":
    arguments = command_line(__doc__, "guards", ("cued", "fbcca"))
    for part in arguments.parts:
        globals()[part](arguments.data, arguments.output)
