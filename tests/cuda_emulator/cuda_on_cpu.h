// Enough of CUDA C++ to run kernels on a CPU. The threads of a block are fibers that take turns between barriers.
#pragma once
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <vector>

#define __global__
#define __device__
#define __shared__ static  // One block runs at a time. Like real shared memory, it starts with the last one's values.
#define __launch_bounds__(threads)

struct Index {
    unsigned x, y;
};
inline Index threadIdx, blockIdx, blockDim, gridDim;

using std::max;
using std::min;

template <class Value>
Value __ldg(const Value* address) {
    if (reinterpret_cast<std::uintptr_t>(address) % sizeof(Value)) __builtin_trap();  // A GPU faults on this too.
    return *address;
}

template <class Value>
Value atomicAdd(Value* address, Value amount) {
    *address += amount;
    return *address - amount;
}

template <class Value>
void atomicMax(Value* address, Value value) {
    *address = max(*address, value);
}

inline unsigned __dp4a(unsigned left, unsigned right, unsigned sum) {
    for (int shift = 0; shift < 32; shift += 8) sum += (left >> shift & 255) * (right >> shift & 255);
    return sum;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return (std::uint64_t(high) << 32 | low) >> (shift & 31);
}

namespace emulator {

struct Fiber {
    void* place[5];
    bool exists, done;
    char stack[32 * 1024];
};

inline void* scheduler[5];
inline Fiber* running;
inline const std::function<void()>* body;

inline void live();

// swapcontext makes two system calls a switch, so ucontext only starts a fiber.
[[gnu::noinline]] inline void jump(void** to) {
    if (to != running->place || running->exists) __builtin_longjmp(to, 1);
    running->exists = true;
    static ucontext_t start;
    getcontext(&start);
    start.uc_stack = {running->stack, 0, sizeof running->stack};
    makecontext(&start, live, 0);
    setcontext(&start);
}

[[gnu::noipa]] inline void switch_fibers(void** from, void** to) {
    if (!__builtin_setjmp(from)) jump(to);
}

inline void live() {
    for (;; switch_fibers(running->place, scheduler)) (*body)(), running->done = true;
}

// Runs each thread up to its next barrier, in turn. False if they do not all meet at the same barriers.
inline bool run_in_step(unsigned threads, bool backwards, const std::function<void()>& kernel) {
    static std::vector<Fiber> fibers(1024);
    body = &kernel;
    for (unsigned thread = 0; thread < threads; ++thread) {
        fibers[thread].exists &= fibers[thread].done;  // One that a failed launch left at a barrier starts anew.
        fibers[thread].done = false;
    }
    for (;;) {
        unsigned done = 0;
        for (unsigned turn = 0; turn < threads; ++turn) {
            unsigned thread = backwards ? threads - 1 - turn : turn;
            threadIdx = {thread % blockDim.x, thread / blockDim.x};
            switch_fibers(scheduler, (running = &fibers[thread])->place);
            done += running->done;
        }
        running = nullptr;
        if (done) return done == threads;
    }
}

// Blocks alternate the order of their threads, so that a missing barrier shows whichever thread writes.
inline bool run(Index grid, Index block, bool has_barriers, const std::function<void()>& kernel) {
    blockDim = block, gridDim = grid;
    for (blockIdx.y = grid.y; blockIdx.y--;)
        for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) {
            if (has_barriers) {
                if (!run_in_step(block.x * block.y, (blockIdx.x + blockIdx.y) % 2, kernel)) return false;
                continue;
            }
            for (threadIdx.y = 0; threadIdx.y < block.y; ++threadIdx.y)
                for (threadIdx.x = 0; threadIdx.x < block.x; ++threadIdx.x) kernel();
        }
    return true;
}

}  // namespace emulator

inline void __syncthreads() {
    if (!emulator::running) __builtin_trap();  // The kernel is listed as having no barriers.
    emulator::switch_fibers(emulator::running->place, emulator::scheduler);
}
