"""Guards that many tests share are fitted once for all workers and runs, until the code or the day changes."""

import datetime
import hashlib
from functools import cache, wraps

from rig import ROOT
from streamguard import Bundle

SOURCES = ("streamguard/**/*.py", "client/**/*.py", "configs/*", "constraints.txt", "tests/conftest.py", "tests/rig.py")


@cache
def folder():
    sources = b"".join(path.read_bytes() for pattern in SOURCES for path in sorted(ROOT.glob(pattern)))
    return ROOT / ".pytest_cache/guards" / f"{datetime.date.today()}-{hashlib.sha256(sources).hexdigest()[:16]}"


def kept(fit):
    @wraps(fit)
    def load():
        if not (path := folder() / f"{fit.__name__}.sg").exists():
            fit().save(path)
        return Bundle.load(path)

    return load
