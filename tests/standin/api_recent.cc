// Calls that a CUDA 11.4 driver lacks. The old stand-in is linked without this file.
#include "address_space.h"
#include "stream.h"

extern const int RECENT_DRIVER_VERSION;
const int RECENT_DRIVER_VERSION = 13000;

EXPORT int cuCtxSetFlags(unsigned flags) {
    ENTER(CONTEXT);
    drain(lock, current);
    current->flags = flags;
    return CUDA_SUCCESS;
}

struct WriteValue {
    unsigned operation;
    CUdeviceptr address;
    uint64_t value;
    unsigned flags;
    uint64_t reserved[2];
};

// Writes only. Like a copy to or from the host, they run whatever the kernels do.
EXPORT int cuStreamBatchMemOp_v2(CUstream stream, unsigned count, const WriteValue *writes, unsigned) {
    enum { WRITE_32 = 2, WRITE_64 = 5 };
    ENTER(CONTEXT);
    TRY(resolve(stream));
    if (count >= 256) return CUDA_INVALID_VALUE;
    wait_while_draining(lock, stream->context);
    std::vector<WriteValue> batch(writes, writes + count);
    for (const WriteValue &write : batch) {
        const Region *region = region_at(write.address);
        if (!region || region->kind == Kind::Managed || region->kind == Kind::Pool) return CUDA_INVALID_VALUE;
        if (write.flags) return CUDA_INVALID_VALUE;
        if (write.operation != WRITE_32 && write.operation != WRITE_64) return CUDA_INVALID_VALUE;
        if (write.address % (write.operation == WRITE_32 ? 4 : 8)) return CUDA_INVALID_VALUE;
    }
    auto run = [batch] {
        for (const WriteValue &write : batch) {
            char *at = Bus::of_this_thread().reach(write.address, write.operation == WRITE_32 ? 4 : 8);
            if (write.operation == WRITE_32) __atomic_store_n((uint32_t *)at, write.value, __ATOMIC_RELEASE);
            else __atomic_store_n((uint64_t *)at, write.value, __ATOMIC_RELEASE);
        }
    };
    enqueue(stream, {Work::HostCopy, run});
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
