/* The part of the CUDA driver's interface that the test programs call and the stand-in driver provides. */
#ifndef WEFT_TESTS_DRIVER_API_H
#define WEFT_TESTS_DRIVER_API_H

#include <stddef.h>
#include <stdint.h>

typedef uintptr_t CUdeviceptr;
typedef struct Context *CUcontext;
typedef struct Stream *CUstream;
typedef struct Event *CUevent;
typedef struct Module *CUmodule;
typedef struct Function *CUfunction;
typedef struct Graph *CUgraph;
typedef uint64_t CUphysical;

enum {
    CUDA_SUCCESS = 0,
    CUDA_INVALID_VALUE = 1,
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NOT_INITIALIZED = 3,
    CUDA_DEINITIALIZED = 4,
    CUDA_DEVICE_UNAVAILABLE = 46,
    CUDA_NO_DEVICE = 100,
    CUDA_INVALID_DEVICE = 101,
    CUDA_INVALID_CONTEXT = 201,
    CUDA_PEER_ACCESS_UNSUPPORTED = 217,
    CUDA_INVALID_PTX = 218,
    CUDA_UNSUPPORTED_PTX_VERSION = 222,
    CUDA_INVALID_HANDLE = 400,
    CUDA_NOT_FOUND = 500,
    CUDA_NOT_READY = 600,
    CUDA_PEER_ACCESS_ALREADY_ENABLED = 704,
    CUDA_CONTEXT_IS_DESTROYED = 709,
    CUDA_HOST_MEMORY_ALREADY_REGISTERED = 712,
    CUDA_HOST_MEMORY_NOT_REGISTERED = 713,
    CUDA_NOT_PERMITTED = 800,
    CUDA_NOT_SUPPORTED = 801,
    CUDA_CAPTURE_UNSUPPORTED = 900,
    CUDA_CAPTURE_INVALIDATED = 901,
    CUDA_CAPTURE_IMPLICIT = 906
};

enum {
    CU_DEVICE_MULTIPROCESSORS = 16,
    CU_DEVICE_KERNEL_TIMEOUT = 17,
    CU_DEVICE_COMPUTE_MODE = 20,
    CU_DEVICE_THREADS_PER_MULTIPROCESSOR = 39,
    CU_DEVICE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_CAPABILITY_MINOR = 76,
    CU_DEVICE_MANAGED_MEMORY = 83,
    CU_DEVICE_CONCURRENT_MANAGED_ACCESS = 89,
    CU_DEVICE_MEMORY_POOLS = 115,
    CU_DEVICE_RDMA_WRITES_ORDERING = 118,
    CU_DEVICE_MPS_ENABLED = 133,
    CU_COMPUTE_PROHIBITED = 2,
    CU_COMPUTE_EXCLUSIVE = 3
};

enum {
    CU_POINTER_CONTEXT = 1,
    CU_POINTER_MEMORY_TYPE = 2,
    CU_POINTER_SYNC_MEMOPS = 6,
    CU_POINTER_BUFFER_ID = 7,
    CU_POINTER_IS_MANAGED = 8,
    CU_POINTER_DEVICE_ORDINAL = 9,
    CU_POINTER_IS_LEGACY_IPC_CAPABLE = 10,
    CU_POINTER_RANGE_START = 11,
    CU_POINTER_RANGE_SIZE = 12,
    CU_POINTER_MAPPED = 13,
    CU_POINTER_ALLOWED_HANDLE_TYPES = 14
};

enum { CU_MEMORY_HOST = 1, CU_MEMORY_DEVICE = 2, CU_MEMORY_UNIFIED = 4 };
enum { CU_CAPTURE_GLOBAL, CU_CAPTURE_THREAD_LOCAL, CU_CAPTURE_RELAXED };
enum { CU_STREAM_NON_BLOCKING = 1, CU_CTX_SYNC_MEMOPS = 0x80, CU_HOST_DEVICE_MAP = 2, CU_ATTACH_GLOBAL = 1 };
enum { CU_HANDLE_POSIX = 1, CU_ALLOCATION_PINNED = 1, CU_LOCATION_DEVICE = 1, CU_ACCESS_READ_WRITE = 3 };

typedef struct {
    unsigned char bytes[64];
} CUipcMemHandle;

typedef struct {
    int type, handle_types, location_type, device;
    void *reserved[2];
} CUallocationProperties;

typedef struct {
    int location_type, device, flags;
} CUaccess;

typedef struct {
    size_t x, y;
    int memory_type;
    void *host;
    CUdeviceptr device;
    void *array;
    size_t pitch;
} CUcopyEnd;

typedef struct {
    CUcopyEnd from, to;
    size_t width, rows;
} CUcopy2D;

/* What a network adapter's driver learns of a GPU address from the stand-in. All zero for host memory. */
typedef struct {
    uint64_t id;
    char *bytes; /* where the adapter reaches it: null for memory that cannot be pinned */
    size_t size; /* from there to the end of the allocation or chunk */
    int ordinal, is_managed;
    int has_sync_memops; /* or is of a kind that cannot have it */
} Pinning;

/* The contents of one of the stand-in's dma-bufs. */
typedef struct {
    uintptr_t start;
    size_t size;
} DmaBuf;

