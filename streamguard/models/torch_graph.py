"""A user's PyTorch model, held as its exported graph. That keeps its gradients, features and dropout."""

import copy
import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from streamguard.config import Config, StreamGuardError
from streamguard.models import foreign
from streamguard.models.classifier import Ability, Classifier, Forward, Masks, Stored
from streamguard.models.graph import DROPOUTS, Node, needed_for
from streamguard.models.pt2 import read_program

_HEADS = ("aten.linear", "aten.conv1d", "aten.conv2d", "aten.convolution")


class TorchGraph(Classifier):
    kind = "torch"

    def __init__(self, stored: Stored, config: Config) -> None:
        self._stored, facts = stored, stored.facts
        self._nodes = [Node.of(*node) for node in facts["nodes"]]
        self._dims, self._dtype = list(facts["dims"]), torch.float64 if facts["dtype"] == "float64" else torch.float32
        foreign.check_input(self._dims, config)
        if any(node.argument("train") is True or node.argument("training") is True for node in self._nodes):
            raise StreamGuardError("it was exported in training mode; call .eval() before torch.export.export")
        dropouts = [node for node in self._nodes if node.name in DROPOUTS and 0 < node.argument("p") < 1]
        heads = [node for node in self._nodes if node.name in _HEADS]
        self._stem = dropouts[0].arguments[0]["ref"] if dropouts else None
        self._features = heads[-1].arguments[0]["ref"] if heads else None
        self._tail: list[Node] | None = None
        self._probabilities = False
        self._find_shortcuts(foreign.probe(config, (self._dims[0] or 1) + 2))

    @classmethod
    def adopt(cls, model: Any, config: Config) -> Self:
        if isinstance(model, Path):
            return cls(read_program(model.read_bytes()), config)
        if not isinstance(model, nn.Module | torch.export.ExportedProgram):
            raise StreamGuardError(f"a {type(model).__name__} is no torch module, exported program or estimator")
        program = model
        if isinstance(model, nn.Module):
            module = copy.deepcopy(model).cpu().eval()
            dtype = next((weight.dtype for weight in module.parameters()), torch.float32)
            program = torch.export.export(
                module, (foreign.probe(config, 2).to(dtype),), dynamic_shapes=({0: torch.export.Dim.AUTO},)
            )
        assert isinstance(program, torch.export.ExportedProgram)
        if any(isinstance(node.target, torch._ops.HigherOrderOperator) for node in program.graph.nodes):
            program = program.run_decompositions({})
        archive = io.BytesIO()
        torch.export.save(program, archive)
        return cls(read_program(archive.getvalue()), config)

    def run(self, epochs: Tensor) -> Forward:
        if self._dims[0] is not None:
            return Forward(epochs, foreign.in_batches(self._whole, epochs, self._dims[0]))
        values = self._evaluate(epochs)
        features = values[self._features].flatten(1).float() if self._features else None
        return Forward(
            epochs, self._logits(values), features, values[self._stem] if self._stem and self._tail else None
        )

    def dropout_logits(self, forward: Forward, passes: int, masks: Masks) -> Tensor:
        epochs = forward.epochs[:, None].expand(-1, passes, -1, -1)
        if self._dims[0] is not None:
            # One epoch at a time, so that each draws from its own generator whatever the padding.
            runs = (partial(self._whole, masks=masks.of(row)) for row in range(len(epochs)))
            return torch.stack(
                [foreign.in_batches(run, one, self._dims[0]) for run, one in zip(runs, epochs, strict=True)]
            )
        stem = None if forward.stem is None else forward.stem.repeat_interleave(passes, 0)
        return self._logits(self._evaluate(epochs.flatten(0, 1), masks, stem)).reshape(len(epochs), passes, -1)

    def store(self) -> Stored:
        return self._stored

    @classmethod
    def restore(cls, stored: Stored, config: Config) -> Self:
        return cls(stored, config)

    def _whole(self, epochs: Tensor, masks: Masks | None = None) -> Tensor:
        return self._logits(self._evaluate(epochs, masks))

    def _logits(self, values: dict[str, Any]) -> Tensor:
        return foreign.as_logits(values[self._stored.facts["output"]], self._probabilities)

    def _evaluate(self, epochs: Tensor, masks: Masks | None = None, stem: Tensor | None = None) -> dict[str, Any]:
        values: dict[str, Any] = dict(self._stored.tensors)
        # A copy, since a graph may work in place.
        values[self._stored.facts["input"]] = (
            foreign.arrange(epochs, self._dims).to(self._dtype, copy=True).contiguous()
        )
        if stem is not None:
            values[self._stem or ""] = stem
        for node in self._nodes if stem is None else self._tail or []:
            node.run(values, _dropout(node, masks) if masks and node.name in DROPOUTS else None)
        return values

    def _find_shortcuts(self, epochs: Tensor) -> None:
        """Learn by trial what this graph allows: any batch size, a stem that runs once, features, gradients."""
        size, output = self._dims[0], self._stored.facts["output"]
        outputs = foreign.in_batches(lambda batch: self._evaluate(batch)[output], epochs, size)
        self._probabilities = foreign.are_probabilities(outputs.reshape(len(epochs), -1))

        def agrees(attempt: Callable[[], Tensor]) -> bool:
            try:
                result = attempt()
                return result.shape == outputs.shape and torch.allclose(result, outputs, rtol=1e-3, atol=1e-4)
            except (RuntimeError, IndexError):
                return False

        abilities: set[Ability] = {"dropout"} if self._stem else set()
        if size is None or agrees(lambda: self._evaluate(epochs)[output]):
            self._dims[0], values = None, self._evaluate(epochs)
            if self._features and len(values[self._features]) == len(epochs):
                abilities.add("features")
            else:
                self._features = None
            if self._stem and len(values[self._stem]) == len(epochs):
                self._tail, stem = needed_for(self._nodes, output, self._stem), values[self._stem]
                if not agrees(lambda: self._evaluate(epochs, stem=stem)[output]):
                    self._tail = None
        try:
            with torch.enable_grad():
                torch.autograd.grad(self.run(epochs.requires_grad_()).logits.sum(), epochs)
            abilities.add("gradients")
        except RuntimeError:
            pass
        self.abilities = frozenset(abilities)


def _dropout(node: Node, masks: Masks) -> Callable[..., Tensor]:
    def drop(values: Tensor, *_: object, **__: object) -> Tensor:
        rate = node.argument("p")
        if not 0 < rate < 1:
            return values
        if "feature" in node.name:
            return values * masks.apply(values.new_ones(*values.shape[:2], *[1] * (values.ndim - 2)), rate)
        return masks.apply(values, rate)

    return drop
