// What kind of machine the stand-in pretends to be. docs/testing.md lists the variables.
#pragma once

#include <cstddef>
#include <string>

constexpr int MAX_GPUS = 8;
constexpr int MULTIPROCESSORS = 4, THREADS_PER_MULTIPROCESSOR = 2048;

struct Personality {
    int gpus;
    bool peer_access, pre_pascal, mps, rejects_ptx;
    int only_visible;  // the one GPU that this process sees, or -1
    int driver_version;
    size_t memory;        // bytes on each GPU
    std::string failing;  // the name of a call that always fails

    int visible() const { return only_visible < 0 ? gpus : 1; }
    bool has_ordinal(int ordinal) const { return ordinal >= 0 && ordinal < visible(); }
    int gpu_of(int ordinal) const { return only_visible < 0 ? ordinal : only_visible; }
    int ordinal_of(int gpu) const { return only_visible < 0 ? gpu : 0; }
    bool reaches(int gpu, int other) const { return gpu == other || peer_access; }
};

const Personality &personality();

// Ends the process over something that a real driver would answer with a crash or silent corruption.
[[noreturn]] __attribute__((format(printf, 1, 2))) void fatal(const char *format, ...);
