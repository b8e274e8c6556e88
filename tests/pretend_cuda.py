"""A CUDA device with no GPU: tensors keep real CPU data, say that they are on cuda:0, and obey CUDA's rules.

    with pretend_cuda() as log:
        ...
    assert log.syncs.total() <= 2

It refuses mixed devices and `.numpy()` on the device, sends every `is_cpu` branch the GPU's way, and counts
kernels and host waits. It does not have CUDA's rounding, its kernel tables for each dtype, or its timing.
Like any torch mode, it holds only in the thread that entered it.
"""

import sys
from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA = torch.device("cuda", 0)

_DEVICE_ATTRIBUTES = {"device": CUDA, "is_cpu": False, "is_cuda": True}
_BOOKKEEPING = {"__set__", "__repr__", "_has_compatible_shallow_copy_type", "_parse_to", "device", "copy_"}
_MAY_MIX_DEVICES = {"view_as", "expand_as", "backward", "as_tensor"}
_NOT_KERNELS = {"_unsafe_view", "_local_scalar_dense", "scalar_tensor", "lift_fresh"}
_WAITS = {  # the host needs their value, or the size of their result
    "_local_scalar_dense",
    "_unique2",
    "allclose",
    "bincount",
    "equal",
    "masked_select",
    "nonzero",
    "unique_consecutive",
}


class Log:
    """Counters, most of them keyed by the line of the package that was running."""

    def __init__(self):
        self.active = False  # whether the call now running is on the device
        self.ops = Counter()  # kernels
        self.syncs = Counter()  # times that the host waited for the device
        self.uploads = Counter()  # copies to the device
        self.kinds = Counter()  # kernels, by operator and dtypes
        self.no_kernel = Counter()  # operators that CUDA lacks; meaningful on a CUDA build of torch
        self.largest = Counter()  # bytes of the largest result
        self.written = Counter()  # bytes of all results

    def clear(self):
        for counter in vars(self).values():
            if isinstance(counter, Counter):
                counter.clear()


@contextmanager
def pretend_cuda(count=True):
    """Yields a `Log`. Without `count`, the rules hold but kernels are not counted, which is faster."""
    log = Log()
    with ExitStack() as stack:
        stack.enter_context(patch("torch.cuda.device_count", lambda: 1))
        stack.enter_context(patch("torch.cuda.is_bf16_supported", lambda **_: True))
        if count:
            stack.enter_context(_Kernels(log))
        stack.enter_context(_Rules(log))
        yield log


def _storage(tensor):
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        if tensor.layout != torch.strided:
            tensor = tensor._values() if tensor.is_sparse else tensor.values()
        return tensor.untyped_storage()


def _on_device(value):
    """The mark is on the storage, so that views share it."""
    return isinstance(value, Tensor) and getattr(_storage(value), "pretend", False)


def _mark(tensor):
    _storage(tensor).pretend = True
    return tensor


def _names_cuda(value):
    return isinstance(value, torch.device | str) and str(value).split(":")[0] == "cuda"


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _site():
    """The innermost line of the package on the stack."""
    frame = sys._getframe(1)
    while frame and "/mg2rag_pyg/" not in frame.f_code.co_filename:
        frame = frame.f_back
    return f"{frame.f_code.co_filename.split('/mg2rag_pyg/')[-1]}:{frame.f_lineno}" if frame else "?"


