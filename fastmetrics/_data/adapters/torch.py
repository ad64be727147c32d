"""PyTorch's tensors."""

import sys
from typing import Any

import numpy as np

from fastmetrics._data.adapters import refused
from fastmetrics._data.adapters.base import Adapter, Numbers
from fastmetrics._data.adapters.numpy import as_chunk, encode_array, read_array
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
            chunk = self.read_any_shape(value, name)
            check_shape(chunk.values.shape, name)
            return kernels.Column([[chunk]])
        return read_array(array, name)

    def read_any_shape(self, value: Any, name: str) -> Chunk:
        torch = sys.modules["torch"]
        tensor, missing = _dense_tensor(value, name)
        if tensor.dtype == torch.bfloat16:
            return Chunk(tensor.resolve_neg().view(torch.int16).numpy(), missing, bfloat16=True)
        is_half = tensor.dtype == torch.float16
        return as_chunk(tensor.numpy(force=True) if is_half else _as_array(tensor), name, missing)

    def with_axis_last(self, value: Any, axis: int | str) -> Any:
        if isinstance(axis, str):
            return super().with_axis_last(value, axis)
        return value.movedim(axis, -1)

    def read_key(self, value: Any, name: str) -> Groups:
        tensor, missing = _dense_tensor(value, name)
        return encode_array(_as_array(tensor), missing, name=name)


TENSOR = TorchTensor()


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
