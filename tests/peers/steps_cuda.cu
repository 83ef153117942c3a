// The usual CUDA answer: one kernel a step, a thousand steps captured in a graph, and that
// replayed.
#include "steps_peer.h"

#include <cstring>

// A large grid gets a shorter graph, so that a brief run can still replay it.
constexpr int GRAPH_STEPS = 1000, LARGE_GRAPH_STEPS = 100, LARGE_CELLS = 1 << 24;

struct Peer {
    int side, axes, graph_steps;
    bool heat;
    void *grids[2];
    cudaStream_t stream;
    cudaGraphExec_t graph;
};

const size_t peer_size = sizeof(Peer);

namespace {

__host__ __device__ constexpr int planes_a_thread(int axes, int known_side) {
    return axes == 3 && known_side >= 128 ? 4 : 1;
}

template <int AXES> __device__ unsigned update(unsigned centre, unsigned sum) {
    return 3 * centre + sum;
}

template <int AXES> __device__ float update(float centre, float sum) {
    return centre + (AXES == 3 ? 0.1f : 0.2f) * (sum - 2 * AXES * centre);
}

// Five points on a square, and seven on a cube.
template <typename Cell, int AXES, int KNOWN_SIDE>
__global__ void stencil(const Cell *__restrict__ source, Cell *__restrict__ target, int side) {
    side = KNOWN_SIDE ? KNOWN_SIDE : side;
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= side || y >= side)
        return;
    const int left = (x > 0 ? x : side) - 1, right = x + 1 < side ? x + 1 : 0;
    const int up = (y > 0 ? y : side) - 1, down = y + 1 < side ? y + 1 : 0;
    // Each thread of a large cube takes a few planes, and carries its column's cells in registers.
    constexpr int PLANES = planes_a_thread(AXES, KNOWN_SIDE);
    const int first = AXES == 3 ? blockIdx.z * PLANES : 0;
    const auto at = [=](int x, int y, int z) { return source[(z * side + y) * side + x]; };
    Cell front = AXES == 3 ? at(x, y, (first > 0 ? first : side) - 1) : 0, centre = at(x, y, first);
#pragma unroll
    for (int z = first; z < first + PLANES; z++) {
        const Cell back = AXES == 3 ? at(x, y, z + 1 < side ? z + 1 : 0) : 0;
        const Cell sum = at(left, y, z) + at(right, y, z) + at(x, up, z) + at(x, down, z);
        target[(z * side + y) * side + x] =
            update<AXES>(centre, AXES == 3 ? sum + front + back : sum);
        front = centre;
        centre = back;
    }
}

template <typename Cell, int AXES, int KNOWN_SIDE> void launch_steps(Peer *peer, long steps) {
    const int side = peer->side, planes = AXES == 3 ? side / planes_a_thread(AXES, KNOWN_SIDE) : 1;
    const dim3 block(32, 8), blocks((side + 31) / 32, (side + 7) / 8, planes);
    for (long step = 0; step < steps; step++)
        stencil<Cell, AXES, KNOWN_SIDE><<<blocks, block, 0, peer->stream>>>(
            static_cast<const Cell *>(peer->grids[step % 2]),
            static_cast<Cell *>(peer->grids[1 - step % 2]), side);
}

// A folded kernel is compiled for its grid, so the usual sizes have kernels of their own here too.
template <typename Cell> void launch_steps(Peer *peer, long steps) {
    if (peer->axes == 2)
        return (peer->side == 256 ? launch_steps<Cell, 2, 256> : launch_steps<Cell, 2, 0>)(peer,
                                                                                           steps);
    switch (peer->side) {
    case 32:
        return launch_steps<Cell, 3, 32>(peer, steps);
    case 64:
        return launch_steps<Cell, 3, 64>(peer, steps);
    case 128:
        return launch_steps<Cell, 3, 128>(peer, steps);
    case 512:
        return launch_steps<Cell, 3, 512>(peer, steps);
    default:
        return launch_steps<Cell, 3, 0>(peer, steps);
    }
}

void launch(Peer *peer, long steps) {
    peer->heat ? launch_steps<float>(peer, steps) : launch_steps<unsigned>(peer, steps);
}

// Every failed call leaves its error behind, so one look after several is enough.
const char *failure() {
    const cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

} // namespace

const char *peer_open(Peer *peer, const Simulation *simulation) {
    peer->side = simulation->side;
    peer->axes = simulation->axes;
    peer->heat = std::strcmp(simulation->kernel, "heat") == 0;
    const size_t cells = size_t(peer->side) * peer->side * (peer->axes == 3 ? peer->side : 1);
    peer->graph_steps = cells > LARGE_CELLS ? LARGE_GRAPH_STEPS : GRAPH_STEPS;
    for (void *&grid : peer->grids)
        cudaMalloc(&grid, sizeof(float) * cells);
    cudaStreamCreate(&peer->stream);
    cudaGraph_t captured = nullptr;
    cudaStreamBeginCapture(peer->stream, cudaStreamCaptureModeGlobal);
    launch(peer, peer->graph_steps);
    cudaStreamEndCapture(peer->stream, &captured);
    cudaGraphInstantiate(&peer->graph, captured, 0);
    cudaGraphDestroy(captured);
    return failure();
}

const char *peer_write(Peer *peer, const void *grid, size_t bytes) {
    cudaMemcpy(peer->grids[0], grid, bytes, cudaMemcpyHostToDevice);
    cudaDeviceSynchronize();
    return failure();
}

const char *peer_run(Peer *peer, long steps) {
    for (long replay = 0; replay < steps / peer->graph_steps; replay++)
        cudaGraphLaunch(peer->graph, peer->stream);
    launch(peer, steps % peer->graph_steps);
    cudaStreamSynchronize(peer->stream);
    return failure();
}

const char *peer_read(Peer *peer, int side, void *grid, size_t bytes) {
    cudaMemcpy(grid, peer->grids[side], bytes, cudaMemcpyDeviceToHost);
    return failure();
}

void peer_close(Peer *peer) {
    if (peer->graph)
        cudaGraphExecDestroy(peer->graph);
    if (peer->stream)
        cudaStreamDestroy(peer->stream);
    for (void *grid : peer->grids)
        cudaFree(grid);
}
