// All that the kernels need from the machine they run on. A build that defines WEFT_TARGET supplies
// these names itself, which is how the tests run the same kernels on a CPU with every access checked.
// Addresses are integers, and memory is reached through the functions below only.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

struct alignas(16) Quad {
  u64 low, high;
};

#ifndef WEFT_TARGET
#define KERNEL_OF(...) extern "C" __global__ __launch_bounds__(__VA_ARGS__)
#define DEVICE static __device__ __forceinline__
#define SHARED __shared__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

enum : u32 { LANES = 32 };  // of a warp

DEVICE u32 thread_index() { return threadIdx.x; }
DEVICE u32 thread_count() { return blockDim.x; }
DEVICE u32 block_index() { return blockIdx.x; }
DEVICE u32 block_count() { return gridDim.x; }
DEVICE void sync_block() { __syncthreads(); }
// Each thread gives 0 or 1.
DEVICE u32 sum_over_block(u32 value) { return __syncthreads_count(value); }
DEVICE void fence_system() { __threadfence_system(); }
DEVICE void fence_device() { __threadfence(); }
DEVICE void pause_spinning() {}

// The address is a multiple of sizeof(T).
template <class T> DEVICE T load(u64 address) { return *(const T*)address; }
template <class T> DEVICE void store(u64 address, T value) { *(T*)address = value; }

// Memory that the CPU or another kernel may have written since the launch began.
template <class T> DEVICE T load_fresh(u64 address) { return *(const volatile T*)address; }
template <> __device__ __forceinline__ Quad load_fresh<Quad>(u64 address) {
  Quad quad;
  asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];" : "=l"(quad.low), "=l"(quad.high) : "l"(address) : "memory");
  return quad;
}

// Words that the CPU or another block uses at the same time.
DEVICE u64 load_flag(u64 address) { return *(volatile u64*)address; }
DEVICE void store_flag(u64 address, u64 value) { *(volatile u64*)address = value; }
DEVICE u64 add_to_flag(u64 address, u64 value) { return atomicAdd((u64*)address, value); }

DEVICE float half_to_float(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

// Rounds to nearest even.
DEVICE u16 float_to_half(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

#define KERNEL KERNEL_OF(256)
