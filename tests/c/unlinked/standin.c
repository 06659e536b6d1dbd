/* Shows that the stand-in driver is as strict as the other tests rely on. Scenarios that must end in a
   fault or an abort return normally if the stand-in lets them through. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support/gpu.h"

#define REQUIRE(condition) gpu_expect(!!(condition), 1, #condition, __FILE__, __LINE__)
#define ADDRESS(memory) ((CUdeviceptr)(memory).at)

static CUstream new_stream(void) {
    CUstream stream;
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static uint64_t attribute_of(Memory memory, int attribute) {
    uint64_t value = 0;
    CU(cuPointerGetAttributes(1, &attribute, (void *[]){&value}, ADDRESS(memory)));
    return value;
}

static void refused_in_callback(void *called) {
    CUcontext context = NULL;
    CU_RETURNS(CUDA_NOT_PERMITTED, cuCtxGetCurrent(&context));
    *(bool *)called = !context;
}

static void refusals(void) {
    CUcontext context;
    CUdeviceptr address;
    CUipcMemHandle handle;
    bool called = false;
    gpu_load();
    CU_RETURNS(CUDA_NOT_INITIALIZED, cuCtxGetCurrent(&context));
    CU(cuInit(0));
    CU_RETURNS(CUDA_INVALID_CONTEXT, cuMemAlloc_v2(&address, 8));
    gpu_start();
    CU(cuLaunchHostFunc(NULL, refused_in_callback, &called));
    CU(cuStreamSynchronize(NULL));
    REQUIRE(called);
    for (Kind kind = POOL; kind < KINDS; kind++)
        CU_RETURNS(CUDA_INVALID_VALUE, cuIpcGetMemHandle(&handle, ADDRESS(memory_new(kind, 64))));
    REQUIRE(cuda.standin_calls("cuIpcGetMemHandle") == KINDS - POOL);
}

static void memory_kinds(void) {
    for (Kind kind = PINNED; kind < KINDS; kind++) {
        Memory memory = memory_new(kind, 3 << 20);
        pattern_launch(memory, kind, NULL);
        CU(cuStreamSynchronize(NULL));
        CHECK_PATTERN(memory, kind);
        REQUIRE(attribute_of(memory, CU_POINTER_MEMORY_TYPE) == (kind == PINNED ? 1 : 2));
        REQUIRE(!attribute_of(memory, CU_POINTER_CONTEXT) == (kind >= POOL && kind < MANAGED));
        memory_free(memory);
    }
    Memory first = memory_new(DEVICE, 1000), neighbour = memory_new(DEVICE, 1000);
    uint64_t id = attribute_of(neighbour, CU_POINTER_BUFFER_ID);
    REQUIRE(ADDRESS(first) % (2 << 20) == 0 && neighbour.at == first.at + 1024);
    memory_free(neighbour);
    Memory again = memory_new(DEVICE, 1000);
    REQUIRE(again.at == neighbour.at && attribute_of(again, CU_POINTER_BUFFER_ID) != id);
}

static int stale_reads(Memory memory) {
    Memory seen = memory_new(PINNED, memory.size);
    CUstream stream = new_stream();
    int stale = 0;
    for (uint32_t seed = 0; seed < 100; seed++) {
        pattern_write(memory, seed);
        CU(cuMemcpyDtoHAsync_v2(seen.at, ADDRESS(memory), memory.size, stream));
        CU(cuCtxSynchronize());
        stale += *(uint32_t *)seen.at != seed;
    }
    return stale;
}

static void late_landing(void) {
    Memory device = memory_new(DEVICE, 65536), pool = memory_new(POOL, 65536);
    REQUIRE(stale_reads(device) > 0);
    CU(cuPointerSetAttribute(&(int){1}, CU_POINTER_SYNC_MEMOPS, ADDRESS(device)));
    CU(cuPointerSetAttribute(&(int){1}, CU_POINTER_SYNC_MEMOPS, ADDRESS(pool)));
    REQUIRE(stale_reads(device) == 0);
    REQUIRE(stale_reads(pool) > 0);
}

static volatile bool freed, copied;
static Memory device, pinned;

static void *free_something(void *memory) {
    CU(cuCtxSetCurrent(gpu_context));
    memory_free(*(Memory *)memory);
    freed = true;
    return NULL;
}

static void *copy_something(void *stream) {
    CU(cuCtxSetCurrent(gpu_context));
    CU(cuMemcpyDtoHAsync_v2(pinned.at, ADDRESS(device), 64, stream));
    CU(cuStreamSynchronize(stream));
    copied = true;
    return NULL;
}

static void busy_gpu(void) {
    Spin *spin = spin_new();
    CUstream busy = new_stream(), starved = new_stream(), copies = new_stream();
    Memory spare = memory_new(DEVICE, 64);
    pthread_t threads[2];
    device = memory_new(DEVICE, 64), pinned = memory_new(PINNED, 64);
    spin_launch(spin, true, busy);
    pattern_launch(device, 0, starved);
    copy_something(copies);
    copied = false;
    pthread_create(&threads[0], NULL, free_something, &spare);
    while (!cuda.standin_calls("cuMemFree_v2")) usleep(1000);
    pthread_create(&threads[1], NULL, copy_something, copies);
    usleep(100000);
    CU_RETURNS(CUDA_NOT_READY, cuStreamQuery(starved));
    CU(cuStreamQuery(NULL));
    REQUIRE(!freed && !copied);
    REQUIRE(spin_release(spin, busy));
    pthread_join(threads[0], NULL), pthread_join(threads[1], NULL);
    CHECK_PATTERN(device, 0);
}

static void capture(void) {
    CUstream stream = new_stream();
    CUgraph graph;
    for (int mode = CU_CAPTURE_GLOBAL; mode <= CU_CAPTURE_RELAXED; mode += 2) {
        CU(cuThreadExchangeStreamCaptureMode(&(int){mode}));
        CU(cuStreamBeginCapture_v2(stream, CU_CAPTURE_GLOBAL));
        CU_RETURNS(mode ? CUDA_SUCCESS : CUDA_CAPTURE_UNSUPPORTED, cuStreamQuery(NULL));
        CU_RETURNS(mode ? CUDA_SUCCESS : CUDA_CAPTURE_INVALIDATED, cuStreamEndCapture(stream, &graph));
    }
}

static size_t free_bytes(void) {
    size_t bytes, total;
    CU(cuMemGetInfo_v2(&bytes, &total));
    return bytes;
}

/* The child owns the memory, and frees it while the parent has it mapped. */
static void ipc(void) {
    int up[2], down[2], status;
    CUipcMemHandle handle;
    REQUIRE(!pipe(up) && !pipe(down));
    bool owner = fork() == 0;
    close(owner ? down[1] : up[1]);
    gpu_start();
    if (owner) {
        Memory memory = memory_new(DEVICE, 4 << 20);
        pattern_write(memory, 3);
        CU(cuCtxSynchronize());
        CU(cuIpcGetMemHandle(&handle, ADDRESS(memory)));
        REQUIRE(write(up[1], &handle, sizeof handle) > 0 && read(down[0], &status, 1) == 1);
        memory_free(memory);
        return;
    }
    Memory mapped = {.kind = DEVICE, .size = 4 << 20};
    CUdeviceptr address;
    REQUIRE(read(up[0], &handle, sizeof handle) > 0);
    CU(cuIpcOpenMemHandle_v2(&address, handle, 1));
    mapped.at = (char *)address;
    size_t before = free_bytes();
    REQUIRE(write(down[1], "", 1) == 1 && wait(&status) > 0 && status == 0);
    CHECK_PATTERN(mapped, 3);
    REQUIRE(free_bytes() == before);
    CU(cuIpcCloseMemHandle(address));
    REQUIRE(free_bytes() == before + mapped.size);
}

