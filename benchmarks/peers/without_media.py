"""Empty stand-ins for torchaudio and torchvision.

The peers import both, though nothing that is compared or timed uses them, and their wheels do not load beside a
CPU build of torch.
"""

import sys
from importlib.machinery import ModuleSpec


class _Finder:
    def find_spec(self, name, path=None, target=None):
        return ModuleSpec(name, self, is_package=True) if name.split(".")[0] in ("torchaudio", "torchvision") else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        def missing(name):
            if name.startswith("__"):
                raise AttributeError(name)
            return type(name, (), {})

        module.__getattr__ = missing


sys.meta_path.insert(0, _Finder())
