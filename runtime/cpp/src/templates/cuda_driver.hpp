// A CUDA context, streams and memory. The driver is loaded at run time, so building needs no toolkit.
#pragma once

#include <map>
#include <memory>
#include <string>

namespace ead::templates {

// The context that was current when it was made, or else the first GPU's primary one, with the kernels loaded.
class CudaContext {
public:
    explicit CudaContext(const void* kernels);
    ~CudaContext();
    CudaContext(const CudaContext&) = delete;

    // Makes the context current for a scope, and then puts the caller's back.
    struct Scope {
        explicit Scope(const CudaContext& entered);
        ~Scope();
        Scope(const Scope&) = delete;
    };

    int multiprocessors = 0;

private:
    friend class CudaStream;

    void *context_ = nullptr, *module_ = nullptr;
    std::shared_ptr<void> primary_;
};

// Work in order, and the memory that it uses. Calls belong inside a Scope.
class CudaStream {
public:
    explicit CudaStream(std::shared_ptr<const CudaContext> shared);
    ~CudaStream();
    CudaStream(const CudaStream&) = delete;

    // A name keeps its memory, and its content unless it must grow.
    template <class Value>
    Value* on_device(const std::string& name, size_t count) {
        return static_cast<Value*>(reserve(device_[name], count * sizeof(Value), false));
    }
    // Host memory that the GPU reads and writes by itself.
    template <class Value>
    Value* pinned(const std::string& name, size_t count) {
        return static_cast<Value*>(reserve(pinned_[name], count * sizeof(Value), true));
    }

    // Pinned memory is read when the stream gets there, and any other at once.
    void upload(void* target, const void* source, size_t bytes);
    void download(void* target, const void* source, size_t bytes);
    void clear(void* target, size_t bytes);
    void wait();

    template <class... Arguments>
    void launch(const char* kernel, size_t blocks, size_t rows_of_blocks, int threads, Arguments... arguments) {
        void* pointers[] = {&arguments...};
        launch_with(kernel, unsigned(blocks), unsigned(rows_of_blocks), unsigned(threads), pointers);
    }

    const std::shared_ptr<const CudaContext> context;

private:
    struct Held {
        void* address = nullptr;
        size_t bytes = 0;
    };

    void* reserve(Held& held, size_t bytes, bool is_pinned);
    void launch_with(const char* kernel, unsigned across, unsigned down, unsigned threads, void** arguments);

    void* stream_ = nullptr;
    std::map<std::string, Held> device_, pinned_;
};

}  // namespace ead::templates
