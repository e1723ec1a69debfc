// Template search on a GPU of sm_72 or later. It includes no header, so NVRTC compiles it as it stands.
//
// Pixels and patterns are bytes, four to a word, and dp4a sums them. The sums are exact for masks of up to 65,536
// pixels, so a flat window scores 0 however bright it is.
//
// A plane is passed as the address of its pixel (0, 0) and its pitch, both multiples of 4. Its edge pixels repeat
// around it for the reach of its patterns and 12 more, so that no kernel that matches needs a bounds test.
//
// A bank is patterns x rows x words. Its rows start with enough masked-out bytes to put the anchor, the pixel that
// lies on the place being scored, at a multiple of 4.

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;

constexpr int DARK_LEVEL = 16;
constexpr int COMPARE_THREADS = 128;
constexpr int STEPS = 9;

struct __align__(8) Word {
    u32 pixels;
    u32 mask;  // 0xFF for each byte that counts
};

struct Moments {
    long long count, sum, spread;  // n, the sum of the pixels, and n squared times their variance
};

struct Bank {
    const Word* words;
    const Moments* moments;
    int patterns, rows, row_words, anchor_x, anchor_y;
    float floor;
};

struct Plane {
    u8* origin;
    int pitch, width, height, border;
};

struct Sums {
    u32 product, total, energy;

    __device__ void add(u32 window, Word word) {
        u32 seen = window & word.mask;
        product = __dp4a(seen, word.pixels, product);
        total = __dp4a(seen, 0x01010101u, total);
        energy = __dp4a(seen, seen, energy);
    }

    __device__ float ncc(Moments pattern, float floor) const {
        long long sum = total;
        float deviation = sqrtf(float(pattern.count * energy - sum * sum));
        float least = fmaxf(floor * float(sum + DARK_LEVEL * pattern.count), 1.0f);
        return float(pattern.count * product - sum * pattern.sum) /
               (fmaxf(deviation, least) * sqrtf(float(pattern.spread)));
    }
};

__device__ inline int clamped(int value, int size) { return min(max(value, 0), size - 1); }

__device__ inline const u32* words_at(Plane plane, int x, int y) {
    return reinterpret_cast<const u32*>(plane.origin + (long long)y * plane.pitch + x);
}

// `channel` counts through grey, saturation, red-green and blue-yellow. A mono frame has one byte a pixel.
extern "C" __global__ void to_channel(const u8* frame, int pixel_bytes, int channel, int pixels, u8* plane) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= pixels) return;
    const u8* pixel = frame + (long long)index * pixel_bytes;
    int blue = pixel[0], green = pixel[pixel_bytes / 2], red = pixel[pixel_bytes - 1];
    plane[index] = channel == 0   ? (3735 * blue + 19235 * green + 9798 * red + 16384) >> 15
                   : channel == 1 ? max(max(blue, green), red) - min(min(blue, green), red)
                   : channel == 2 ? (red + 255 - green) >> 1
                                  : (2 * blue + 510 - green - red) >> 2;
}

// The 5 x 5 binomial filter at every `step`th pixel: 1 denoises, 2 makes the next level. It also fills the border.
extern "C" __global__ void smooth(Plane from, int step, Plane to) {
    int x = int(blockIdx.x * blockDim.x + threadIdx.x) - to.border;
    int y = int(blockIdx.y * blockDim.y + threadIdx.y) - to.border;
    if (x >= to.width + to.border || y >= to.height + to.border) return;
    const int weights[5] = {1, 4, 6, 4, 1};
    int left = step * clamped(x, to.width) - 2, top = step * clamped(y, to.height) - 2, sum = 128;
#pragma unroll
    for (int down = 0; down < 5; ++down) {
        const u8* row = from.origin + (long long)clamped(top + down, from.height) * from.pitch;
#pragma unroll
        for (int across = 0; across < 5; ++across)
            sum += weights[down] * weights[across] * row[clamped(left + across, from.width)];
    }
    to.origin[(long long)y * to.pitch + x] = sum >> 8;
}

// The best pattern's NCC at every pixel. A thread takes four pixels side by side, which share their loads.
extern "C" __global__ void dense_ncc(Plane plane, Bank bank, float* scores) {
    int x = 4 * (blockIdx.x * blockDim.x + threadIdx.x), y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= plane.width || y >= plane.height) return;
    float best[4] = {-2, -2, -2, -2};
    const Word* word = bank.words;
    for (int pattern = 0; pattern < bank.patterns; ++pattern) {
        Sums sums[4] = {};
        for (int row = 0; row < bank.rows; ++row) {
            const u32* window = words_at(plane, x - bank.anchor_x, y - bank.anchor_y + row);
            u32 low = __ldg(window);
#pragma unroll 4
            for (int column = 1; column <= bank.row_words; ++column, ++word) {
                u32 high = __ldg(window + column);
                Word held = *word;
                if (held.mask) {  // The same for a whole warp. Over half of a turned family's canvas is empty.
#pragma unroll
                    for (int shift = 0; shift < 4; ++shift)
                        sums[shift].add(__funnelshift_r(low, high, 8 * shift), held);
                }
                low = high;
            }
        }
#pragma unroll
        for (int shift = 0; shift < 4; ++shift)
            best[shift] = fmaxf(best[shift], sums[shift].ncc(bank.moments[pattern], bank.floor));
    }
