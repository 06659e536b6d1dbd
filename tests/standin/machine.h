// The GPUs themselves: what all processes of a job share.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "personality.h"

struct Machine {
    std::atomic<int> locked, users;
    std::atomic<uint64_t> last_serial;
    std::atomic<int> filling_kernels[MAX_GPUS];         // counted only under MPS
    std::atomic<uint64_t> traffic[MAX_GPUS][MAX_GPUS];  // by the GPU that worked, then whose memory it was
    size_t used[MAX_GPUS];
    struct Holding {
        uint64_t serial;
        int holders;
    } holdings[8192];
};

Machine &machine();
size_t free_memory(int gpu);

// A piece of GPU memory. It counts as used for as long as any process holds one of these for it.
struct Physical {
    int descriptor, gpu;
    uint64_t serial;
    size_t size;
    char *bytes;  // where the stand-in reaches it: never the address that the program sees
    bool exportable = false;

    static std::shared_ptr<Physical> create(int gpu, size_t size);  // null when the GPU is full
    static std::shared_ptr<Physical> adopt(int descriptor);         // null when it is not GPU memory
    Physical(int descriptor, int gpu, uint64_t serial, size_t size);
    Physical(const Physical &) = delete;
    ~Physical();
};
