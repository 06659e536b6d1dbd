// Weft's own kernel source and the test programs' kernels, run as one thread with every access checked.
#include "kernels.h"

#include <chrono>
#include <cmath>
#include <cstring>
#include <thread>
#include <tuple>

#include "../../examples/heat/stencil.h"
#include "address_space.h"

#define WEFT_TARGET
#define KERNEL_OF(...) static
#define DEVICE static inline
#define SHARED
#define UNROLL
#define ROLLED
#include "target.h"

enum : u32 { LANES = 1 };

DEVICE u32 thread_index() { return 0; }
DEVICE u32 thread_count() { return 1; }
DEVICE u32 block_index() { return 0; }
DEVICE u32 block_count() { return 1; }
DEVICE void sync_block() {}
DEVICE u32 sum_over_block(u32 value) { return value; }
DEVICE void fence_system() { std::atomic_thread_fence(std::memory_order_seq_cst); }
DEVICE void fence_device() { fence_system(); }
DEVICE void pause_spinning() { std::this_thread::sleep_for(POLLING_PAUSE); }

template <class T>
DEVICE T *reach(u64 address) {
    if (address % sizeof(T))
        fatal("a kernel made a misaligned access of %zu bytes at %#llx", sizeof(T), address);
    return reinterpret_cast<T *>(Bus::of_this_thread().reach(address, sizeof(T)));
}

template <class T>
DEVICE T load(u64 address) {
    return *reach<T>(address);
}

template <class T>
DEVICE T load_fresh(u64 address) {
    return load<T>(address);
}

template <class T>
DEVICE void store(u64 address, T value) {
    *reach<T>(address) = value;
}

DEVICE u64 load_flag(u64 at) { return __atomic_load_n(reach<u64>(at), __ATOMIC_ACQUIRE); }
DEVICE void store_flag(u64 at, u64 value) { __atomic_store_n(reach<u64>(at), value, __ATOMIC_RELEASE); }
DEVICE u64 add_to_flag(u64 at, u64 by) { return __atomic_fetch_add(reach<u64>(at), by, __ATOMIC_SEQ_CST); }

DEVICE float half_to_float(u16 bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                      : exponent == 0 ? std::ldexp(float(fraction), -24)
                                      : std::ldexp(float(1024 + fraction), exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

// Counts units in the last place, so that a carry out of the fraction raises the exponent by itself.
DEVICE u16 float_to_half(float value) {
    if (std::isnan(value)) return 0x7fff;
    u16 sign = std::signbit(value) << 15;
    if (std::fabs(value) >= 65520) return sign | 0x7c00;
    int exponent = std::max(std::ilogb(value), -14);
    return sign |
           (((exponent + 14) << 10) + int(std::nearbyint(std::ldexp(std::fabs(value), 10 - exponent))));
}

#include "kernels.cu"
#include "relay.cu"

// These three mirror the PTX in c/support/gpu.c.
KERNEL void test_fill(u64 words, u64 count, u32 seed) {
    for (u64 i = 0; i < count; i++) store<u32>(words + 4 * i, u32(i) * 2654435761u + seed);
}

KERNEL void test_blend(u64 out, u64 left, u64 right, u64 sum, u64 count) {
    for (u64 at = 0; at < 4 * count; at += 4)
        store<u32>(out + at, 3 * load<u32>(left + at) + 2 * load<u32>(right + at) + load<u32>(sum + 4));
}

KERNEL void test_spin(u64 flags, u64 nanoseconds) {
    auto limit = std::chrono::steady_clock::now() + std::chrono::nanoseconds(nanoseconds);
    store_flag(flags, 1);
    while (!load_flag(flags + 8)) {
        if (std::chrono::steady_clock::now() > limit) return store_flag(flags + 16, 1);
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
}

// This one mirrors examples/gpu/pack.cu.
KERNEL void pack_column(u64 grid, u64 packed, int side, int column) {
    for (u64 row = 0; row < u64(side); row++)
        store<u64>(packed + 8 * row, load<u64>(grid + 8 * (row * side + column)));
}

// And this one examples/heat/step.cu.
KERNEL void step(u64 now, u64 next, int rows, int columns) {
    const int pitch = columns + 2;
    auto cells = (const double *)Bus::of_this_thread().reach(now, 8 * pitch * (rows + 2));
    for (int row = 1; row <= rows; row++)
        for (int at = row * pitch + 1; at <= row * pitch + columns; at++)
            store(next + 8 * at, next_temperature(cells + at, pitch));
}

template <class T>
static T next_argument(void **&arguments) {
    T value;
    memcpy(&value, *arguments++, sizeof value);
    return value;
}

template <class First, class... Rest>
static Kernel kernel_of(void (*function)(First, Rest...)) {
    return {sizeof(First), [function](void **arguments) -> std::function<void()> {
                std::tuple values{next_argument<First>(arguments), next_argument<Rest>(arguments)...};
                return [function, values] { std::apply(function, values); };
            }};
}

const Kernel *find_kernel(const std::string &name) {
#define ENTRY(function)                \
    {                                  \
        #function, kernel_of(function) \
    }
    static const auto &known = *new std::map<std::string, Kernel>{
        ENTRY(weft_copy_few), ENTRY(weft_copy_many), ENTRY(weft_copy_strided),
        ENTRY(weft_fold),     ENTRY(test_fill),      ENTRY(test_spin),
        ENTRY(weft_relay),    ENTRY(test_blend),     ENTRY(pack_column),
        ENTRY(step),          ENTRY(weft_courier)};
    auto found = known.find(name);
    return found == known.end() ? nullptr : &found->second;
}
