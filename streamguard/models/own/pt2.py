"""Reading a `torch.export` archive into plain data.

`torch.export.load` unpickles parts of the archive and evaluates expressions from it, so a hostile file can run
any code. This reads only the graph's JSON and the weights' raw bytes.
"""

import io
import json
import re
import zipfile
from typing import Any

import torch
from torch import Tensor

from streamguard.arrays import as_array
from streamguard.config import StreamGuardError, limits
from streamguard.models.classifier import Stored
from streamguard.models.own.foreign import n_classes_among

_DTYPES = {1: "uint8", 2: "int8", 3: "int16", 4: "int32", 5: "int64", 6: "float32", 7: "float32", 8: "float64"}
_DTYPES |= {10: "complex64", 11: "complex128", 12: "bool", 13: "float32"}
_HALVES = {6: "float16", 13: "bfloat16"}
"""How these are stored. They run in 32 bits, since a processor lacks many operators for 16."""
_MEMORY_FORMATS = {1: "contiguous_format", 2: "channels_last", 3: "channels_last_3d", 4: "preserve_format"}
_KEYWORD = 2


def read_program(content: bytes) -> Stored:
    """Facts: `input`, `dims`, `ranges`, `dtype`, `outputs`, and `nodes` as [operator, arguments, keywords, results]."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > limits.MAX_BUNDLE_BYTES:
            raise StreamGuardError(f"it unpacks to more than {limits.MAX_BUNDLE_BYTES} bytes")
        files = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    if "data/weights/model_weights_config.json" not in files:
        raise StreamGuardError("it is not an archive from torch.export.save in PyTorch 2.9 or later")
    program = json.loads(files["models/model.json"])
    module, ranges = program["graph_module"], program["range_constraints"]
    tensors, inputs = {}, []
    for spec in module["signature"]["input_specs"]:
        ((kind, details),) = spec.items()
        if kind == "user_input":
            inputs.append(details["arg"]["as_tensor"]["name"])
        elif kind in ("parameter", "buffer", "tensor_constant"):
            tensors[details["arg"]["name"]] = as_array(_tensor(files, details[f"{kind}_name"]))
        else:
            raise StreamGuardError(f"its graph has an input of kind {kind}; expected only the epochs and weights")
    if len(inputs) != 1:
        raise StreamGuardError(f"it takes {len(inputs)} inputs; expected only the epochs")
    graph = module["graph"]
    meta = graph["tensor_values"][inputs[0]]
    returned = [spec["user_output"]["arg"] for spec in module["signature"]["output_specs"] if "user_output" in spec]
    tensors_out = {
        one["as_tensor"]["name"]: graph["tensor_values"][one["as_tensor"]["name"]]
        for one in returned
        if "as_tensor" in one
    }
    outputs = {name: one for name, one in tensors_out.items() if _DTYPES[one["dtype"]].startswith("float")}
    if not outputs:
        raise StreamGuardError("it has no output of floats; make it return its logits or probabilities")
    bounds = [_range(size, ranges) for size in meta["sizes"]]
    facts = {
        "input": inputs[0],
        "dims": [least if least == most else None for least, most in bounds],
        "ranges": bounds,
        "dtype": _DTYPES[meta["dtype"]],
        "outputs": list(outputs),
        "classes": n_classes_among([[size.get("as_int") for size in one["sizes"]] for one in outputs.values()]),
        "nodes": [
            _node(node)
            for node in graph["nodes"]
            if "assert" not in node["target"] and "sym_constrain" not in node["target"]
        ],
    }
    return Stored(facts, tensors)


def _range(size: dict[str, Any], ranges: dict[str, Any]) -> list[int | None]:
    """The sizes that an axis was exported for. torch writes a least size of 2 where it means any."""
    if "as_int" in size:
        return [size["as_int"]] * 2
    symbol = re.fullmatch(r"Symbol\('(\w+)'[^()]*\)", size["as_expr"]["expr_str"])
    if not symbol or symbol[1] not in ranges:
        return [size["as_expr"]["hint"]["as_int"]] * 2
    least, most = ranges[symbol[1]]["min_val"] or 1, ranges[symbol[1]]["max_val"]
    return [least if least > 2 else 1, most]


def _tensor(files: dict[str, bytes], name: str) -> Tensor:
    for folder in ("weights", "constants"):
        entry = json.loads(files[f"data/{folder}/model_{folder}_config.json"])["config"].get(name)
        if entry and entry["use_pickle"]:
            raise StreamGuardError(f"{name} is stored as a pickle, which could run any code; use plain tensors")
        if entry:
            meta, raw = entry["tensor_meta"], bytearray(files[f"data/{folder}/{entry['path_name']}"])
            dtype, sizes = getattr(torch, _DTYPES[meta["dtype"]]), [size["as_int"] for size in meta["sizes"]]
            if not raw:
                return torch.zeros(sizes, dtype=dtype)
            strides, offset = [stride["as_int"] for stride in meta["strides"]], meta["storage_offset"]["as_int"]
            stored = torch.frombuffer(raw, dtype=getattr(torch, (_DTYPES | _HALVES)[meta["dtype"]]))
            return stored.as_strided(sizes, strides, offset).to(dtype).contiguous().clone()
    raise StreamGuardError(f"the archive lacks the tensor {name}")


def _node(node: dict[str, Any]) -> list[Any]:
    if "higher_order" in node["target"]:
        raise StreamGuardError(
            f"its graph uses {node['target']}; save program.run_decompositions({{}}) instead, or export it to ONNX"
        )
    arguments = [_value(one["arg"]) for one in node["inputs"] if one.get("kind") != _KEYWORD]
    keywords = {one["name"]: _value(one["arg"]) for one in node["inputs"] if one.get("kind") == _KEYWORD}
    results = [_value(output) for output in node["outputs"]]
    return [
        node["target"].removeprefix("torch.ops."),
        arguments,
        keywords,
        results[0] if len(results) == 1 else results,
    ]


def _value(argument: dict[str, Any]) -> Any:
    """JSON values stand for themselves; {"ref": name} is a result, and {"torch": name} a constant of torch."""
    ((kind, value),) = argument.items()
    match kind:
        case "as_int" | "as_ints" | "as_bool" | "as_bools" | "as_string" | "as_strings":
            return value
        case "as_float":
            return float(value)
        case "as_floats":
            return [float(one) for one in value]
        case "as_none":
            return None
        case "as_device":
            return {"torch": "device"}
        case "as_layout":
            return {"torch": "strided"}
        case "as_name":
            return {"ref": value}
        case "as_tensor":
            return {"ref": value["name"]}
        case "as_tensors":
            return [{"ref": one["name"]} for one in value]
        case "as_sym_int" | "as_sym_bool" | "as_sym_float" | "as_optional_tensor":
            return _value(value)
        case "as_sym_ints" | "as_sym_bools" | "as_sym_floats" | "as_optional_tensors":
            return [_value(one) for one in value]
        case "as_scalar_type":
            return {"torch": _DTYPES[value]}
        case "as_memory_format":
            return {"torch": _MEMORY_FORMATS[value]}
    raise StreamGuardError(f"its graph has an argument of kind {kind}, which is not supported; export it to ONNX")
