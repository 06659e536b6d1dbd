// Contexts, and the queues of work in them. Everything here needs the driver's lock.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <thread>
#include <vector>

#include "call.h"

// A place in a stream: reached when all that was queued before it has finished.
struct Mark {
    Stream *stream;
    uint64_t position;
};
using Marks = std::vector<Mark>;

struct Context {
    int gpu = 0, retains = 0;
    bool active = false;
    unsigned flags = 0;
    uint64_t life = 0;  // grows at each destruction, which makes older handles stale
    Stream *legacy = nullptr;
    std::vector<Stream *> streams;
    std::set<Context *> peers;
    int draining = 0, filling_kernels = 0, launches_waiting = 0;
    Marks loading;  // a kernel is loaded once these are reached, and no later work runs before
};

// Handles are never freed, so that using a dead one is noticed.
struct Handle {
    Context *context = current;
    uint64_t life = current->life;
    bool destroyed = false;
    void check(const char *what) const;
};

enum class Work {
    HostCopy,       // on a copy engine: always runs
    DeviceCopy,     // starves like a kernel
    Kernel,         // starves while the GPU is full
    FillingKernel,  // is what makes it full
    Landing,        // the tail of a copy from pageable memory that has already returned
    Callback,
};

struct Task {
    Work work;
    std::function<void()> run;  // without the lock
    Marks after = {};
    std::chrono::steady_clock::time_point due = {};
};

struct Graph {
    std::deque<Task> tasks;
    int mode;
    std::thread::id thread;
    bool invalidated;
    uint64_t id;
    std::vector<std::shared_ptr<void>> objects = {};
};

struct Stream : Handle {
    explicit Stream(bool blocking);
    const bool blocking;  // ordered with the legacy stream
    std::deque<Task> tasks;
    uint64_t queued = 0, finished = 0;
    bool has_worker = false;
    std::condition_variable wake;
    Graph *capture = nullptr;
};

struct Event : Handle {
    Marks marks;
};

extern thread_local int capture_mode;
extern std::set<Graph *> &captures;

// Turns the null and legacy handles into the current context's legacy stream, and checks the others.
int resolve(Stream *&stream);
// Fails, and destroys the captures concerned, when a thread in this mode may not make an unsafe call.
int check_captures(int mode);

void enqueue(Stream *stream, Task task);
// A copy between addresses of any kind.
int submit_copy(Lock &lock, uintptr_t to, uintptr_t from, size_t size, Stream *stream);
Marks tail(Stream *stream);
Marks tails(Context *context);

// These two count as the host synchronising with the GPU. Both may release the lock.
int query(Lock &lock, Marks marks);
void await(Lock &lock, Marks marks);

// Waits for all work in the context, and holds up other threads' copies and launches meanwhile.
void drain(Lock &lock, Context *context);
void wait_while_draining(Lock &lock, Context *context);
// A launch waits for room in its stream, and holds up the context's other work, queries and allocations.
void wait_for_room(Lock &lock, Stream *stream);
void wait_behind_launches(Lock &lock, Context *context);
void retire(Stream *stream);
