"""Emitting code that works on Numba's arrays."""

from typing import Any

from numba import types as types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from fastmine._kernels.targets import checks_bounds


def element_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any, span: int = 1
) -> Any:
    """Emit the address of flat element `index`. Bounds checks, when on, cover `span` elements."""
    fields = context.make_array(array_type)(context, builder, array)
    if checks_bounds() and span:
        for end in (index, builder.add(index, index.type(span - 1))):
            cgutils.do_boundscheck(context, builder, end, fields.nitems)
    return builder.gep(fields.data, [index])


def array_view(context: Any, builder: Any, array_type: Any, pointer: Any, *shape: Any) -> Any:
    """Emit a C-ordered array over memory that something else keeps alive."""
    view = context.make_array(array_type)(context, builder)
    width = cgutils.intp_t(context.get_abi_sizeof(context.get_data_type(array_type.dtype)))
    strides = [width]
    for size in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], size))
    data = builder.bitcast(pointer, view.data.type)
    populate_array(view, data, shape=list(shape), strides=strides, itemsize=width, meminfo=None)
    return view._getvalue()