/* X(name, parameters), for the calls that test programs make. */
#define DRIVER_CALLS(X)                                                                                    \
    X(cuInit, (unsigned))                                                                                  \
    X(cuDeviceGetUuid_v2, (char *, int))                                                                   \
    X(cuDeviceGetCount, (int *))                                                                           \
    X(cuDeviceGetAttribute, (int *, int, int))                                                             \
    X(cuDevicePrimaryCtxRetain, (CUcontext *, int))                                                        \
    X(cuDevicePrimaryCtxReset_v2, (int))                                                                   \
    X(cuDevicePrimaryCtxGetState, (int, unsigned *, int *))                                                \
    X(cuCtxCreate_v2, (CUcontext *, unsigned, int))                                                        \
    X(cuCtxDestroy_v2, (CUcontext))                                                                        \
    X(cuCtxGetCurrent, (CUcontext *))                                                                      \
    X(cuCtxSetCurrent, (CUcontext))                                                                        \
    X(cuCtxSynchronize, (void))                                                                            \
    X(cuThreadExchangeStreamCaptureMode, (int *))                                                          \
    X(cuPointerGetAttributes, (unsigned, int *, void **, CUdeviceptr))                                     \
    X(cuPointerSetAttribute, (const void *, int, CUdeviceptr))                                             \
    X(cuMemGetInfo_v2, (size_t *, size_t *))                                                               \
    X(cuMemAlloc_v2, (CUdeviceptr *, size_t))                                                              \
    X(cuMemAllocManaged, (CUdeviceptr *, size_t, unsigned))                                                \
    X(cuMemAllocAsync, (CUdeviceptr *, size_t, CUstream))                                                  \
    X(cuMemFree_v2, (CUdeviceptr))                                                                         \
    X(cuMemFreeAsync, (CUdeviceptr, CUstream))                                                             \
    X(cuMemHostAlloc, (void **, size_t, unsigned))                                                         \
    X(cuMemFreeHost, (void *))                                                                             \
    X(cuMemCreate, (CUphysical *, size_t, const CUallocationProperties *, uint64_t))                       \
    X(cuMemRelease, (CUphysical))                                                                          \
    X(cuMemAddressReserve, (CUdeviceptr *, size_t, size_t, CUdeviceptr, uint64_t))                         \
    X(cuMemAddressFree, (CUdeviceptr, size_t))                                                             \
    X(cuMemMap, (CUdeviceptr, size_t, size_t, CUphysical, uint64_t))                                       \
    X(cuMemUnmap, (CUdeviceptr, size_t))                                                                   \
    X(cuMemSetAccess, (CUdeviceptr, size_t, const CUaccess *, size_t))                                     \
    X(cuIpcGetMemHandle, (CUipcMemHandle *, CUdeviceptr))                                                  \
    X(cuIpcOpenMemHandle_v2, (CUdeviceptr *, CUipcMemHandle, unsigned))                                    \
    X(cuIpcCloseMemHandle, (CUdeviceptr))                                                                  \
    X(cuMemcpyHtoD_v2, (CUdeviceptr, const void *, size_t))                                                \
    X(cuMemcpyDtoH_v2, (void *, CUdeviceptr, size_t))                                                      \
    X(cuMemcpyDtoHAsync_v2, (void *, CUdeviceptr, size_t, CUstream))                                       \
    X(cuStreamCreate, (CUstream *, unsigned))                                                              \
    X(cuStreamQuery, (CUstream))                                                                           \
    X(cuStreamSynchronize, (CUstream))                                                                     \
    X(cuStreamBeginCapture_v2, (CUstream, int))                                                            \
    X(cuStreamEndCapture, (CUstream, CUgraph *))                                                           \
    X(cuGraphInstantiateWithFlags, (CUgraph *, CUgraph, uint64_t))                                         \
    X(cuGraphLaunch, (CUgraph, CUstream))                                                                  \
    X(cuGraphDestroy, (CUgraph))                                                                           \
    X(cuGraphExecDestroy, (CUgraph))                                                                       \
    X(cuLaunchHostFunc, (CUstream, void (*)(void *), void *))                                              \
    X(cuModuleLoadData, (CUmodule *, const void *))                                                        \
    X(cuModuleGetFunction, (CUfunction *, CUmodule, const char *))                                         \
    X(cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,   \
                       CUstream, void **, void **))

/* Calls that came with CUDA 12. */
#define RECENT_CALLS(X)                                                                                    \
    X(cuLibraryLoadData, (CUmodule *, const void *, void *, void *, unsigned, void *, void *, unsigned))   \
    X(cuLibraryGetKernel, (CUfunction *, CUmodule, const char *))

/* What only the stand-in exports. */
#define STANDIN_CALLS(X)                                                                                   \
    /* How often this process made the named driver call, or any when the name is null. */                 \
    X(standin_calls, (const char *))                                                                       \
    /* Makes the named call fail the nth time that Weft makes it, and if so asked ever after. */           \
    X(standin_fail, (const char *, uint64_t, int))                                                         \
    /* Prints "call NAME COUNT" for each call that Weft has made since standin_fail. */                    \
    X(standin_census, (void))                                                                              \
    /* Bytes that one GPU has read and written in another's memory (or its own), for all processes. */     \
    X(standin_traffic, (int, int))                                                                         \
    /* Describes the GPU memory at an address as an adapter finds it, and returns its buffer id. */        \
    X(standin_pin, (uintptr_t, Pinning *))                                                                 \
    /* Keeps the GPU memory at an address in use, freed or not, until the result is let go. */             \
    X(standin_hold, (uintptr_t))                                                                           \
    X(standin_let_go, (uint64_t))                                                                          \
    /* A bit for each GPU on which this process has ever had a context. */                                 \
    X(standin_contexts, (void))

#endif
