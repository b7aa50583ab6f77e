"""Runs one script of benchmarks/ with little data and few steps: python tiny_benchmarks.py NAME DATA OUTPUT"""

import importlib
import runpy
import sys
import warnings
from functools import partial
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "benchmarks"
sys.path.insert(0, str(FOLDER))

import streamguard  # noqa: E402
from streamguard.attacks.job import Job  # noqa: E402
from streamguard.config import Config, load_config, revised  # noqa: E402

name, data, output = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])


def quick_fit(config, *arguments, fit=streamguard.fit, **options):
    config = config if isinstance(config, Config) else load_config(config)
    return fit(revised(config, training={"steps": min(config.training.steps, 40)}), *arguments, **options)


def script(*arguments):
    sys.argv = [name, *map(str, arguments)]
    runpy.run_path(str(FOLDER / f"{name}.py"), run_name="__main__")


def on_data(*parts):
    script(data, *parts, "-o", output)


def calling(function, *arguments, **constants):
    module = importlib.import_module(name)
    vars(module).update(constants)
    getattr(module, function)(*arguments)


def lifeless():
    module = importlib.import_module(name)
    module.VARIANTS = dict(list(module.VARIANTS.items())[:2])
    sys.argv = [name, str(data), "eegmmidb", "-o", str(output)]
    module.main()


def projection():
    module = importlib.import_module(name)
    everyone = [module.Subject(str(n), *(one.numpy() for one in module.generated(n, 24)), {}, True) for n in range(4)]
    config = module.paper_config(load_config("bci-iv-2a"))
    print(
        module.timed(module.Unit(config, module.PROFILES["quick"], module.leave_one_out(everyone)[0], "eegnet", 0), 2)
    )


RUNS = {
    "daily": partial(on_data, "days"),
    "fuzz": partial(script, 1, "config", "log"),
    "intentions": partial(on_data, "speller"),
    "lifeless": lifeless,
    "live": partial(calling, "latency", output, 2),
    "projection": projection,
    "proof": partial(on_data, "speed"),
    "rigs": partial(on_data, "delay"),
    "risk": partial(on_data, "breaks"),
    "security": partial(on_data, "eegmmidb"),
    "soak": partial(calling, "soak", 200, 40),
    "speed": partial(calling, "measure_preset"),
    "ssvep": partial(on_data, "cued"),
    "stimulus": partial(calling, "gaze", data, output, PEOPLE=("P1",)),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    streamguard.fit, Job.steps = quick_fit, lambda self, usual: 1
    RUNS[name]()
