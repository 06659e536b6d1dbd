#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu.h"

const char *const KIND_NAMES[KINDS] = {"host",    "pinned",          "device", "pool",
                                       "virtual", "virtual-private", "managed"};

enum { GRANULE = 2 << 20, PIECE_WORDS = 1 << 20 };

Kind kind_named(const char *name) {
    for (Kind kind = 0; kind < KINDS; kind++)
        if (!strcmp(name, KIND_NAMES[kind])) return kind;
    fprintf(stderr, "no kind of memory is called '%s'\n", name);
    exit(2);
}

static void map_chunk(Memory memory, size_t index) {
    int handle_types = memory.kind == VIRTUAL ? CU_HANDLE_POSIX : 0;
    CUallocationProperties wanted = {CU_ALLOCATION_PINNED, handle_types, CU_LOCATION_DEVICE, gpu_device, {0}};
    CUaccess access = {CU_LOCATION_DEVICE, gpu_device, CU_ACCESS_READ_WRITE};
    CUdeviceptr at = memory.reservation + index * memory.chunk_size;
    CUphysical chunk;
    CU(cuMemCreate(&chunk, memory.chunk_size, &wanted, 0));
    CU(cuMemMap(at, memory.chunk_size, 0, chunk, 0));
    CU(cuMemRelease(chunk));
    CU(cuMemSetAccess(at, memory.chunk_size, &access, 1));
}

static CUdeviceptr new_virtual(Memory *memory) {
    memory->chunks = memory->size > 4 * GRANULE ? 4 : 2;
    memory->chunk_size = (memory->size / memory->chunks + 256) / GRANULE * GRANULE + GRANULE;
    size_t total = memory->chunks * memory->chunk_size;
    CU(cuMemAddressReserve(&memory->reservation, total, 0, 0, 0));
    for (size_t i = 0; i < memory->chunks; i++) map_chunk(*memory, i);
    size_t before_middle = memory->size < 32 ? memory->size / 2 : memory->size / 32 * 16;
    return memory->reservation + total / 2 - before_middle;
}

Memory memory_new(Kind kind, size_t size) {
    Memory memory = {.kind = kind, .size = size};
    CUdeviceptr device = 0;
    void *host = NULL;
    switch (kind) {
        case HOST: host = malloc(size); break;
        case PINNED: CU(cuMemHostAlloc(&host, size, CU_HOST_DEVICE_MAP)); break;
        case DEVICE: CU(cuMemAlloc_v2(&device, size)); break;
        case MANAGED: CU(cuMemAllocManaged(&device, size, CU_ATTACH_GLOBAL)); break;
        case POOL:
            CU(cuMemAllocAsync(&device, size, NULL));
            CU(cuStreamSynchronize(NULL));
            break;
        default: device = new_virtual(&memory);
    }
    memory.at = host ? host : (char *)device;
    return memory;
}

void memory_free(Memory memory) {
    switch (memory.kind) {
        case HOST: free(memory.at); break;
        case PINNED: CU(cuMemFreeHost(memory.at)); break;
        case DEVICE:
        case MANAGED: CU(cuMemFree_v2((CUdeviceptr)memory.at)); break;
        case POOL: CU(cuMemFreeAsync((CUdeviceptr)memory.at, NULL)); break;
        default:
            CU(cuStreamSynchronize(NULL));
            CU(cuMemUnmap(memory.reservation, memory.chunks * memory.chunk_size));
            CU(cuMemAddressFree(memory.reservation, memory.chunks * memory.chunk_size));
    }
}

void memory_replace_last_chunk(Memory memory) {
    CU(cuStreamSynchronize(NULL));
    CU(cuMemUnmap(memory.reservation + (memory.chunks - 1) * memory.chunk_size, memory.chunk_size));
    map_chunk(memory, memory.chunks - 1);
}

void memory_write(Memory memory, size_t offset, const void *from, size_t size) {
    if (memory.kind <= PINNED) memcpy(memory.at + offset, from, size);
    else CU(cuMemcpyHtoD_v2((CUdeviceptr)memory.at + offset, from, size));
}

void memory_read(Memory memory, size_t offset, void *to, size_t size) {
    if (memory.kind <= PINNED) memcpy(to, memory.at + offset, size);
    else CU(cuMemcpyDtoH_v2(to, (CUdeviceptr)memory.at + offset, size));
}

static size_t piece_from(Memory memory, size_t first) {
    size_t left = memory.size / 4 - first;
    return left < PIECE_WORDS ? left : PIECE_WORDS;
}

void pattern_write(Memory memory, uint32_t seed) {
    uint32_t *words = malloc(4 * piece_from(memory, 0));
    for (size_t first = 0, count; (count = piece_from(memory, first)); first += count) {
        for (size_t i = 0; i < count; i++) words[i] = pattern_word(first + i, seed);
        memory_write(memory, 4 * first, words, 4 * count);
    }
    free(words);
}

void pattern_check(Memory memory, uint32_t seed, const char *file, int line) {
    uint32_t *words = malloc(4 * piece_from(memory, 0));
    for (size_t first = 0, count; (count = piece_from(memory, first)); first += count) {
        memory_read(memory, 4 * first, words, 4 * count);
        for (size_t i = 0; i < count; i++) {
            if (words[i] == pattern_word(first + i, seed)) continue;
            fprintf(stderr, "%s:%d: word %zu of %zu in %s memory has seed %u, not %u\n", file, line,
                    first + i, memory.size / 4, KIND_NAMES[memory.kind],
                    words[i] - pattern_word(first + i, 0), seed);
            _exit(1);
        }
    }
    free(words);
}
