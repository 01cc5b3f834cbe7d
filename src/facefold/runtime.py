"""An ONNX model as a function of one batch."""

import os
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from types import ModuleType
from typing import Any

import numpy as np

from facefold.devices import Choice, device_choice
from facefold.errors import UserError
from facefold.progress import LOGGED

_SMALL_BYTES = 16 * 2**20
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_TRIAL_SIDE = 64  # For a model that takes images of any size.
_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}


def _import_onnxruntime() -> ModuleType:
    """Its import would store a device id, and start a thread that uploads telemetry."""
    is_set = "ORT_DISABLE_TELEMETRY" in os.environ
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
    finally:
        if not is_set:
            del os.environ["ORT_DISABLE_TELEMETRY"]
    return onnxruntime


onnxruntime = _import_onnxruntime()


class Runtime:
    """Safe to call from several threads. `inner` names a tensor to give after the output, and
    `fixed` has the usual values of any inputs beside the batch.

    `device` is a choice of device, or None for the one in force. It then holds `cpu` or `cuda:N`.
    """

    def __init__(
        self,
        model: bytes,
        inner: str | None = None,
        device: str | None = "cpu",
        fixed: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self._model, self._inner, self._fixed = model, inner, dict(fixed or {})
        model += _as_output(inner) if inner else b""
        choice = device_choice(device)
        onnxruntime.disable_telemetry_events()
        self.device, self._session = "cpu", _session(model, [_CPU])
        inputs = [each for each in self._session.get_inputs() if each.name not in self._fixed]
        kind = inputs[0].type.removeprefix("tensor(").removesuffix(")") if inputs else None
        if len(inputs) != 1 or kind not in _TYPES:
            found = ", ".join(f"{each.name}: {each.type}" for each in inputs)
            raise UserError(f"The model must take one tensor of floats or bytes, not ({found}).")
        self._name, self.type = inputs[0].name, _TYPES[kind]
        self._outputs = [self._session.get_outputs()[0].name, *filter(None, [inner])]
        self.shape = [
            side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape
        ]
        if _wants_cuda(choice):
            self._move_to_gpu(model, choice)

    def __reduce__(self) -> tuple[Any, ...]:
        # A session cannot be pickled.
        return Runtime, (self._model, self._inner, self.device, self._fixed)

    def _move_to_gpu(self, model: bytes, choice: Choice) -> None:
        """The provider may be installed without its libraries, a GPU, or kernels for the GPU."""
        on_cpu, index = self._session, choice.gpus[0] if choice.gpus else 0
        # In full float32, and with kernels that are not chosen by the clock, so that scores repeat.
        options = {"device_id": index, "use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}
        try:
            with redirect_stdout(sys.stderr):
                onnxruntime.preload_dlls()  # Those that came with torch.
            self._session = _session(model, [(_CUDA, options), _CPU])
            if _CUDA not in self._session.get_providers():
                raise UserError("Its CUDA provider does not load.")
            self(np.zeros((1, *(side or _TRIAL_SIDE for side in self.shape[1:]))))
            self.device = f"cuda:{index}"
        except UserError as error:
            if choice.insists_on_gpu:
                raise UserError(f"ONNX Runtime cannot use {choice}; choose cpu. {error}") from None
            LOGGED.notice(f"ONNX Runtime cannot use the GPU, so the CPU is used. {error}")
            self._session = on_cpu

    def __call__(self, batch: np.ndarray, **others: np.ndarray) -> np.ndarray:
        """The first output, as (len(batch), values). `others` stand in for `fixed` values."""
        size = self.shape[0] or len(batch)
        filled = np.ascontiguousarray(batch, self.type)
        if missing := -len(batch) % size:  # A fixed batch size is filled up with repeats.
            filled = np.resize(filled, (len(batch) + missing, *batch.shape[1:]))
        try:
            runs = [
                self._session.run(self._outputs, {self._name: part, **self._fixed, **others})
                for part in filled.reshape(-1, size, *batch.shape[1:])
            ]
        except Exception as error:
            raise UserError(f"The model cannot take {batch.shape}: {_brief(error)}") from None
        outputs = np.block([[values.reshape(size, -1) for values in run] for run in runs])
        return outputs[: len(batch)].astype(np.float32)


def _wants_cuda(choice: Choice) -> bool:
    is_installed = _CUDA in onnxruntime.get_available_providers()
    if choice.kind == "mps" or len(choice.gpus) > 1:
        raise UserError(
            f"A bundle runs on the CPU or one CUDA GPU, not {choice}; choose cpu or cuda."
        )
    if choice.kind == "cuda" and not is_installed:
        raise UserError(
            f"The device is {choice}, but this ONNX Runtime has no CUDA provider; install "
            "onnxruntime-gpu in place of onnxruntime, or choose cpu."
        )
    return is_installed and choice.kind != "cpu"


def _session(model: bytes, providers: list[Any]) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # A small model gains nothing from more threads, and video has other work for the cores.
    options.intra_op_num_threads = 1 if len(model) < _SMALL_BYTES else 0
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:  # Its own fallback writes to standard output.
        return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
    except Exception as error:  # Its errors share no base of their own.
        raise UserError(f"ONNX Runtime cannot load the model: {_brief(error)}") from None


def _as_output(name: str) -> bytes:
    """ModelProto{graph{output{name}}}. Protocol buffers merge when they are laid end to end, and
    importing `onnx` would cost more than a small audit."""
    message = name.encode()
    for field in (1, 12, 7):
        message = bytes([field << 3 | 2, len(message)]) + message
    return message


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
