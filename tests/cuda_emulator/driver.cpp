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

using namespace ead::templates::gpu;

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, INVALID_IMAGE = 200, INVALID_CONTEXT, NOT_FOUND = 500, LAUNCH_FAILED = 719,
       CAPTURE_UNSUPPORTED = 900, CAPTURE_INVALIDATED };

using Work = std::function<void()>;
using Graph = std::deque<std::function<bool()>>;

struct Stream {
    Graph waiting, recorded;
    bool is_recording = false, is_spoilt = false;

    void push_back(std::function<bool()> work) { (is_recording ? recorded : waiting).push_back(work); }
};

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
    {"keep_worthy", kernel(keep_worthy, true)}, {"compare", kernel(compare, true)},
};

const size_t PAGE = sysconf(_SC_PAGESIZE);
std::mutex lock;
using Memory = std::map<char*, size_t>;
Memory on_device, pinned;
thread_local Stream* recording;
thread_local std::vector<void*> contexts;
int retained;
long waits, bytes_up, bytes_down;

size_t whole_pages(size_t size) { return (size + PAGE - 1) / PAGE * PAGE; }

bool is_in(const Memory& allocations, char* address, size_t size) {
    auto after = allocations.upper_bound(address);
    return after != allocations.begin() && (--after, address + size <= after->first + after->second);
}

// Waiting and allocating are not allowed while a graph is recorded, and spoil it.
bool spoils() { return recording && (recording->is_spoilt = true); }

template <class Call>
int in_context(Call call) {
    std::lock_guard guard(lock);
    return contexts.empty() || !retained ? int(INVALID_CONTEXT) : int(call());
}

int queue_for(char* address, size_t size, Stream* stream, Work work) {
    return in_context([&] {
        if (!is_in(on_device, address, size)) return INVALID_VALUE;
        stream->push_back([=] { return is_in(on_device, address, size) && (work(), true); });
        return SUCCESS;
    });
}

template <Memory& allocations>
int allocate(char** address, size_t size) {
    return in_context([&] {
        if (spoils()) return CAPTURE_UNSUPPORTED;
        size_t padded = (size + 15) / 16 * 16, pages = whole_pages(padded);
        auto start = static_cast<char*>(mmap(nullptr, pages + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        if (!size || start == MAP_FAILED) return size ? OUT_OF_MEMORY : INVALID_VALUE;
        mprotect(start + PAGE, pages, PROT_READ | PROT_WRITE);
        std::memset(start + PAGE, 0xA5, pages);
        allocations[*address = start + PAGE + pages - padded] = size;
        return SUCCESS;
    });
}

template <Memory& allocations>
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
        if (spoils()) return CAPTURE_UNSUPPORTED;
        for (++waits; !stream->waiting.empty(); stream->waiting.pop_front())
            if (!stream->waiting.front()()) return LAUNCH_FAILED;
        return SUCCESS;
    });
}

// Pinned memory is read when the stream gets there, and other memory at once, which a graph cannot do.
int copy_up(char* to, char* from, size_t size, Stream* stream) {
    bytes_up += size;
    if (is_in(pinned, from, size)) return queue_for(to, size, stream, [=] { std::memcpy(to, from, size); });
    if (spoils()) return CAPTURE_UNSUPPORTED;
    return queue_for(to, size, stream, [to, staged = std::string(from, size)] { staged.copy(to, staged.size()); });
}

int copy_down(char* to, char* from, size_t size, Stream* stream) {
    bytes_down += size;
    if (!is_in(pinned, to, size) && spoils()) return CAPTURE_UNSUPPORTED;
    return queue_for(from, size, stream, [=] { std::memcpy(to, from, size); });
}

int begin_recording(Stream* stream, int) {
    return in_context([=] {
        if (!stream || stream->is_recording) return CAPTURE_UNSUPPORTED;
        return (recording = stream)->is_recording = true, SUCCESS;
    });
}

int end_recording(Stream* stream, Graph** graph) {
    return in_context([=] {
        Graph recorded = std::exchange(stream->recorded, {});
        stream->is_recording = false, recording = nullptr;
        if (std::exchange(stream->is_spoilt, false)) return CAPTURE_INVALIDATED;
        return *graph = new Graph(recorded), SUCCESS;
    });
}

int replay(Graph* graph, Stream* stream) {
    return in_context([=] {
        for (auto& work : *graph) stream->push_back(work);
        return SUCCESS;
    });
}

int forget(Graph* graph) { return in_context([=] { return delete graph, 0; }); }

}  // namespace

