#include "util/threads.hpp"

#include <system_error>

namespace cleartree {
namespace {

struct Abandoned {};
constexpr auto kPollEvery = std::chrono::milliseconds(50);

// Waking a sleeping thread costs as much as a small node does, so spin briefly first.
template <class Ready>
bool spin_until(Ready&& ready) {
    auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
    while (!ready()) {
        if (std::chrono::steady_clock::now() > end) return false;
        std::this_thread::yield();
    }
    return true;
}

}  // namespace

ThreadPool::ThreadPool(int size, std::function<void()> poll)
    : size_(size), poll_(std::move(poll)), next_poll_(Clock::now() + kPollEvery) {}

ThreadPool::~ThreadPool() {
    {
        std::lock_guard lock(mutex_);
        closing_ = true;
    }
    wake_.notify_all();
    for (auto& helper : helpers_) helper.join();
}

void ThreadPool::each(size_t count, Task task) {
    std::atomic<size_t> next{0};
    auto take_tasks = [&](int worker) {
        for (size_t index = next++; index < count; index = next++) {
            checkpoint();
            task(index, worker);
        }
    };
    if (size_ == 1 || count <= 1)
        take_tasks(0);
    else
        together(take_tasks);
}

void ThreadPool::checkpoint() {
    if (failed_.load(std::memory_order_relaxed)) throw Abandoned{};
    if (std::this_thread::get_id() != caller_ || Clock::now() < next_poll_) return;
    next_poll_ = Clock::now() + kPollEvery;
    poll_();
}

// Keeps the first error, for the calling thread to throw.
void ThreadPool::guarded(Callback<> work) {
    try {
        work();
    } catch (const Abandoned&) {
    } catch (...) {
        if (!failed_.exchange(true)) error_ = std::current_exception();
    }
}

void ThreadPool::serve(int worker, uint64_t rounds_done, std::fenv_t rounding) {
    // On Windows a new thread does not inherit how its maker rounds, and no result may depend on the thread.
    std::fesetenv(&rounding);
    auto called = [&] { return closing_ || round_ != rounds_done; };
    while (true) {
        if (!spin_until(called)) {
            std::unique_lock lock(mutex_);
            wake_.wait(lock, called);
        }
        if (closing_) return;
        guarded([&] { (*job_)(worker); });
        ++rounds_done;
        std::lock_guard lock(mutex_);
        if (--busy_ == 0) finished_.notify_one();
    }
}

void ThreadPool::together(Callback<int> job) {
    try {
        while (int(helpers_.size()) + 1 < size_) {
            std::fenv_t rounding;
            std::fegetenv(&rounding);
            int worker = int(helpers_.size()) + 1;
            helpers_.emplace_back(&ThreadPool::serve, this, worker, round_.load(), rounding);
        }
    } catch (const std::system_error&) {  // Fewer threads give the same result.
    }
    {
        std::lock_guard lock(mutex_);
        job_ = &job;
        busy_ = int(helpers_.size());
        ++round_;
    }
    wake_.notify_all();
    guarded([&] { job(0); });
    auto idle = [&] { return busy_ == 0; };
    bool over = spin_until(idle);
    while (!over) {
        guarded([&] { checkpoint(); });
        std::unique_lock lock(mutex_);
        over = finished_.wait_for(lock, kPollEvery, idle);
    }
    if (failed_) std::rethrow_exception(error_);
}

void Workers::each(size_t count, ThreadPool::Task task) const {
    if (count == 1) return task(0, leader());
    if (alone_ < 0) return pool_->each(count, task);
    for (size_t index = 0; index < count; ++index) {
        checkpoint();
        task(index, alone_);
    }
}

}  // namespace cleartree
