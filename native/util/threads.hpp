// A pool of threads that lives for one native call, so that nothing is left running across a fork.
#pragma once
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace cleartree {

// Borrows a function for the length of a call. Unlike a template it is compiled once, and unlike std::function it
// never allocates.
template <class... Arguments>
class Callback {
  public:
    template <class Function>
    Callback(const Function& function)
        : function_(&function),
          call_([](const void* held, Arguments... arguments) { (*static_cast<const Function*>(held))(arguments...); }) {
    }
    void operator()(Arguments... arguments) const { call_(function_, arguments...); }

  private:
    const void* function_;
    void (*call_)(const void*, Arguments...);
};

class ThreadPool {
  public:
    using Task = Callback<size_t, int>;

    // `poll` runs now and then on the calling thread, and throws to end the job, as on Ctrl-C.
    ThreadPool(int size, std::function<void()> poll);
    ~ThreadPool();
    int size() const { return size_; }

    // Calls task(index, worker) for each index below `count`. Tasks must not call `each` themselves.
    void each(size_t count, Task task);

    // Long loops call this, from any worker, to give up once the job has failed or been interrupted.
    void checkpoint();

  private:
    using Clock = std::chrono::steady_clock;

    void guarded(Callback<> work);
    void serve(int worker, uint64_t rounds_done, std::fenv_t rounding);
    void together(Callback<int> job);

    const int size_;
    std::function<void()> poll_;
    const std::thread::id caller_ = std::this_thread::get_id();
    Clock::time_point next_poll_;
    std::vector<std::thread> helpers_;
    const Callback<int>* job_ = nullptr;
    std::mutex mutex_;
    std::condition_variable wake_, finished_;
    std::atomic<uint64_t> round_{0};
    std::atomic<int> busy_{0};
    std::atomic<bool> closing_{false}, failed_{false};
    std::exception_ptr error_;
};

// Who may share a piece of work: the whole pool, or one of its threads alone inside a task.
class Workers {
  public:
    Workers(ThreadPool& pool, int alone = -1) : pool_(&pool), alone_(alone) {}
    int size() const { return alone_ < 0 ? pool_->size() : 1; }
    int leader() const { return alone_ < 0 ? 0 : alone_; }
    void checkpoint() const { pool_->checkpoint(); }
    void each(size_t count, ThreadPool::Task task) const;

  private:
    ThreadPool* pool_;
    int alone_;
};

}  // namespace cleartree
