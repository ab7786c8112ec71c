"""How kernels are compiled with Numba."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from sparkcf.kernels.cache import KernelCache

# Numba checks every signed index for a negative value, which costs a third of an inner loop.
unsigned: Any = np.uint64


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function on its first call, and cache it on disk.

    A kernel allocates nothing: it takes its results and its scratch arrays as arguments.
    """
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    # With nothing allocated there is nothing to free, so references need not be counted.
    options["_nrt"] = False
    compiled = numba.njit(**options)(function)
    compiled._cache = KernelCache(f"{function.__module__}.{function.__name__}")
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A helper of kernels that is too small to be worth a call."""
    return numba.njit(inline="always", error_model="numpy")(function)


def _prefetch(context: Any, array: Any, position: Any) -> Any:
    """Start loading array[position]. Never faults, even past the end."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # read, keep close, data
        shape = ir.FunctionType(ir.VoidType(), [address.type] + [cgutils.int32_t] * 3)
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(hint, [address, *flags])

    return numba.void(array, numba.int64), generate


prefetch: Any = intrinsic(_prefetch)
