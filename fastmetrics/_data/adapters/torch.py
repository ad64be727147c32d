"""PyTorch's tensors."""

import sys
from typing import Any

import numpy as np

from fastmetrics._data.adapters import refused
from fastmetrics._data.adapters.base import Adapter, Numbers
from fastmetrics._data.adapters.numpy import encode_array, read_array
from fastmetrics._data.chunks import Chunk
from fastmetrics._data.groups import Groups
from fastmetrics._data.shapes import check_shape
from fastmetrics._runtime.backend import kernels
from fastmetrics._runtime.typing import Array, Flags


class TorchTensor(Adapter):
    def read_numbers(self, value: Any, name: str) -> Numbers:
        try:  # asking first whether NumPy can view it takes longer than scoring a short one
            array = (value.detach() if value.requires_grad else value).numpy()
        except (TypeError, RuntimeError):
            return _read_other_numbers(value, name)
        return read_array(array, name)

    def with_axis_last(self, value: Any, axis: int | str) -> Any:
        if isinstance(axis, str):
            return super().with_axis_last(value, axis)
        return value.movedim(axis, -1)

    def read_key(self, value: Any, name: str) -> Groups:
        tensor, missing = _dense_tensor(value, name)
        return encode_array(_as_array(tensor), missing, name=name)


TENSOR = TorchTensor()


def _read_other_numbers(value: Any, name: str) -> Numbers:
    torch = sys.modules["torch"]
    tensor, missing = _dense_tensor(value, name)
    if tensor.dtype != torch.bfloat16:
        return read_array(_as_array(tensor), name, missing)
    check_shape(tuple(tensor.shape), name)
    bits = tensor.resolve_neg().view(torch.int16).numpy()
    return kernels.Column([[Chunk(bits, missing, bfloat16=True)]])


def _dense_tensor(tensor: Any, name: str) -> tuple[Any, Flags | None]:
    """An ordinary tensor on the CPU, and its mask if it had one."""
    torch = sys.modules["torch"]
    if not tensor.is_cpu:
        raise ValueError(f"{name} is on {tensor.device}. Move it to the CPU with {name}.cpu().")
    if tensor.is_nested:
        raise ValueError(f"{name} is not a rectangular array: it is a nested tensor.")
    if tensor.layout != torch.strided:
        raise refused.sparse_data(name)
    if torch.masked.is_masked_tensor(tensor):
        return tensor.get_data().detach(), np.logical_not(tensor.get_mask().numpy())
    return (tensor.dequantize() if tensor.is_quantized else tensor.detach()), None


def _as_array(tensor: Any) -> Array:
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()  # NumPy lacks most of these types
    return np.asarray(tensor.numpy(force=True))
