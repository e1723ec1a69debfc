#include "cuda_driver.hpp"

#include <algorithm>
#include <utility>

#include "../errors.hpp"

#ifdef _WIN32
#define NOMINMAX
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace ead::templates {
namespace {

constexpr int DRIVER_API = 11030;  // the first that can look its functions up; JetPack 5 has 11.4
constexpr int STUB_LIBRARY = 34, NO_DEVICE = 100, MULTIPROCESSOR_COUNT = 16;
constexpr unsigned NON_BLOCKING = 1;

void* driver_function(const char* name) {
#ifdef _WIN32
    static const auto library = LoadLibraryA("nvcuda.dll");
    const auto symbol = GetProcAddress;
#else
    static void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    const auto symbol = dlsym;
#endif
    if (!library) throw Unavailable("NVIDIA's driver is not installed; install it, or use the cpu backend");
    static const auto look_up =
        reinterpret_cast<int (*)(const char*, void**, int, unsigned long long)>(symbol(library, "cuGetProcAddress"));
    void* function = nullptr;
    if (!look_up || look_up(name, &function, DRIVER_API, 0) || !function)
        fail(EDGE_AD_BACKEND_ERROR, "NVIDIA's driver lacks ", name, "; it must serve CUDA 11.3 or later");
    return function;
}

template <class... Arguments>
struct Function {
    Function(const char* named)
        : name(named), unchecked(reinterpret_cast<int (*)(Arguments...)>(driver_function(name))) {}
    void operator()(Arguments... arguments) const {
        if (const int status = unchecked(arguments...))
            fail(EDGE_AD_BACKEND_ERROR, name, " failed with CUDA error ", status);
    }

    const char* name;
    int (*unchecked)(Arguments...);
};

// As cuda.h declares them. On a 64-bit host, handles and device addresses are pointers.
struct Driver {
    Function<unsigned> init = "cuInit";
    Function<int*, int> device = "cuDeviceGet";
    Function<int*, int, int> attribute = "cuDeviceGetAttribute";
    Function<void**, int> retain_primary = "cuDevicePrimaryCtxRetain";
    Function<int> release_primary = "cuDevicePrimaryCtxRelease";
    Function<void**> current = "cuCtxGetCurrent", pop = "cuCtxPopCurrent";
    Function<int*> current_device = "cuCtxGetDevice";
    Function<void*> push = "cuCtxPushCurrent", unload = "cuModuleUnload";
    Function<void**, const void*> load = "cuModuleLoadData";
    Function<void**, void*, const char*> kernel = "cuModuleGetFunction";
    Function<void**, unsigned> create_stream = "cuStreamCreate";
    Function<void*> destroy_stream = "cuStreamDestroy", wait = "cuStreamSynchronize";
    Function<void**, size_t> allocate = "cuMemAlloc", allocate_pinned = "cuMemAllocHost";
    Function<void*> free = "cuMemFree", free_pinned = "cuMemFreeHost";
    Function<void*, const void*, size_t, void*> upload = "cuMemcpyHtoDAsync", download = "cuMemcpyDtoHAsync";
    Function<void*, unsigned char, size_t, void*> set = "cuMemsetD8Async";
    Function<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**>
        launch = "cuLaunchKernel";
};

const Driver& driver() {
    static const Driver functions;
    return functions;
}

// In destructors errors are of no use: a lost context has freed everything.
void leave_context() {
    void* left;
    driver().pop.unchecked(&left);
}

}  // namespace

CudaContext::CudaContext(const void* kernels) {
    const int started = Function<unsigned>("cuInit").unchecked(0);
    if (started == NO_DEVICE || started == STUB_LIBRARY) throw Unavailable("NVIDIA's driver shows no GPU");
    driver().init(0);
    int device = 0;
    driver().current(&context_);
    if (!context_) {
        driver().device(&device, 0);
        driver().retain_primary(&context_, device);
        primary_.reset(context_, [device](void*) { driver().release_primary.unchecked(device); });
    }
    const Scope scope(*this);
    driver().current_device(&device);
    driver().attribute(&multiprocessors, MULTIPROCESSOR_COUNT, device);
    if (const int status = driver().load.unchecked(&module_, kernels))
        fail(EDGE_AD_BACKEND_ERROR, "the kernels do not load (CUDA error ", status,
             "); they must be compiled for this GPU, by a CUDA no newer than the driver");
}

CudaContext::~CudaContext() {
    if (driver().push.unchecked(context_)) return;
    driver().unload.unchecked(module_);
    leave_context();
}

CudaContext::Scope::Scope(const CudaContext& entered) { driver().push(entered.context_); }

CudaContext::Scope::~Scope() { leave_context(); }

CudaStream::CudaStream(std::shared_ptr<const CudaContext> shared) : context(std::move(shared)) {
    const CudaContext::Scope scope(*context);
    driver().create_stream(&stream_, NON_BLOCKING);
}

CudaStream::~CudaStream() {
    if (driver().push.unchecked(context->context_)) return;
    for (const auto& held : device_) driver().free.unchecked(held.second.address);
    for (const auto& held : pinned_) driver().free_pinned.unchecked(held.second.address);
    driver().destroy_stream.unchecked(stream_);
    leave_context();
}

void* CudaStream::reserve(Held& held, size_t bytes, bool is_pinned) {
    if (held.address && held.bytes >= bytes) return held.address;
    bytes = std::max({bytes, held.bytes * 3 / 2, size_t(16)});
    if (held.address) {
        wait();
        (is_pinned ? driver().free_pinned : driver().free)(std::exchange(held, {}).address);
    }
    void* address = nullptr;
    (is_pinned ? driver().allocate_pinned : driver().allocate)(&address, bytes);
    held = {address, bytes};
    return address;
}

void CudaStream::upload(void* target, const void* source, size_t bytes) {
    driver().upload(target, source, bytes, stream_);
}

void CudaStream::download(void* target, const void* source, size_t bytes) {
    driver().download(target, source, bytes, stream_);
}

void CudaStream::clear(void* target, size_t bytes) { driver().set(target, 0, bytes, stream_); }

void CudaStream::wait() { driver().wait(stream_); }

void CudaStream::launch_with(const char* kernel, unsigned across, unsigned down, unsigned threads, void** arguments) {
    void* function = nullptr;
    driver().kernel(&function, context->module_, kernel);
    driver().launch(function, across, down, 1, threads, 1, 1, 0, stream_, arguments, nullptr);
}

}  // namespace ead::templates
