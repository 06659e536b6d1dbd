#include "machine.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cinttypes>
#include <cstring>

namespace {

char machine_path[4096];
pid_t joined_as;

// The ranks of a job have one parent, so its id names their machine unless the caller chose a file.
Machine *join() {
    if (const char *chosen = getenv("STANDIN_MACHINE"))
        snprintf(machine_path, sizeof machine_path, "%s", chosen);
    else snprintf(machine_path, sizeof machine_path, "/dev/shm/cuda-standin-%d", getppid());
    int file = open(machine_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, sizeof(Machine))) fatal("%s: %s", machine_path, strerror(errno));
    void *shared = mmap(nullptr, sizeof(Machine), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (shared == MAP_FAILED) fatal("mapping %s: %s", machine_path, strerror(errno));
    close(file);
    joined_as = getpid();
    static_cast<Machine *>(shared)->users++;
    return static_cast<Machine *>(shared);
}

__attribute__((destructor)) void leave() {
    if (joined_as == getpid() && --machine().users == 0) unlink(machine_path);
}

struct MachineLock {
    MachineLock() {
        while (machine().locked.exchange(1)) sched_yield();
    }
    ~MachineLock() { machine().locked = 0; }
};

void hold(const Physical &memory, int change) {
    MachineLock lock;
    Machine::Holding *found = nullptr;
    for (auto &holding : machine().holdings) {
        if (holding.serial == memory.serial) {
            found = &holding;
            break;
        }
        if (!found && !holding.holders) found = &holding;
        if (!holding.serial) break;
    }
    if (!found) fatal("too many allocations");
    found->serial = memory.serial;
    if (!found->holders) machine().used[memory.gpu] += memory.size;
    found->holders += change;
    if (!found->holders) machine().used[memory.gpu] -= memory.size;
}

}  // namespace

Machine &machine() {
    static Machine *const it = join();
    return *it;
}

size_t free_memory(int gpu) {
    MachineLock lock;
    return personality().memory - std::min(personality().memory, machine().used[gpu]);
}

Physical::Physical(int descriptor, int gpu, uint64_t serial, size_t size)
    : descriptor(descriptor), gpu(gpu), serial(serial), size(size) {
    bytes = static_cast<char *>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0));
    if (bytes == MAP_FAILED) fatal("mapping %zu bytes of GPU memory: %s", size, strerror(errno));
    hold(*this, 1);
}

Physical::~Physical() {
    munmap(bytes, size);
    close(descriptor);
    hold(*this, -1);
}

std::shared_ptr<Physical> Physical::create(int gpu, size_t size) {
    if (size > free_memory(gpu)) return nullptr;
    uint64_t serial = ++machine().last_serial;
    char name[64];
    snprintf(name, sizeof name, "gpu-%d-%" PRIu64, gpu, serial);
    int descriptor = memfd_create(name, MFD_CLOEXEC);
    if (descriptor < 0 || ftruncate(descriptor, size)) fatal("making GPU memory: %s", strerror(errno));
    return std::make_shared<Physical>(descriptor, gpu, serial, size);
}

// The file's name says which memory it is, so a descriptor is all that has to travel.
std::shared_ptr<Physical> Physical::adopt(int descriptor) {
    char name[128] = "";
    int gpu;
    uint64_t serial;
    struct stat status;
    if (readlink(("/proc/self/fd/" + std::to_string(descriptor)).c_str(), name, sizeof name - 1) < 0 ||
        sscanf(name, "/memfd:gpu-%d-%" SCNu64, &gpu, &serial) != 2 || fstat(descriptor, &status))
        return nullptr;
    return std::make_shared<Physical>(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), gpu, serial, status.st_size);
}