// What is called without cuda-bindings.
extern "C" {
int cuInit(unsigned) { return 0; }
int cuGetExportTable(const void** table, const void*) { return *table = nullptr, INVALID_VALUE; }  // NVRTC asks.
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuDeviceGet(int* device, int number) { return *device = number, number ? 101 : 0; }
int cuDeviceGetName(char* name, int, int) { return std::strcpy(name, "Emulated GPU"), 0; }
int cuDeviceGetAttribute(int* value, int name, int) { return *value = name == 75 ? 8 : name == 76 ? 7 : 2, 0; }
int cuCtxGetDevice(int* device) { return in_context([=] { return *device = 0; }); }
void emulator_counts(long* counts) {
    counts[0] = waits, counts[1] = bytes_up, counts[2] = bytes_down, counts[3] = on_device.size() + pinned.size();
}
int cuLaunchHostFunc(Stream* stream, void (*function)(void*), void* data) {
    return in_context([=] { return stream->push_back([=] { return function(data), true; }), 0; });
}
}

namespace {

template <class Function>
void* entry(Function function) {
    return reinterpret_cast<void*>(+function);
}

const std::map<std::string, void*> entries = {
    {"cuInit", entry(cuInit)},
    {"cuDeviceGet", entry(cuDeviceGet)},
    {"cuDeviceGetAttribute", entry(cuDeviceGetAttribute)},
    {"cuCtxGetDevice", entry(cuCtxGetDevice)},
    {"cuDevicePrimaryCtxRetain", entry([](void** context, int) { return *context = &retained, ++retained, 0; })},
    {"cuDevicePrimaryCtxRelease", entry([](int) { return --retained, 0; })},
    {"cuCtxGetCurrent", entry([](void** context) { return *context = contexts.empty() ? nullptr : contexts.back(), 0; })},
    {"cuCtxPushCurrent", entry([](void* context) { return contexts.push_back(context), 0; })},
    {"cuCtxPopCurrent", entry([](void**) { return in_context([] { return contexts.pop_back(), 0; }); })},
    {"cuModuleLoadData", entry([](const void** module, const char* image) {
         bool is_compiled = !std::memcmp(image, "\177ELF", 4) || !std::memcmp(image, "\x50\xED\x55\xBA", 4);  // or a fatbin
         return in_context([=] { return *module = &kernels, is_compiled ? SUCCESS : INVALID_IMAGE; });
     })},
    {"cuModuleUnload", entry([](void*) { return in_context([] { return 0; }); })},
    {"cuModuleGetFunction", entry([](const Kernel** function, void*, const char* name) {
         return in_context([=] { return kernels.count(name) ? (*function = &kernels.at(name), SUCCESS) : NOT_FOUND; });
     })},
    {"cuStreamCreate", entry([](Stream** stream, unsigned) { return in_context([=] { return *stream = new Stream, 0; }); })},
    {"cuStreamDestroy", entry([](Stream* stream) { return in_context([=] { return delete stream, 0; }); })},
    {"cuStreamSynchronize", entry(synchronise)},
    {"cuStreamBeginCapture", entry(begin_recording)},
    {"cuStreamEndCapture", entry(end_recording)},
    {"cuGraphInstantiateWithFlags", entry([](Graph** ready, Graph* graph, unsigned long long) {
         return in_context([=] { return *ready = new Graph(*graph), 0; });
     })},
    {"cuGraphLaunch", entry(replay)},
    {"cuGraphDestroy", entry(forget)},
    {"cuGraphExecDestroy", entry(forget)},
    {"cuMemAlloc", entry(allocate<on_device>)},
    {"cuMemFree", entry(release<on_device>)},
    {"cuMemAllocHost", entry(allocate<pinned>)},
    {"cuMemFreeHost", entry(release<pinned>)},
    {"cuMemsetD8Async", entry([](char* to, unsigned char value, size_t size, Stream* stream) {
         return queue_for(to, size, stream, [=] { std::memset(to, value, size); });
     })},
    {"cuMemcpyHtoDAsync", entry(copy_up)},
    {"cuMemcpyDtoHAsync", entry(copy_down)},
    {"cuLaunchKernel", entry(launch)},
};

}  // namespace

extern "C" int cuGetProcAddress_v2(const char* name, void** function, int, unsigned long long, int* status) {
    *function = entries.count(name) ? entries.at(name) : nullptr;
    if (status) *status = !*function;
    return SUCCESS;
}

extern "C" int cuGetProcAddress(const char* name, void** function, int version, unsigned long long flags) {
    return cuGetProcAddress_v2(name, function, version, flags, nullptr);
}
