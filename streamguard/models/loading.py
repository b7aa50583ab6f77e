"""Classifiers from users' files and from Python objects."""

from pathlib import Path

from streamguard.config import Config, StreamGuardError
from streamguard.models.classifier import Classifier
from streamguard.models.own.foreign import is_skorch

_SUFFIXES = {".pt2": "torch", ".onnx": "onnx", ".skops": "sklearn"}


def adopt(model: object, config: Config) -> Classifier:
    """A user's trained model: a path, a torch module or exported program, or a fitted scikit-learn estimator."""
    if isinstance(model, Classifier):
        return model
    if isinstance(model, str | Path):
        model, name = Path(model), str(model)
        if not model.is_file():
            raise StreamGuardError(f"model file {model} does not exist")
        if model.suffix.lower() not in _SUFFIXES:
            raise StreamGuardError(
                f"{model} is not a .onnx, .pt2 or .skops file. Pickled models (.pt, .pth, .pkl, .joblib) can run "
                "any code and are refused: save it with torch.export.save, torch.onnx.export or skops.io.dump"
            )
        kind = _SUFFIXES[model.suffix.lower()]
    else:
        is_estimator = hasattr(model, "get_params") and hasattr(model, "predict") and not is_skorch(model)
        kind, name = "sklearn" if is_estimator else "torch", "the model"
    try:
        return Classifier.named(kind).adopt(model, config)
    except StreamGuardError as error:
        raise StreamGuardError(f"{name}: {error}") from error
    except Exception as error:  # Three frameworks, each with its own errors.
        raise StreamGuardError(f"cannot load {name}: {' '.join(str(error).split())[:400]}") from error
