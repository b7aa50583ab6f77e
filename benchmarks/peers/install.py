"""Makes .peers/, an environment with the peer libraries that also sees this one's torch and StreamGuard."""

import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
FOLDER = HERE.parents[1] / ".peers"

venv.create(FOLDER, with_pip=True, clear=True)
subprocess.run([FOLDER / "bin/pip", "install", "-q", "--no-deps", "-r", HERE / "requirements.txt"], check=True)
packages = Path(sysconfig.get_path("purelib", vars={"base": str(FOLDER)}))
shutil.copy(HERE / "without_media.py", packages)
(packages / "streamguard.pth").write_text(
    f"import without_media, site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
)
