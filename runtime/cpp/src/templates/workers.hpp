// Threads that help the caller through numbered tasks. They sleep between frames, to leave the cores to the cascade.
#pragma once

#include <functional>
#include <memory>

namespace ead::templates {

class Workers {
public:
    explicit Workers(int threads);
    ~Workers();

    // Returns when every task is done, and throws what one of them threw.
    void run(size_t tasks, const std::function<void(size_t)>& work);

private:
    struct Crew;
    std::unique_ptr<Crew> crew_;
    long process_;
};

}  // namespace ead::templates
