"""A kernel of its own and PyOpenCL's array operations. It prints a digest of each result."""

import hashlib

import numpy
import pyopencl as cl
import pyopencl.array

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(
    context,
    """
    #include <pyopencl-complex.h>
    kernel void square(global cfloat_t *z) { z[get_global_id(0)] = cfloat_mul(z[get_global_id(0)], z[get_global_id(0)]); }
    """,
).build()

values = numpy.random.default_rng(1).random(4096, dtype=numpy.float32)
x = cl.array.to_device(queue, values)
z = cl.array.to_device(queue, values.view(numpy.complex64))
program.square(queue, z.shape, None, z.data)
for name, result in {"square": z, "axpy": 2 * x + x, "sum": cl.array.sum(x)}.items():
    print(name, hashlib.sha256(result.get().tobytes()).hexdigest()[:16])
