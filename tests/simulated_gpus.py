"""GPUs without a GPU. Tensors stay on the CPU, but carry a device, and refuse to be mixed as real ones do."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import torch
from accelerate import dispatch_model
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from tests.oracle import FINAL_NORMS

CPU = torch.device("cpu")
_MOVES = (torch.Tensor.to, torch.Tensor.cpu, torch.Tensor.cuda)
_READS = ("item", "tolist", "nonzero", "equal", "__bool__", "__int__", "__float__", "__index__")
_IN_PLACE = ("__setitem__", "__iand__", "__ior__", "__iadd__", "__imul__")


def _device(given):
    device = torch.device("cuda", given) if isinstance(given, int) else torch.device(given)
    return torch.device("cuda", device.index or 0) if device.type == "cuda" else device


def _place_of(tensor):
    """It is kept on the storage, so that views and parameters share it."""
    return getattr(tensor.untyped_storage(), "place", CPU)


def _placed(result, device):
    for tensor in tree_leaves(result):
        if isinstance(tensor, torch.Tensor) and not hasattr(tensor.untyped_storage(), "place"):
            tensor.untyped_storage().place = device
    return result


class SimulatedGpus(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.free_bytes = 80e9
        self.fits = lambda ids: True  # given each batch of token ids; False runs out of memory
        self.batches = []  # the shape of each that fitted
        self.calls = []  # the name of every operation
        self.kernels = []  # of those on a GPU that compute something, unlike a view
        self.reads = []  # of those that bring a value to the host, and so wait for the GPU
        self.cudnn_was_allowed = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = getattr(function, "__name__", "")
        if name == "__get__" and (attribute := function.__self__.__name__) in ("device", "is_cpu", "is_cuda"):
            place = _place_of(args[0])
            return place if attribute == "device" else attribute == f"is_{place.type}"
        if function in _MOVES:
            return self._move(name, *args, **kwargs)
        if name == "__deepcopy__":
            return _placed(function(*args), _place_of(args[0]))
        if name in ("__get__", "__set__", "_has_compatible_shallow_copy_type", "_parse_to"):
            return function(*args, **kwargs)
        if function is torch.autograd.grad:  # it crosses devices, and each gradient lies where its input does
            gradients = zip(function(*args, **kwargs), args[1], strict=True)
            return tuple(_placed(gradient.clone(), _place_of(input_)) for gradient, input_ in gradients)
        self.calls.append(name)
        place = self._common_place(name, args, kwargs)
        if kwargs.get("device") is not None:
            place = _device(kwargs["device"])
            kwargs["device"] = CPU
        if place != CPU:
            self._watch(name, args)
            if name == "mm" and kwargs.pop("out_dtype", None):  # only CUDA has this form
                assert args[0].dtype == args[1].dtype != torch.float32
                args = [matrix.float() for matrix in args]
            if name == "histc":  # only CUDA's takes integers
                args = [args[0].float(), *args[1:]]
        result = function(*args, **kwargs)
        if place != CPU:
            self._count(name + "_" * ("out" in kwargs), result)
        return _placed(result, place)

    def _count(self, name, result):
        tensors = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        is_new = any(not hasattr(tensor.untyped_storage(), "place") for tensor in tensors)
        is_in_place = (name.endswith("_") and not name.endswith("__")) or name in _IN_PLACE
        if name in _READS:
            self.reads.append(name)
        elif is_new or is_in_place:
            self.kernels.append(name)

    def _watch(self, name, args):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy")
        if name == "scaled_dot_product_attention":
            self.cudnn_was_allowed.add(torch.backends.cuda.cudnn_sdp_enabled())
        if name == "embedding":
            if not self.fits(args[0]):
                raise torch.OutOfMemoryError("CUDA out of memory")
            self.batches.append(tuple(args[0].shape))

    def _common_place(self, name, args, kwargs):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if name == "copy_":
            tensors = tensors[:1]
        if name == "__getitem__":  # indices may be on the CPU
            tensors = [tensors[0], *(index for index in tensors[1:] if _place_of(index) != CPU)]
        places = {_place_of(tensor) for tensor in tensors if tensor.dim() or _place_of(tensor) != CPU}
        if len(places) > 1:
            raise RuntimeError(f"{name}: expected all tensors to be on the same device, but found {places}")
        return places.pop() if places else CPU

    def _move(self, name, tensor, *args, device=None, dtype=None, copy=False, **_):
        place = {"cpu": CPU, "cuda": _device(0)}.get(name, _place_of(tensor))
        for argument in (*args, device):
            if isinstance(argument, torch.Tensor):
                place = _place_of(argument)
                dtype = argument.dtype
            elif isinstance(argument, torch.dtype):
                dtype = argument
            elif argument is not None and not isinstance(argument, bool):
                place = _device(argument)
        moved = tensor.to(dtype or tensor.dtype, copy=copy or place != _place_of(tensor))
        if place != CPU:
            self._count(name, moved)
        elif _place_of(tensor) != CPU:
            self.reads.append(name)
        return _placed(moved, place)


@contextmanager
def simulated_gpus(gpus=None):
    gpus = gpus or SimulatedGpus()
    facts = {"memory_reserved": lambda _: 0, "memory_allocated": lambda _: 0, "get_device_capability": lambda _: (9, 0)}
    # Newer versions of transformers choose how to run a mixture of experts by these.
    facts["get_device_properties"] = lambda _: SimpleNamespace(memory_clock_rate=2_619_000, memory_bus_width=5120)
    facts["is_current_stream_capturing"] = lambda: False
    with mock.patch.multiple(torch.cuda, mem_get_info=lambda _: (int(gpus.free_bytes), 0), **facts), gpus:
        yield gpus


def spread(network, blocks, second_from=1):
    """As `device_map="auto"` does: the first blocks on one GPU, and the others and the final norm on the next."""
    body, _, own = blocks.rpartition(".")
    placed = {}
    for name, _ in network.named_modules():
        parent, _, last = name.rpartition(".")
        if parent == blocks:
            placed[name] = int(int(last) >= second_from)
        elif name and f"{body}.".startswith(f"{parent}.".lstrip(".")) and not f"{body}.{own}.".startswith(f"{name}."):
            is_tied = network.get_output_embeddings().weight is network.get_input_embeddings().weight
            is_head = network.get_submodule(name) is network.get_output_embeddings()
            placed[name] = int(not is_tied if is_head else last in FINAL_NORMS)
    return dispatch_model(network, {name: f"cuda:{index}" for name, index in placed.items()}, main_device="cuda:0")
