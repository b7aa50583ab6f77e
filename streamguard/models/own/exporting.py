"""From a torch model as a user holds it in Python, to the archive that `torch.export.save` writes."""

import copy
import io
from typing import Any

import torch
from torch import Tensor, nn

from streamguard.arrays import as_tensor
from streamguard.config import Config, StreamGuardError
from streamguard.models.own import foreign
from streamguard.models.own.class_order import class_order


def archive_of(model: Any, config: Config) -> bytes:
    program = model if isinstance(model, torch.export.ExportedProgram) else _exported(_unwrapped(model, config), config)
    if any(isinstance(node.target, torch._ops.HigherOrderOperator) for node in program.graph.nodes):
        program = program.run_decompositions({})
    archive = io.BytesIO()
    torch.export.save(program, archive)
    return archive.getvalue()


def _unwrapped(model: Any, config: Config) -> nn.Module:
    """Out of a skorch or braindecode classifier, DataParallel and torch.compile."""
    if foreign.is_skorch(model):
        if not model.initialized_:
            raise StreamGuardError("it has not been trained; fit it, or call initialize() and load_params()")
        if (classes := getattr(model, "classes", None)) is not None:
            order = class_order(list(classes), config)
            if order != sorted(order):
                raise StreamGuardError(f"its classes are {list(classes)}; list them in that order in epochs.classes")
        return _unwrapped(model.module_, config)
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module, config)
    if isinstance(model, torch.jit.ScriptModule):
        raise StreamGuardError("it is TorchScript, which torch cannot export; pass the nn.Module that it was made from")
    if not isinstance(model, nn.Module):
        raise StreamGuardError(f"a {type(model).__name__} is no model; pass an nn.Module with its weights loaded")
    return _unwrapped(model._orig_mod, config) if hasattr(model, "_orig_mod") else model


def _exported(model: nn.Module, config: Config) -> torch.export.ExportedProgram:
    is_double = any(weight.dtype == torch.float64 for weight in model.parameters())
    dtype = torch.float64 if is_double else torch.float32
    module = copy.deepcopy(model).cpu().eval()
    module = module if is_double else module.float()
    epochs = foreign.in_bands(as_tensor(foreign.probe(config, 2)), config).to(dtype).contiguous()
    return torch.export.export(module, (_as_taken(module, epochs),), dynamic_shapes=({0: torch.export.Dim.AUTO},))


def _as_taken(module: nn.Module, epochs: Tensor) -> Tensor:
    """A module does not declare its input, and many want an extra axis of length one."""
    errors = []
    for candidate in (epochs, epochs[:, None], epochs[..., None]):
        try:
            module(candidate.clone())
        except Exception as error:  # The user's own code.
            errors.append(" ".join(str(error).split())[:200])
        else:
            return candidate
    raise StreamGuardError(
        f"it fails on one tensor of shape {tuple(epochs.shape)} (batch, channels, times). Check signal.channels, "
        "signal.rate_hz and epochs.length_s, or pass torch.export.export(model, (example,)) with an example of the "
        f"shape that it takes. It said: {errors[0]}"
    )
