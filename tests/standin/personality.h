// What kind of machine the stand-in pretends to be. docs/testing.md lists the variables.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

constexpr int MAX_GPUS = 8;
constexpr int MULTIPROCESSORS = 4, THREADS_PER_MULTIPROCESSOR = 2048;

struct Personality {
    int gpus;
    bool peer_access, pre_pascal, mps, rejects_ptx;
    std::vector<int> shown;  // the GPUs that this process sees, by ordinal
    int driver_version, compute_mode, exit_ms;
    size_t memory;        // bytes on each GPU
    std::string failing;  // the name of a call that always fails

    int visible() const { return int(shown.size()); }
    bool has_ordinal(int ordinal) const { return ordinal >= 0 && ordinal < visible(); }
    int gpu_of(int ordinal) const { return has_ordinal(ordinal) ? shown[ordinal] : -1; }
    bool sees(int gpu) const { return std::count(shown.begin(), shown.end(), gpu); }
    // Memory that is mapped from a hidden GPU counts as device 0's.
    int ordinal_of(int gpu) const {
        return sees(gpu) ? int(std::find(shown.begin(), shown.end(), gpu) - shown.begin()) : 0;
    }
    bool reaches(int gpu, int other) const { return gpu == other || peer_access; }
};

const Personality &personality();

// The 16 bytes of a GPU's UUID.
std::string uuid_of(int gpu);

// Ends the process over something that a real driver would answer with a crash or silent corruption.
[[noreturn]] __attribute__((format(printf, 1, 2))) void fatal(const char *format, ...);
