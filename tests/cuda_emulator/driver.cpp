// A libcuda.so.1 that shows one GPU of sm_87 and runs the source of kernels.cu on the CPU, so that the real launch code
// and the real cuda-bindings can be tested without a GPU. It is strict: work waits until its stream is synchronised,
// new memory holds junk and ends at a guard page, and every call needs a current context.
#include <sys/mman.h>
#include <unistd.h>

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

#include "cuda_on_cpu.h"
#include "kernels.cu"

namespace {

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, INVALID_IMAGE = 200, INVALID_CONTEXT, NOT_FOUND = 500, LAUNCH_FAILED = 719 };

using Work = std::function<void()>;
using Stream = std::deque<std::function<bool()>>;

struct Kernel {
    std::function<Work(void**)> bind;  // copies the arguments, as a launch does
    bool has_barriers;
};

template <class... Arguments, size_t... Numbers>
Work bound(void (*function)(Arguments...), void** values, std::index_sequence<Numbers...>) {
    return [function, copied = std::tuple(*static_cast<Arguments*>(values[Numbers])...)] { std::apply(function, copied); };
}

template <class... Arguments>
Kernel kernel(void (*function)(Arguments...), bool has_barriers) {
    return {[=](void** values) { return bound(function, values, std::index_sequence_for<Arguments...>()); }, has_barriers};
}

const std::map<std::string, Kernel> kernels = {
    {"to_channel", kernel(to_channel, false)}, {"smooth", kernel(smooth, false)},
    {"dense_ncc", kernel(dense_ncc, false)},   {"find_peaks", kernel(find_peaks, false)},
    {"compare_at", kernel(compare_at, true)},  {"count_levels", kernel(count_levels, true)},
};

const size_t PAGE = sysconf(_SC_PAGESIZE);
std::mutex lock;
std::map<char*, size_t> allocations;
thread_local std::vector<void*> contexts;
int retained;

size_t whole_pages(size_t size) { return (size + PAGE - 1) / PAGE * PAGE; }

bool is_allocated(char* address, size_t size) {
    auto after = allocations.upper_bound(address);
    return after != allocations.begin() && (--after, address + size <= after->first + after->second);
}

template <class Call>
int in_context(Call call) {
    std::lock_guard guard(lock);
    return contexts.empty() || !retained ? int(INVALID_CONTEXT) : int(call());
}

int queue_for(char* address, size_t size, Stream* stream, Work work) {
    return in_context([&] {
        if (!is_allocated(address, size)) return INVALID_VALUE;
        stream->push_back([work] { return work(), true; });
        return SUCCESS;
    });
}

int allocate(char** address, size_t size) {
    return in_context([&] {
        size_t padded = (size + 7) / 8 * 8, pages = whole_pages(padded);
        auto start = static_cast<char*>(mmap(nullptr, pages + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        if (!size || start == MAP_FAILED) return size ? OUT_OF_MEMORY : INVALID_VALUE;
        mprotect(start + PAGE, pages, PROT_READ | PROT_WRITE);
        std::memset(start + PAGE, 0xA5, pages);
        allocations[*address = start + PAGE + pages - padded] = size;
        return SUCCESS;
    });
}

int release(char* address) {
    return in_context([&] {
        if (!allocations.count(address)) return INVALID_VALUE;
        size_t size = allocations.extract(address).mapped();
        munmap(address - reinterpret_cast<size_t>(address) % PAGE - PAGE, whole_pages(size) + 2 * PAGE);
        return SUCCESS;
    });
}

int launch(const Kernel* kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
           unsigned block_z, unsigned shared_bytes, Stream* stream, void** arguments, void** extra) {
    return in_context([&] {
        if (!grid_x || !grid_y || grid_y > 65535 || !(block_x * block_y > 0) || block_x * block_y > 1024 ||
            grid_z != 1 || block_z != 1 || shared_bytes || extra)
            return INVALID_VALUE;
        stream->push_back([=, work = kernel->bind(arguments)] {
            return emulator::run({grid_x, grid_y}, {block_x, block_y}, kernel->has_barriers, work);
        });
        return SUCCESS;
    });
}

int synchronise(Stream* stream) {
    return in_context([&] {
        for (; !stream->empty(); stream->pop_front())
            if (!stream->front()()) return LAUNCH_FAILED;
        return SUCCESS;
    });
}

template <class Function>
void* entry(Function function) {
    return reinterpret_cast<void*>(+function);
}

const std::map<std::string, void*> entries = {
    {"cuInit", entry([](unsigned) { return 0; })},
    {"cuDriverGetVersion", entry([](int* version) { return *version = 13000, 0; })},
    {"cuDeviceGet", entry([](int* device, int number) { return *device = number, number ? 101 : 0; })},
    {"cuDeviceGetAttribute", entry([](int* value, int name, int) { return *value = name == 75 ? 8 : 7, 0; })},
    {"cuDevicePrimaryCtxRetain", entry([](void** context, int) { return *context = &retained, ++retained, 0; })},
    {"cuDevicePrimaryCtxRelease", entry([](int) { return --retained, 0; })},
    {"cuCtxGetCurrent", entry([](void** context) { return *context = contexts.empty() ? nullptr : contexts.back(), 0; })},
    {"cuCtxPushCurrent", entry([](void* context) { return contexts.push_back(context), 0; })},
    {"cuCtxPopCurrent", entry([](void**) { return in_context([] { return contexts.pop_back(), 0; }); })},
    {"cuCtxGetDevice", entry([](int* device) { return in_context([=] { return *device = 0; }); })},
    {"cuModuleLoadData", entry([](const void** module, const char* image) {
         return in_context([=] { return *module = &kernels, std::memcmp(image, "\177ELF", 4) ? INVALID_IMAGE : SUCCESS; });
     })},
    {"cuModuleUnload", entry([](void*) { return in_context([] { return 0; }); })},
    {"cuModuleGetFunction", entry([](const Kernel** function, void*, const char* name) {
         return in_context([=] { return kernels.count(name) ? (*function = &kernels.at(name), SUCCESS) : NOT_FOUND; });
     })},
    {"cuStreamCreate", entry([](Stream** stream, unsigned) { return in_context([=] { return *stream = new Stream, 0; }); })},
    {"cuStreamDestroy", entry([](Stream* stream) { return in_context([=] { return delete stream, 0; }); })},
    {"cuStreamSynchronize", entry(synchronise)},
    {"cuMemAlloc", entry(allocate)},
    {"cuMemFree", entry(release)},
    {"cuMemsetD8Async", entry([](char* to, unsigned char value, size_t size, Stream* stream) {
         return queue_for(to, size, stream, [=] { std::memset(to, value, size); });
     })},
    {"cuMemcpyHtoDAsync", entry([](char* to, const char* from, size_t size, Stream* stream) {
         return queue_for(to, size, stream, [to, staged = std::string(from, size)] { staged.copy(to, staged.size()); });
     })},
    {"cuMemcpyDtoHAsync", entry([](char* to, char* from, size_t size, Stream* stream) {
         return queue_for(from, size, stream, [=] { std::memcpy(to, from, size); });
     })},
    {"cuLaunchKernel", entry(launch)},
};

}  // namespace

extern "C" int cuGetProcAddress_v2(const char* name, void** function, int, unsigned long long, int* status) {
    *function = entries.count(name) ? entries.at(name) : nullptr;
    if (status) *status = !*function;
    return SUCCESS;
}
