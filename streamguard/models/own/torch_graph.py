"""A user's PyTorch model, held as its exported graph. That keeps its gradients, features and dropout."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from streamguard.arrays import Values, as_array, as_tensor
from streamguard.config import Config, StreamGuardError
from streamguard.models.classifier import Ability, Classifier, Forward, Masks, Stored
from streamguard.models.own import foreign
from streamguard.models.own.exporting import archive_of
from streamguard.models.own.graph import DROPOUTS, Node, needed_for
from streamguard.models.own.pt2 import read_program

_HEADS = ("aten.linear", "aten.conv1d", "aten.conv2d", "aten.convolution")
Drop = Callable[[Node, Tensor], Tensor]
"""Stands in for a dropout node."""


class TorchGraph(Classifier):
    kind = "torch"
    needs_torch = True

    def __init__(self, stored: Stored, config: Config) -> None:
        self._stored, facts = stored, stored.facts
        self._weights = {name: as_tensor(one) for name, one in stored.arrays.items()}
        self._nodes = [Node.of(*node) for node in facts["nodes"]]
        self._dims, self._dtype = list(facts["dims"]), torch.float64 if facts["dtype"] == "float64" else torch.float32
        foreign.check_input(self._dims, config)
        if any(node.argument("train") is True or node.argument("training") is True for node in self._nodes):
            raise StreamGuardError("it was exported in training mode; call .eval() before torch.export.export")
        dropouts = [node for node in self._nodes if _drops(node)]
        heads = [node for node in self._nodes if node.name in _HEADS]
        self._stem = dropouts[0].arguments[0]["ref"] if dropouts else None
        self._features = heads[-1].arguments[0]["ref"] if heads else None
        self._tail: list[Node] | None = None
        self._probabilities = self._vectorises = False
        self._mask_shapes: list[torch.Size] = []
        """What each dropout of a graph with a fixed batch draws."""
        self._dropouts = dropouts
        self._keep_within(facts.get("ranges", []), config)
        self._find_shortcuts(as_tensor(foreign.probe(config, (self._dims[0] or 1) + 2)))

    @classmethod
    def adopt(cls, model: Any, config: Config) -> Self:
        stored = read_program(model.read_bytes() if isinstance(model, Path) else archive_of(model, config))
        names = stored.facts.pop("outputs")
        with_output = {name: Stored(stored.facts | {"output": name}, stored.arrays) for name in names}
        graph = cls(with_output[names[-1]], config)
        size = graph._dims[0] or 5
        values = graph._evaluate(as_tensor(foreign.probe(config, size)))
        name = foreign.scores_among(
            {one: as_array(foreign.per_class(values[one], size)) for one in names if values[one].ndim}, config
        )
        return graph if name == names[-1] else cls(with_output[name], config)

    def run(self, epochs: Tensor) -> Forward:
        if size := self._dims[0]:
            outputs, *features = self._each(self._answers, [foreign.grouped(epochs, size)])
            logits = foreign.as_logits(outputs[: len(epochs)], self._probabilities)
            return Forward(epochs, logits, features[0][: len(epochs)] if features else None)
        values = self._evaluate(epochs)
        found = values[self._features].flatten(1).float() if self._features else None
        return Forward(epochs, self._logits(values), found, values[self._stem] if self._stem and self._tail else None)

    def dropout_logits(self, forward: Forward, passes: int, masks: Masks) -> Tensor:
        if self._dims[0]:
            return torch.stack([self._passes(one, passes, masks.of(row)) for row, one in enumerate(forward.epochs)])
        epochs = forward.epochs[:, None].expand(-1, passes, -1, -1)
        stem = None if forward.stem is None else forward.stem.repeat_interleave(passes, 0)
        values = self._evaluate(epochs.flatten(0, 1), partial(_dropped, masks), stem)
        logits: Tensor = self._logits(values)
        return logits.reshape(len(epochs), passes, -1)

    def store(self) -> Stored:
        return self._stored

    @classmethod
    def restore(cls, stored: Stored, config: Config) -> Self:
        return cls(stored, config)

    def _keep_within(self, ranges: list[list[Any]], config: Config) -> None:
        """Outside the shapes that it was exported for, an operator may read past its tensors."""
        shape = foreign.arrange(torch.zeros(1, *config.input_shape), self._dims).shape
        for axis, (least, most) in enumerate(ranges):
            if axis == 0 and (least > 1 or most):
                self._dims[0] = least
            elif axis and not least <= shape[axis] <= (most or math.inf):
                raise StreamGuardError(
                    f"axis {axis} of its input was exported for sizes from {least} to {most or 'any'}, but the config "
                    f"gives {shape[axis]}; check signal.channels, signal.rate_hz and epochs.length_s"
                )

    def _each(self, run: Callable[..., tuple[Tensor, ...]], groups: list[Tensor]) -> list[Tensor]:
        """A fixed batch at a time. vmap does all at once, and the graph still sees only its own shapes."""
        if self._vectorises and len(groups[0]) > 1:
            return [part.flatten(0, 1) for part in torch.vmap(run)(*groups)]
        return [torch.cat(parts) for parts in zip(*map(run, *groups), strict=True)]

    def _answers(self, batch: Tensor, drop: Drop | None = None) -> tuple[Tensor, ...]:
        values = self._evaluate(batch, drop)
        outputs = foreign.per_class(values[self._stored.facts["output"]], len(batch))
        return (outputs, values[self._features].flatten(1).float()) if self._features else (outputs,)

    def _passes(self, epoch: Tensor, passes: int, masks: Masks) -> Values:
        size, drawn = self._dims[0], []
        for node, shape in zip(self._dropouts, self._mask_shapes, strict=True):
            kept = masks.apply(torch.ones(passes, -(-shape.numel() // size)), node.argument("p"))
            drawn.append(foreign.grouped(kept, size).flatten(1)[:, : shape.numel()].unflatten(1, shape))

        def once(*own: Tensor) -> tuple[Tensor, ...]:
            remaining = iter(own)
            return self._answers(epoch.expand(size, -1, -1), lambda _, values: values * next(remaining))[:1]

        return foreign.as_logits(self._each(once, drawn)[0][:passes], self._probabilities)

    def _logits(self, values: dict[str, Any]) -> Values:
        return foreign.as_logits(values[self._stored.facts["output"]], self._probabilities)

    def _evaluate(self, epochs: Tensor, drop: Drop | None = None, stem: Tensor | None = None) -> dict[str, Any]:
        values: dict[str, Any] = dict(self._weights)
        # A copy, since a graph may work in place.
        arranged = foreign.arrange(epochs, self._dims).to(self._dtype, copy=True)
        values[self._stored.facts["input"]] = arranged.contiguous()
        if stem is not None:
            values[self._stem or ""] = stem
        for node in self._nodes if stem is None else self._tail or []:
            node.run(values, partial(_called, drop, node) if drop and _drops(node) else None)
        return values

    def _find_shortcuts(self, epochs: Tensor) -> None:
        """Learn by trial what this graph allows: features, a stem that runs once, vmap, gradients."""
        batch = epochs[: self._dims[0]]
        values = self._evaluate(batch)
        if self._features and len(values[self._features]) != len(batch):
            self._features = None
        outputs = foreign.in_batches(lambda one: self._answers(one)[0], epochs, self._dims[0])
        self._probabilities = foreign.are_probabilities(outputs)

        def answers() -> Tensor:
            forward = self.run(epochs)
            masks = Masks([[row] for row in range(len(epochs))])
            return (
                torch.cat([forward.logits, self.dropout_logits(forward, 3, masks).flatten(1)], 1)
                if self._stem
                else forward.logits
            )

        if self._dims[0]:
            self._mask_shapes = [_mask_shape(node, values[node.arguments[0]["ref"]]) for node in self._dropouts]
            expected, self._vectorises = answers(), True
            self._vectorises = _agrees(answers, expected)
        elif self._stem and len(stem := values[self._stem]) == len(epochs):
            self._tail = needed_for(self._nodes, self._stored.facts["output"], self._stem)
            if not _agrees(lambda: self._logits(self._evaluate(epochs, stem=stem)), self._logits(values)):
                self._tail = None
        abilities: dict[Ability, object] = {"dropout": self._stem, "features": self._features}
        abilities["gradients"] = self._has_gradients(epochs)
        if self._vectorises and not abilities["gradients"]:
            self._vectorises = False
            abilities["gradients"] = self._has_gradients(epochs)
        self.abilities = frozenset(name for name, has in abilities.items() if has)

    def _has_gradients(self, epochs: Tensor) -> bool:
        try:
            with torch.enable_grad():
                torch.autograd.grad(self.run(epochs.requires_grad_()).logits.sum(), epochs)
        except RuntimeError:
            return False
        return True


def _agrees(attempt: Callable[[], Tensor], expected: Tensor) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.allclose(attempt(), expected, rtol=1e-3, atol=1e-4)
    except (RuntimeError, IndexError):
        return False


def _drops(node: Node) -> bool:
    return node.name in DROPOUTS and 0 < node.argument("p") < 1


def _called(drop: Drop, node: Node, values: Tensor, *_: object, **__: object) -> Tensor:
    return drop(node, values)


def _mask_shape(node: Node, values: Tensor) -> torch.Size:
    return torch.Size([*values.shape[:2], *[1] * (values.ndim - 2)]) if "feature" in node.name else values.shape


def _dropped(masks: Masks, node: Node, values: Tensor) -> Values:
    return values * masks.apply(values.new_ones(_mask_shape(node, values)), node.argument("p"))
