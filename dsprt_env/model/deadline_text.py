"""A deadline's fields as one line of text, such as `gamma:mean=30,std=5`.

What follows the colon is an inline table of TOML, without its braces.
"""

import json
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json


def fields_from_text(text: str) -> Any:
    """The fields that a line of text, or JSON, gives. They are not checked here."""
    kind, _, fields = text.partition(":")
    try:
        if text.startswith("{"):
            return from_json(text)
        fields = re.sub(r"(?<!\d)\.(?=\d)", "0.", fields)  # TOML wants 0.5 where people type .5
        return {"kind": kind.strip(), **tomllib.loads(f"fields = {{{fields}}}")["fields"]}
    except (ValueError, RecursionError):
        raise ValueError(
            f"cannot read {text[:60]!r}; write it like gamma:mean=30,std=5 or as JSON"
        ) from None


def text_from_fields(fields: Mapping[str, Any]) -> str:
    """The text that `fields_from_text` reads, with numbers to twelve digits."""
    pairs = [f"{name}={_value_text(value)}" for name, value in fields.items() if name != "kind"]
    return f"{fields['kind']}:{','.join(pairs)}" if pairs else str(fields["kind"])


def _value_text(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{','.join(map(_value_text, value))}]"
    if isinstance(value, Mapping):  # a component of a mixture
        text = text_from_fields(value)
        return json.dumps(text) if "'" in text else f"'{text}'"  # it may have components too
    return f"{value:.12g}"
