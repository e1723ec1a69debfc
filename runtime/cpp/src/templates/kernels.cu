// Template search on a GPU of sm_72 or later. The candidates stay on the device from the first stage to the last.
// Pixels and patterns are bytes, four to a word, and dp4a sums them.
#include "kernels.h"

namespace ead::templates::gpu {

__device__ inline int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

// The sums of one word at so many places side by side, from `x` on.
template <int Places>
__device__ inline void add_word(Sums* sums, const Plane& plane, int x, int y, Word word) {
    const int left = x + word.x, skew = left & 3;
    const u32* window =
        reinterpret_cast<const u32*>(plane.origin + (long long)(y + word.y) * plane.pitch + left - skew);
    const u32 middle = __ldg(window + 1);
    const u32 low = __funnelshift_r(__ldg(window), middle, 8 * skew),
              high = __funnelshift_r(middle, __ldg(window + 2), 8 * skew);
#pragma unroll
    for (int place = 0; place < Places; ++place) {
        const u32 seen = __funnelshift_r(low, high, 8 * place) & word.mask;
        sums[place].product = __dp4a(seen, word.pixels, sums[place].product);
        sums[place].total = __dp4a(seen, 0x01010101u, sums[place].total);
        sums[place].energy = __dp4a(seen, seen, sums[place].energy);
    }
}

extern "C" __global__ void to_channel(const u8* frame, int channels, Channel channel, int pixels, u8* plane) {
    const int index = thread_number();
    if (index >= pixels) return;
    const u8* pixel = frame + (long long)index * channels;
    plane[index] = channel_value(channel, pixel[0], pixel[channels / 2], pixel[channels - 1]);
}

// The 5 x 5 binomial filter at every `step`th pixel: 1 denoises, 2 makes the next level. It also fills the border.
extern "C" __global__ void smooth(Plane from, int step, Plane to) {
    const long long index = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    const int x = int(index % to.pitch) - to.border, y = int(index / to.pitch) - to.border;
    if (y >= to.height + to.border) return;
    const int left = step * clamped(x, to.width) - 2, top = step * clamped(y, to.height) - 2;
    int rows[5];
#pragma unroll
    for (int down = 0; down < 5; ++down) {
        const u8* row = from.origin + (long long)clamped(top + down, from.height) * from.pitch;
        const auto at = [&](int across) { return row[clamped(left + across, from.width)]; };
        rows[down] = binomial(at(0), at(1), at(2), at(3), at(4));
    }
    to.origin[(long long)y * to.pitch + x] = (binomial(rows[0], rows[1], rows[2], rows[3], rows[4]) + 128) >> 8;
}

// The best pattern's NCC at every pixel. A thread takes four pixels side by side, which share their loads.
extern "C" __global__ void dense_ncc(const Job* jobs) {
    const Job job = jobs[blockIdx.y];
    const int quads = (job.plane.width + 3) / 4, x = thread_number() % quads * 4, y = thread_number() / quads;
    if (y >= job.plane.height) return;
    float best[4] = {-2, -2, -2, -2};
    for (int index = 0; index < job.pattern_count; ++index) {
        const Pattern pattern = job.patterns[index];
        Sums sums[4] = {};
#pragma unroll 4
        for (int word = 0; word < pattern.words; ++word)
            add_word<4>(sums, job.plane, x, y, job.words[pattern.first_word + word]);
#pragma unroll
        for (int place = 0; place < 4; ++place) {
            const float weight = window_weight<long long>(sums[place].total, sums[place].energy, pattern, job.floor);
            best[place] = fmaxf(best[place], ncc<long long>(sums[place].product, sums[place].total, weight, pattern));
        }
    }
#pragma unroll
    for (int place = 0; place < 4; ++place)
        if (x + place < job.plane.width) job.scores[y * job.plane.width + x + place] = best[place];
}

extern "C" __global__ void find_peaks(const Job* jobs, Area area) {
    const Job& job = jobs[blockIdx.y];
    const int width = job.plane.width, height = job.plane.height, x = thread_number() % width,
              y = thread_number() / width;
    if (y >= height) return;
    const float score = job.scores[y * width + x];
    if (score < LEAST_PEAK) return;
    for (int step = 0; step < STEPS; ++step)
        if (job.scores[clamped(y + step / 3 - 1, height) * width + clamped(x + step % 3 - 1, width)] > score) return;
    if (!is_inspected(area, x, y, job.level)) return;
    const u32 slot = atomicAdd(job.count, 1u);
    if (slot < job.capacity) job.list[slot] = {x, y, score, score >= job.needed[0] ? MAY_MATCH : WEAK};
}

// Of this thread's share of a list, the highest rank under `limit`, or 0.
__device__ inline u64 best_rank(const Job& job, u32 count, u64 limit) {
    u64 best = 0;
    for (u32 index = threadIdx.x; index < count; index += GROUP_THREADS) {
        const Candidate each = job.list[index];
        const u64 ranked = each.prospect == OUTSIDE ? 0 : rank(each, job.plane.width);
        if (ranked < limit && ranked > best) best = ranked;
    }
    return best;
}

// Moves the candidates that are worth it to the next stage's list and level. One block a route.
extern "C" __global__ void __launch_bounds__(GROUP_THREADS) keep_worthy(const Job* jobs, const Job* next_jobs) {
    __shared__ u64 leader;
    const Job job = jobs[blockIdx.y], next = next_jobs[blockIdx.y];
    if (!next.pattern_count) return;
    const u32 count = min(*job.count, job.capacity);
    u64 own = best_rank(job, count, ~0ull), least = 0;
    for (int turn = 0; turn < job.kept; ++turn) {
        if (threadIdx.x == 0) leader = 0;
        __syncthreads();
        if (own) atomicMax(&leader, own);
        __syncthreads();
        least = leader;
        if (own && own == least) own = best_rank(job, count, own);
        __syncthreads();
    }
    for (u32 index = threadIdx.x; index < count; index += GROUP_THREADS) {
        Candidate each = job.list[index];
        if (each.prospect == OUTSIDE || (each.prospect == WEAK && rank(each, job.plane.width) < least)) continue;
        each.x <<= job.level - next.level, each.y <<= job.level - next.level;
        next.list[atomicAdd(next.count, 1u)] = each;
    }
}

// Every pattern's sums at the nine steps. A thread takes a slice of one pattern's words, in one row of steps.
__device__ inline void sum_around(const Job& job, Candidate place, Sums (*sums)[STEPS]) {
    const int slices = max(GROUP_THREADS / (3 * job.pattern_count), 8);
    for (int index = threadIdx.x; index < job.pattern_count * STEPS; index += GROUP_THREADS)
        sums[index / STEPS][index % STEPS] = {};
    __syncthreads();
    for (int task = threadIdx.x; task < 3 * job.pattern_count * slices; task += GROUP_THREADS) {
        const int down = task / slices % 3, index = task / slices / 3;
        const Pattern pattern = job.patterns[index];
        Sums own[3] = {};
#pragma unroll 4
        for (int word = task % slices; word < pattern.words; word += slices)
            add_word<3>(own, job.plane, place.x - 1, place.y + down - 1, job.words[pattern.first_word + word]);
#pragma unroll
        for (int across = 0; across < 3; ++across) {
            Sums& shared = sums[index][3 * down + across];
            atomicAdd(&shared.product, own[across].product);
            atomicAdd(&shared.total, own[across].total);
            atomicAdd(&shared.energy, own[across].energy);
        }
    }
    __syncthreads();
}

__device__ inline void count_levels(const Job& job, Candidate place, Pattern pattern, u32* counts) {
    if (threadIdx.x < 256) counts[threadIdx.x] = 0;
    __syncthreads();
    for (int index = threadIdx.x; index < pattern.words; index += GROUP_THREADS) {
        const Word word = job.words[pattern.first_word + index];
        const u8* pixels = job.plane.origin + (long long)(place.y + word.y) * job.plane.pitch + place.x + word.x;
        for (int byte = 0; byte < 4; ++byte)
            if (word.mask >> 8 * byte & 1) atomicAdd(&counts[pixels[byte]], 1u);
    }
    __syncthreads();
}

// Tries every pattern within a pixel of each candidate, and reports those that have arrived. A block takes one at a
// time.
extern "C" __global__ void __launch_bounds__(GROUP_THREADS) compare(const Job* jobs, Area area, Reports reports) {
    __shared__ Sums sums[MOST_PATTERNS][STEPS];
    __shared__ float scores[MOST_PATTERNS];
    __shared__ int steps[MOST_PATTERNS], best;
    __shared__ u32 counts[256], slot;
    __shared__ Candidate moved;
    const Job job = jobs[blockIdx.y];
    const int thread = threadIdx.x;
    const u32 count = job.pattern_count ? *job.count : 0;
    for (u32 index = blockIdx.x; index < count; index += gridDim.x) {
        Candidate candidate = job.list[index];
        sum_around(job, candidate, sums);
        if (thread < job.pattern_count)
            steps[thread] = best_step<long long>(sums[thread], job.patterns[thread], job.floor, scores[thread]);
        __syncthreads();
        if (thread == 0) {
            best = climb(candidate, scores, steps, job.needed, job.pattern_count, job.plane.width, job.plane.height,
                         job.level, area);
            job.list[index] = moved = candidate;
            slot = job.is_last && candidate.prospect != OUTSIDE ? atomicAdd(reports.count, 1u) : reports.capacity;
        }
        __syncthreads();
        if (slot >= reports.capacity) continue;
        count_levels(job, moved, job.patterns[best], counts);
        Report& report = reports.list[slot];
        if (thread == 0) report.route = blockIdx.y, report.x = moved.x, report.y = moved.y;
        if (thread < 256) report.counts[thread] = counts[thread];
        if (thread < job.pattern_count) report.scores[thread] = scores[thread];
    }
}

}  // namespace ead::templates::gpu
