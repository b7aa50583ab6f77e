"""An interpreter for the graphs that `pt2` reads. It calls tensor operators and integer arithmetic, nothing else."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from streamguard.config import StreamGuardError
from streamguard.models.own.operators import is_allowed

_ARITHMETIC = ("add", "sub", "mul", "floordiv", "truediv", "mod", "neg", "eq", "ne", "lt", "le", "gt", "ge", "getitem")
DROPOUTS = ("aten.dropout", "aten.dropout_", "aten.feature_dropout", "aten.feature_dropout_")


@dataclass(frozen=True)
class Node:
    name: str
    """The operator, without its overload."""
    call: Callable[..., Any]
    arguments: list[Any]
    keywords: dict[str, Any]
    results: Any

    @classmethod
    def of(cls, target: str, arguments: list[Any], keywords: dict[str, Any], results: Any) -> "Node":
        parts = target.split(".")
        if parts[0] == "_operator" and parts[-1] in _ARITHMETIC:
            return cls(target, getattr(operator, parts[-1]), arguments, keywords, results)
        call = getattr(getattr(torch.ops.aten, parts[1], None), parts[2], None) if len(parts) == 3 else None
        if parts[0] != "aten" or not isinstance(call, torch._ops.OpOverload) or not is_allowed(parts[1], call):
            raise StreamGuardError(
                f"its graph calls {target}, which is not a plain tensor operator that is allowed; export it to ONNX"
            )
        return cls(f"aten.{parts[1]}", call, arguments, keywords, results)

    def argument(self, name: str) -> Any:
        """By its name in the operator's schema; None if it has none such, or it is left at its default."""
        names = [one.name for one in self.call._schema.arguments] if hasattr(self.call, "_schema") else []
        return (dict(zip(names, self.arguments, strict=False)) | self.keywords).get(name)

    def run(self, values: dict[str, Any], call: Callable[..., Any] | None = None) -> None:
        keywords = {key: _resolved(value, values) for key, value in self.keywords.items()}
        _bind(self.results, (call or self.call)(*_resolved(self.arguments, values), **keywords), values)


def references(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from references(item)
    elif isinstance(value, dict) and "ref" in value:
        yield value["ref"]


def needed_for(nodes: list[Node], output: str, known: str) -> list[Node]:
    """The nodes that compute `output` once the value `known` is given."""
    wanted, needed = {output}, []
    for node in reversed(nodes):
        if (wanted - {known}) & set(references(node.results)):
            needed.append(node)
            wanted |= set(references([node.arguments, list(node.keywords.values())]))
    return needed[::-1]


def _resolved(value: Any, values: dict[str, Any]) -> Any:
    if isinstance(value, list):
        return [_resolved(item, values) for item in value]
    if not isinstance(value, dict):
        return value
    if "ref" in value:
        return values[value["ref"]]
    constant = torch.device("cpu") if value["torch"] == "device" else getattr(torch, value["torch"])
    if not isinstance(constant, torch.dtype | torch.memory_format | torch.device | torch.layout):
        raise StreamGuardError(f"its graph names torch.{value['torch']}, which is no dtype or memory format")
    return constant


def _bind(results: Any, outcome: Any, values: dict[str, Any]) -> None:
    if isinstance(results, dict):
        values[results["ref"]] = outcome
    elif isinstance(results, list):
        for result, part in zip(results, outcome or (), strict=False):
            _bind(result, part, values)
