// Calls that a CUDA 11.4 driver lacks. The old stand-in is linked without this file.
#include <sys/mman.h>
#include <unistd.h>

#include "address_space.h"
#include "kernels.h"
#include "stream.h"

extern const int RECENT_DRIVER_VERSION;
const int RECENT_DRIVER_VERSION = 13000;

EXPORT int cuCtxSetFlags(unsigned flags) {
    ENTER(CONTEXT);
    drain(lock, current);
    current->flags = flags;
    return CUDA_SUCCESS;
}

struct MemoryOperation {
    enum : unsigned { WAIT_32 = 1, WRITE_32 = 2, WRITE_64 = 5 } kind;
    CUdeviceptr address;
    uint64_t value;
    unsigned flags;
    uint64_t reserved[2];

    size_t size() const { return kind == WRITE_64 ? 8 : 4; }

    void run() const {
        char *at = Bus::of_this_thread().reach(address, size());
        if (kind == WRITE_32) __atomic_store_n((uint32_t *)at, value, __ATOMIC_RELEASE);
        if (kind == WRITE_64) __atomic_store_n((uint64_t *)at, value, __ATOMIC_RELEASE);
        while (kind == WAIT_32 && int32_t(__atomic_load_n((uint32_t *)at, __ATOMIC_ACQUIRE) - value) < 0)
            std::this_thread::sleep_for(POLLING_PAUSE);
    }
};

// Like a copy to or from the host, they run whatever the kernels do.
EXPORT int cuStreamBatchMemOp_v2(CUstream stream, unsigned count, const MemoryOperation *list, unsigned) {
    ENTER(CONTEXT);
    TRY(resolve(stream));
    if (count >= 256) return CUDA_INVALID_VALUE;
    wait_while_draining(lock, stream->context);
    std::vector<MemoryOperation> batch(list, list + count);
    for (const MemoryOperation &one : batch) {
        const Region *region = region_at(one.address);
        if (!region || region->kind == Kind::Managed || region->kind == Kind::Pool) return CUDA_INVALID_VALUE;
        if (one.flags || one.address % one.size()) return CUDA_INVALID_VALUE;
        if (one.kind != one.WAIT_32 && one.kind != one.WRITE_32 && one.kind != one.WRITE_64)
            return CUDA_INVALID_VALUE;
    }
    enqueue(stream, {Work::HostCopy, [batch] {
                         for (const MemoryOperation &one : batch) one.run();
                     }});
    return CUDA_SUCCESS;
}

struct CopyAttributes {
    unsigned access_order, location_hints[4], flags;
};

// A batch's copies have no order, so these run backwards.
EXPORT int cuMemcpyBatchAsync(const uintptr_t *to, const uintptr_t *from, const size_t *sizes, size_t count,
                              const CopyAttributes *attributes, const size_t *firsts, size_t kinds, size_t *failed,
                              CUstream stream) {
    ENTER(CONTEXT);
    *failed = SIZE_MAX;
    if (!stream || !count || kinds != 1 || firsts[0] || attributes->access_order != 1 || attributes->flags > 1)
        return CUDA_INVALID_VALUE;
    while (count--) TRY(submit_copy(lock, to[count], from[count], sizes[count], stream));
    return CUDA_SUCCESS;
}

// A library's kernel is loaded at its first launch.
EXPORT int cuLibraryLoadData(CUmodule *library, const void *image, void *, void *, unsigned, void *, void *,
                             unsigned) {
    ENTER(CONTEXT);
    *library = new Module{{}, static_cast<const char *>(image)};
    return CUDA_SUCCESS;
}

EXPORT int cuLibraryGetKernel(CUfunction *kernel, CUmodule library, const char *name) {
    ENTER(CONTEXT);
    if (!find_kernel(name)) return CUDA_NOT_FOUND;
    *kernel = new Function{library, find_kernel(name), 1024, false};
    return CUDA_SUCCESS;
}

EXPORT int cuCtxRecordEvent(CUcontext context, CUevent event) {
    ENTER(INIT);
    if (!context) context = current;
    if (!context || !context->active) return CUDA_INVALID_CONTEXT;
    event->check("event");
    if (event->context != context) return CUDA_INVALID_HANDLE;
    int result = CUDA_SUCCESS;
    for (Stream *stream : context->streams)
        if (stream->capture) stream->capture->invalidated = true, result = CUDA_CAPTURE_UNSUPPORTED;
    if (!result) event->marks = tails(context);
    return result;
}

// The dma-buf is a file that says what it stands for.
EXPORT int cuMemGetHandleForAddressRange(int *descriptor, CUdeviceptr start, size_t size, int type,
                                         uint64_t flags) {
    ENTER(CONTEXT);
    if (type != 1 || flags || !size || (start | size) % getpagesize()) return CUDA_INVALID_VALUE;
    // Small allocations share pages, so it is enough that one reaches into the first page.
    auto after = regions.lower_bound(start + getpagesize());
    const Region *region = after == regions.begin() ? nullptr : &std::prev(after)->second;
    if (!region || region->end() <= start) return CUDA_INVALID_VALUE;
    if (region->kind != Kind::Device && region->kind != Kind::Virtual) return CUDA_INVALID_VALUE;
    if (start + size > region->reservation->start + region->reservation->size) return CUDA_INVALID_VALUE;
    DmaBuf contents{start, size};
    *descriptor = memfd_create("dma-buf", 0);
    return write(*descriptor, &contents, sizeof contents) > 0 ? CUDA_SUCCESS : CUDA_OUT_OF_MEMORY;
}
