// A SYCL program for capture: one kernel on buffers, and one on a pointer into USM.
#include <sycl/sycl.hpp>

#include <cstdio>
#include <numeric>
#include <vector>

int main() {
    constexpr size_t n = 4096;
    sycl::queue queue;
    std::vector<float> values(n);
    std::iota(values.begin(), values.end(), 0.0F);
    {
        sycl::buffer buffer(values);
        queue.submit([&](sycl::handler &handler) {
            sycl::accessor x(buffer, handler);
            handler.parallel_for<class Halve>(n, [=](sycl::id<1> i) { x[i] *= 0.5F; });
        });
    }
    float *heap = sycl::malloc_device<float>(n, queue), *middle = heap + n / 2;
    queue.copy(values.data(), heap, n).wait();
    queue.parallel_for<class Fold>(n / 2, [=](sycl::id<1> i) { middle[i] += heap[i]; }).wait();
    queue.copy(heap, values.data(), n).wait();
    sycl::free(heap, queue);
    std::printf("%.1f\n", std::accumulate(values.begin(), values.end(), 0.0));
}
