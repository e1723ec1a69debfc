#include "workers.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#ifdef _WIN32
#include <process.h>
#else
#include <unistd.h>
#endif

namespace ead::templates {

struct Workers::Crew {
    ~Crew() {
        std::unique_lock lock(mutex);
        is_leaving = true;
        lock.unlock();
        called.notify_all();
        for (std::thread& helper : helpers) helper.join();
    }

    void take_tasks(std::unique_lock<std::mutex>& lock) {
        while (next < tasks) {
            const size_t task = next++;
            std::exception_ptr thrown;
            lock.unlock();
            try {
                (*work)(task);
            } catch (const std::exception&) {
                thrown = std::current_exception();
            }
            lock.lock();
            if (thrown) error = thrown;
            if (++done == tasks) finished.notify_one();
        }
    }

    void help() {
        for (std::unique_lock lock(mutex); !is_leaving; take_tasks(lock))
            called.wait(lock, [&] { return is_leaving || next < tasks; });
    }

    std::mutex mutex;
    std::condition_variable called, finished;
    const std::function<void(size_t)>* work = nullptr;
    size_t tasks = 0, next = 0, done = 0;
    std::exception_ptr error;
    bool is_leaving = false;
    std::vector<std::thread> helpers;
};

Workers::Workers(int threads) : crew_(new Crew), process_(getpid()) {
    while (--threads > 0) crew_->helpers.emplace_back(&Crew::help, crew_.get());
}

// A forked process has no helpers, so it works alone and must not wait for them.
Workers::~Workers() {
    if (process_ != getpid()) static_cast<void>(crew_.release());
}

void Workers::run(size_t tasks, const std::function<void(size_t)>& work) {
    Crew& crew = *crew_;
    if (tasks < 2 || crew.helpers.empty() || process_ != getpid()) {
        for (size_t task = 0; task < tasks; ++task) work(task);
        return;
    }
    std::unique_lock lock(crew.mutex);
    crew.work = &work, crew.tasks = tasks, crew.next = crew.done = 0;
    crew.called.notify_all();
    crew.take_tasks(lock);  // The caller never waits for a helper that has not woken.
    crew.finished.wait(lock, [&] { return crew.done == tasks; });
    if (crew.error) std::rethrow_exception(std::exchange(crew.error, nullptr));
}

}  // namespace ead::templates