#pragma unroll
    for (int shift = 0; shift < 4; ++shift)
        if (x + shift < plane.width) scores[(long long)y * plane.width + x + shift] = best[shift];
}

// Appends each local maximum as (first + y * width + x) << 32 | its score's bits, after a count in peaks[0].
// The count goes on past `capacity`, so that the host can make room and ask again.
extern "C" __global__ void find_peaks(const float* scores, int width, int height, float least, u32 first,
                                      u32 capacity, u64* peaks) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float score = scores[y * width + x];
    if (score < least) return;
    for (int step = 0; step < STEPS; ++step)
        if (scores[clamped(y + step / 3 - 1, height) * width + clamped(x + step % 3 - 1, width)] > score) return;
    u64 slot = atomicAdd(peaks, u64(1));
    if (slot < capacity) peaks[slot + 1] = u64(first + y * width + x) << 32 | __float_as_uint(score);
}

struct Compared {
    float score;
    int step;  // 3 * (down + 1) + across + 1
};

// One pattern's best NCC within a pixel of one place. The grid is places x patterns, of COMPARE_THREADS threads.
extern "C" __global__ void compare_at(Plane plane, Bank bank, const int* places_xy, Compared* compared) {
    __shared__ u32 parts[3 * STEPS][COMPARE_THREADS + 1];  // The spare column keeps the rows on different banks.
    __shared__ float scores[STEPS];
    int thread = threadIdx.x, pattern = blockIdx.y, size = bank.rows * bank.row_words;
    int left = places_xy[2 * blockIdx.x] - bank.anchor_x - 1, top = places_xy[2 * blockIdx.x + 1] - bank.anchor_y - 1;
    int skew = left & 3;
    Sums sums[STEPS] = {};
    for (int index = thread; index < size; index += COMPARE_THREADS) {
        Word word = bank.words[pattern * size + index];
        if (!word.mask) continue;
        int row = index / bank.row_words, column = index - row * bank.row_words;
#pragma unroll
        for (int down = 0; down < 3; ++down) {
            const u32* window = words_at(plane, left - skew, top + row + down) + column;
            u32 middle = __ldg(window + 1);
            u32 low = __funnelshift_r(__ldg(window), middle, 8 * skew);
            u32 high = __funnelshift_r(middle, __ldg(window + 2), 8 * skew);
#pragma unroll
            for (int across = 0; across < 3; ++across)
                sums[3 * down + across].add(__funnelshift_r(low, high, 8 * across), word);
        }
    }
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
        parts[3 * step][thread] = sums[step].product;
        parts[3 * step + 1][thread] = sums[step].total;
        parts[3 * step + 2][thread] = sums[step].energy;
    }
    __syncthreads();
    if (thread < 3 * STEPS) {
        u32 sum = 0;
        for (int other = 0; other < COMPARE_THREADS; ++other) sum += parts[thread][other];
        parts[thread][0] = sum;
    }
    __syncthreads();
    if (thread < STEPS) {
        Sums whole = {parts[3 * thread][0], parts[3 * thread + 1][0], parts[3 * thread + 2][0]};
        scores[thread] = whole.ncc(bank.moments[pattern], bank.floor);
    }
    __syncthreads();
    if (thread == 0) {
        int best = 0;
        for (int step = 1; step < STEPS; ++step)
            if (scores[step] > scores[best]) best = step;
        compared[(long long)blockIdx.x * bank.patterns + pattern] = {scores[best], best};
    }
}

// The histogram under one mask. A place is x, y and the pattern; each has a block of 256 threads.
extern "C" __global__ void count_levels(Plane plane, Bank bank, const int* places, u32* histograms) {
    __shared__ u32 counts[256];
    const int* place = places + 3 * blockIdx.x;
    int size = bank.rows * bank.row_words;
    counts[threadIdx.x] = 0;
    __syncthreads();
    for (int index = threadIdx.x; index < size; index += 256) {
        u32 mask = bank.words[place[2] * size + index].mask;
        int row = index / bank.row_words, column = index - row * bank.row_words;
        const u8* pixels = plane.origin + (long long)(place[1] - bank.anchor_y + row) * plane.pitch +
                           (place[0] - bank.anchor_x + 4 * column);
        for (int byte = 0; byte < 4; ++byte)
            if (mask >> 8 * byte & 1) atomicAdd(&counts[pixels[byte]], 1u);
    }
    __syncthreads();
    histograms[256LL * blockIdx.x + threadIdx.x] = counts[threadIdx.x];
}
