// The copy engines.
#include <cstring>

#include "address_space.h"
#include "stream.h"

namespace {

constexpr size_t MAX_PITCH = 0x7fffffff;
constexpr size_t LANDS_AT_ONCE = 256;

struct End {
    uintptr_t address;
    size_t pitch;
    int stated_type;
    bool pageable = false, on_gpu = false, needs_kernel = false;

    void classify(size_t width, size_t rows) {
        const Region *region = region_at(address);
        pageable = !region && stated_type != CU_MEMORY_DEVICE;
        if (pageable) return;
        check_range(address, (rows - 1) * pitch + width);
        on_gpu = region->physical != nullptr;
        needs_kernel = region->kind == Kind::Managed && !personality().pre_pascal;
        if (on_gpu && stated_type == CU_MEMORY_HOST && region->kind != Kind::Managed)
            fatal("a copy gave the device address %#zx as host memory", address);
    }
    size_t bytes_from(uintptr_t at) const {
        return pageable ? SIZE_MAX : Bus::of_this_thread().bytes_from(at);
    }
    char *reach(uintptr_t at, size_t size) const {
        return pageable ? reinterpret_cast<char *>(at) : Bus::of_this_thread().reach(at, size);
    }
};

// A copy engine writes each word once, whereas memmove's stores may overlap. That shows only where
// the CPU watches a short copy arrive.
void move_bytes(char *to, const char *from, size_t size) {
    if (size > 16384 || (uintptr_t(to) | uintptr_t(from) | size) % 4) return void(memmove(to, from, size));
    for (size_t at = 0; at < size; at += 4)
        __atomic_store_n((uint32_t *)(to + at), *(const uint32_t *)(from + at), __ATOMIC_RELEASE);
}

struct Copy {
    End from, to;
    size_t width, rows;
    std::shared_ptr<std::vector<char>> staged = {};

    void operator()() const {
        for (size_t row = 0; row < rows; row++)
            for (size_t done = 0, piece; done < width; done += piece) {
                uintptr_t source = from.address + row * from.pitch + done;
                uintptr_t target = to.address + row * to.pitch + done;
                piece = std::min({width - done, from.bytes_from(source), to.bytes_from(target)});
                move_bytes(to.reach(target, piece), from.reach(source, piece), piece);
            }
    }

    // A pageable source is read before the call returns.
    void stage() {
        staged = std::make_shared<std::vector<char>>(width * rows);
        for (size_t row = 0; row < rows; row++)
            memcpy(&(*staged)[row * width], from.reach(from.address + row * from.pitch, width), width);
        from.address = uintptr_t(staged->data());
        from.pitch = width;
    }

    bool returns_before_landing() const {
        const Region *target = region_at(to.address);
        return from.pageable && to.on_gpu && width > LANDS_AT_ONCE && target->kind != Kind::Managed &&
               !target->sync_memops && !(current->flags & CU_CTX_SYNC_MEMOPS);
    }
};

enum class Returns { AtOnce, Synchronously };

int submit(Lock &lock, Copy copy, Stream *stream, Returns returns) {
    TRY(resolve(stream));
    if (!copy.width || !copy.rows) return CUDA_SUCCESS;
    wait_while_draining(lock, stream->context);
    if (returns == Returns::Synchronously) await(lock, tail(stream));
    copy.from.classify(copy.width, copy.rows);
    copy.to.classify(copy.width, copy.rows);
    bool starves = (copy.from.on_gpu && copy.to.on_gpu) || copy.from.needs_kernel || copy.to.needs_kernel;
    Work work = starves ? Work::DeviceCopy : Work::HostCopy;
    if (returns == Returns::Synchronously && copy.returns_before_landing()) work = Work::Landing;
    bool waits = copy.to.pageable || (returns == Returns::Synchronously && work != Work::Landing);
    if (copy.from.pageable && !waits) copy.stage();
    enqueue(stream, {work, std::move(copy)});
    if (waits) await(lock, tail(stream));
    return CUDA_SUCCESS;
}

Copy to_device(CUdeviceptr to, const void *from, size_t size) {
    return {{uintptr_t(from), size, CU_MEMORY_HOST}, {to, size, CU_MEMORY_DEVICE}, size, 1};
}

Copy to_host(void *to, CUdeviceptr from, size_t size) {
    return {{from, size, CU_MEMORY_DEVICE}, {uintptr_t(to), size, CU_MEMORY_HOST}, size, 1};
}

End end_of(const CUcopyEnd &end) {
    uintptr_t base = end.memory_type == CU_MEMORY_HOST ? uintptr_t(end.host) : end.device;
    return {base + end.y * end.pitch + end.x, end.pitch, end.memory_type};
}

}  // namespace

int submit_copy(Lock &lock, uintptr_t to, uintptr_t from, size_t size, Stream *stream) {
    return submit(lock, {{from, size, 0}, {to, size, 0}, size, 1}, stream, Returns::AtOnce);
}

int cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size) {
    ENTER(CONTEXT | NO_CAPTURE);
    return submit(lock, to_device(to, from, size), nullptr, Returns::Synchronously);
}

int cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size) {
    ENTER(CONTEXT | NO_CAPTURE);
    return submit(lock, to_host(to, from, size), nullptr, Returns::Synchronously);
}

EXPORT int cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    ENTER(CONTEXT);
    return submit(lock, to_device(to, from, size), stream, Returns::AtOnce);
}

int cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(CONTEXT);
    return submit(lock, to_host(to, from, size), stream, Returns::AtOnce);
}

EXPORT int cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER(CONTEXT);
    Copy copy{{from, size, CU_MEMORY_DEVICE}, {to, size, CU_MEMORY_DEVICE}, size, 1};
    return submit(lock, copy, stream, Returns::AtOnce);
}

EXPORT int cuMemcpy2DAsync_v2(const CUcopy2D *copy, CUstream stream) {
    ENTER(CONTEXT);
    for (const CUcopyEnd *end : {&copy->from, &copy->to})
        if (copy->rows > 1 && (end->pitch < copy->width + end->x || end->pitch > MAX_PITCH))
            return CUDA_INVALID_VALUE;
    Copy rows{end_of(copy->from), end_of(copy->to), copy->width, copy->rows};
    return submit(lock, rows, stream, Returns::AtOnce);
}