static void cpu_access(void) { *(volatile char *)memory_new(DEVICE, 64).at = 1; }

static void managed_after_launch(void) {
    Memory managed = memory_new(MANAGED, 64);
    pattern_launch(managed, 0, NULL);
    CU(cuCtxSynchronize());
    CHECK_PATTERN(managed, *(uint32_t *)managed.at);
    fputs("readable after a sync\n", stderr);
    pattern_launch(memory_new(DEVICE, 64), 0, NULL);
    usleep(10000);
    *(volatile char *)managed.at = 1;
}

static void copy_overrun(void) { memory_read(memory_new(DEVICE, 64), 1, malloc(64), 64); }

static void kernel_overrun(void) {
    Memory memory = memory_new(DEVICE, 64);
    memory.size += 4;
    pattern_launch(memory, 0, NULL);
    CU(cuCtxSynchronize());
}

static void stale_stream(void) {
    CUstream stream = new_stream();
    CU(cuDevicePrimaryCtxReset_v2(0));
    gpu_start();
    cuda.cuStreamQuery(stream);
}

static void other_gpu(void) {
    CUcontext other;
    CU(cuDevicePrimaryCtxRetain(&other, 1));
    CU(cuCtxSetCurrent(other));
    Memory memory = memory_new(DEVICE, 64);
    CU(cuCtxSetCurrent(gpu_context));
    pattern_launch(memory, 0, NULL);
    CU(cuCtxSynchronize());
}

int main(int argc, char **argv) {
#define SCENARIO(run, starts_gpu) \
    if (argc > 1 && !strcmp(argv[1], #run)) return starts_gpu ? gpu_start() : (void)0, run(), 0
    SCENARIO(refusals, false);
    SCENARIO(ipc, false);
    SCENARIO(memory_kinds, true);
    SCENARIO(late_landing, true);
    SCENARIO(busy_gpu, true);
    SCENARIO(capture, true);
    SCENARIO(cpu_access, true);
    SCENARIO(managed_after_launch, true);
    SCENARIO(copy_overrun, true);
    SCENARIO(kernel_overrun, true);
    SCENARIO(stale_stream, true);
    SCENARIO(other_gpu, true);
    fputs("no such scenario\n", stderr);
    return 2;
}