class _Rules(TorchFunctionMode):
    """Tracks which tensors are on the device, and raises where CUDA would."""

    def __init__(self, log):
        super().__init__()
        self.log = log

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = getattr(func, "__name__", "")
        first = args[0] if args else None
        if name == "__get__":
            attribute = getattr(func.__self__, "__name__", "")
            if attribute in _DEVICE_ATTRIBUTES and _on_device(first):
                return _DEVICE_ATTRIBUTES[attribute]
            return func(*args, **kwargs)
        if name in _BOOKKEEPING:
            return func(*args, **kwargs)
        if name in ("numpy", "__array__") and _on_device(first):
            raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
        if name == "tolist" and _on_device(first):
            self.log.syncs[f"tolist {_site()}"] += 1
            return func(first)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._move(func, name, args, kwargs)
        return self._compute(func, name, args, kwargs)

    def _call(self, func, args, kwargs, on_device):
        self.log.active = on_device
        try:
            return func(*args, **kwargs)
        finally:
            self.log.active = False

    def _move(self, func, name, args, kwargs):
        tensor, was_on_device = args[0], _on_device(args[0])
        if name in ("cpu", "cuda"):
            result, to_device = tensor, name == "cuda"
        else:
            targets = [a for a in (*args[1:], *kwargs.values()) if isinstance(a, torch.device | str | Tensor)]
            to_device = _on_device(targets[0]) or _names_cuda(targets[0]) if targets else was_on_device
            args, kwargs = tree_map(lambda a: "cpu" if _names_cuda(a) else a, (args, kwargs))
            result = self._call(func, args, kwargs, to_device and was_on_device)
        if to_device != was_on_device:
            (self.log.uploads if to_device else self.log.syncs)[f"copy {_site()}"] += 1
            result = result.clone()
        return _mark(result) if to_device else result

    def _compute(self, func, name, args, kwargs):
        tensors = _tensors((args, kwargs))
        on_host = [tensor for tensor in tensors if not _on_device(tensor)]
        to_device = len(on_host) < len(tensors)
        if name in ("__getitem__", "__setitem__"):
            self._check_index(args[0], args[1])
        elif to_device and any(tensor.dim() for tensor in on_host) and name not in _MAY_MIX_DEVICES:
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but found cuda:0 and cpu ({name}, {_site()})"
            )
        if name in ("__getitem__", "__setitem__", "view_as", "expand_as"):
            to_device = _on_device(args[0])
        elif kwargs.get("device") is not None:
            to_device = _names_cuda(kwargs["device"])

        if _names_cuda(kwargs.get("device")):
            kwargs["device"] = "cpu"
            if name in ("tensor", "as_tensor") and not (args and _on_device(args[0])):
                self.log.uploads[f"{name} {_site()}"] += 1
                return _mark(func(*args, **kwargs).clone())
        result = self._call(func, args, kwargs, to_device)
        if to_device:
            given = [_storage(tensor) for tensor in on_host]
            for tensor in _tensors(tuple(result) if isinstance(result, tuple) else result):
                if not any(_storage(tensor) is storage for storage in given):
                    _mark(tensor)
        return result

    def _check_index(self, tensor, index):
        if not _on_device(tensor):
            if any(_on_device(part) and part.dim() for part in _tensors(index)):
                raise RuntimeError(
                    "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
                )
            return
        for part in index if isinstance(index, tuple) else (index,):
            if isinstance(part, list) or (isinstance(part, Tensor) and part.dim() and not _on_device(part)):
                self.log.uploads[f"index {_site()}"] += 1
                return


class _Kernels(TorchDispatchMode):
    """Counts the operators that run on the device."""

    def __init__(self, log):
        super().__init__()
        self.log = log

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if not self.log.active:
            return result
        name = func.overloadpacket.__name__
        if _makes_host_wait(func, name, args, kwargs):
            self.log.syncs[f"{name} {_site()}"] += 1
        if not func.is_view and "empty" not in name and name not in _NOT_KERNELS:
            self._count(func, args, result)
        key = "SparseCsrCUDA" if any(getattr(a, "layout", None) == torch.sparse_csr for a in args) else "CUDA"
        if not torch._C._dispatch_has_computed_kernel_for_dispatch_key(func.name(), key):
            self.log.no_kernel[f"{func} {key}"] += 1
        return result

    def _count(self, func, args, result):
        site = _site()
        self.log.ops[site] += 1
        self.log.kinds[str(func), tuple(dict.fromkeys(map(_kind, _tensors(args))))] += 1
        for tensor in _tensors(result):
            if tensor.layout == torch.strided:
                size = tensor.numel() * tensor.element_size()
                self.log.largest[site] = max(self.log.largest[site], size)
                self.log.written[site] += size


def _kind(tensor):
    return str(tensor.dtype).removeprefix("torch.") + ("" if tensor.layout == torch.strided else "/csr")


def _makes_host_wait(func, name, args, kwargs):
    if name in ("index", "index_put_"):
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    if func is torch.ops.aten.repeat_interleave.Tensor:
        return not kwargs.get("output_size")
    return name in _WAITS
