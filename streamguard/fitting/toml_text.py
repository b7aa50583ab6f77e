"""Values as a drafted config spells them."""

import json


def as_toml(value: object) -> str:
    """JSON's strings and lists are TOML's too, but for the one control character that JSON leaves bare."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
