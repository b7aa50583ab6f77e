"""HTML pages that need no other file. Everything that a template prints is escaped."""

import base64
import io
import re
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from streamguard.config.files import write_atomically

# A channel called "$x$" is text, not mathematics.
matplotlib.rcParams["text.parse_math"] = False


def figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=120, layout="constrained")


def png(drawing: Figure) -> bytes:
    for axes in drawing.axes:
        axes.spines[["top", "right"]].set_visible(False)
    content = io.BytesIO()
    drawing.savefig(content, format="png")
    return content.getvalue()


def _prose(text: str) -> Markup:
    """What stands between backticks is code."""
    parts = re.split(r"`([^`]+)`", text)
    return Markup().join(Markup("<code>{}</code>").format(one) if place % 2 else one for place, one in enumerate(parts))


def write_page(path: Path, package: str, template: str, **values: Any) -> None:
    """`template` lies in the package's templates/ folder, and extends page.html."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(package), jinja2.PackageLoader("streamguard.reporting")])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["inline"] = lambda content: "data:image/png;base64," + base64.b64encode(content).decode()
    environment.filters["number"] = lambda value, form=".2f": "n/a" if value is None else format(value, form)
    environment.filters["prose"] = _prose
    write_atomically(path, environment.get_template(template).render(**values).encode())
