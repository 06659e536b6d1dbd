#include "gpu.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

static const char PTX[] =
#include "step.ptx.inc"
    ;

/* The driver's functions and their parameters. Handles and device addresses are the size of a pointer. */
#define DRIVER_FUNCTIONS(X)                                                                                  \
    X(cuInit, unsigned)                                                                                      \
    X(cuGetErrorString, int, const char **)                                                                  \
    X(cuDeviceGetCount, int *)                                                                               \
    X(cuDeviceGet, int *, int)                                                                               \
    X(cuDeviceGetName, char *, int, int)                                                                     \
    X(cuDevicePrimaryCtxRetain, void **, int)                                                                \
    X(cuCtxSetCurrent, void *)                                                                               \
    X(cuCtxSynchronize, void)                                                                                \
    X(cuModuleLoadData, void **, const void *)                                                               \
    X(cuModuleGetFunction, void **, void *, const char *)                                                    \
    X(cuMemAlloc_v2, void **, size_t)                                                                        \
    X(cuMemFree_v2, void *)                                                                                  \
    X(cuMemcpyHtoD_v2, void *, const void *, size_t)                                                         \
    X(cuMemcpyDtoH_v2, void *, const void *, size_t)                                                         \
    X(cuLaunchKernel, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,  \
      void **, void **)

#define DECLARE(name, ...) static int (*name)(__VA_ARGS__);
DRIVER_FUNCTIONS(DECLARE)

static int device;
static void *step_kernel;

static const char *describe(int status)
{
    const char *text = NULL;
    return cuGetErrorString(status, &text) == 0 ? text : "unknown CUDA error";
}

static void check(int status, const char *call)
{
    if (status != 0) {
        fprintf(stderr, "heat: %s: %s\n", call, describe(status));
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}
#define CHECK(call) check(call, #call)

const char *gpu_open(int rank)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return "no CUDA driver is installed";
    if (!MPIX_Query_cuda_support())
        return "MPI's GPU support is off";
#define LOAD(name, ...)                                                                                      \
    if (!(name = (int (*)(__VA_ARGS__))dlsym(driver, #name)))                                                \
        return "the CUDA driver lacks " #name;
    DRIVER_FUNCTIONS(LOAD)

    int count = 0, status;
    void *context, *module;
    if ((status = cuInit(0)) || (status = cuDeviceGetCount(&count)))
        return describe(status);
    if (count == 0)
        return "there is no GPU";
    CHECK(cuDeviceGet(&device, rank % count));
    if ((status = cuDevicePrimaryCtxRetain(&context, device)))
        return describe(status);
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, PTX));
    CHECK(cuModuleGetFunction(&step_kernel, module, "step"));
    return NULL;
}

const char *gpu_name(void)
{
    static char name[256];
    CHECK(cuDeviceGetName(name, sizeof name, device));
    return name;
}

double *gpu_allocate(size_t bytes)
{
    void *array;
    CHECK(cuMemAlloc_v2(&array, bytes));
    return array;
}

void gpu_free(void *array)
{
    CHECK(cuMemFree_v2(array));
}

void gpu_upload(double *to, const double *from, size_t bytes)
{
    CHECK(cuMemcpyHtoD_v2(to, from, bytes));
    CHECK(cuCtxSynchronize());
}

void gpu_download(double *to, const double *from, size_t bytes)
{
    CHECK(cuMemcpyDtoH_v2(to, from, bytes));
}

void gpu_step(const double *now, double *next, int rows, int columns)
{
    enum { WIDTH = 32, HEIGHT = 8 };
    unsigned across = (columns + WIDTH - 1) / WIDTH, down = (rows + HEIGHT - 1) / HEIGHT;
    void *arguments[] = {&now, &next, &rows, &columns};
    CHECK(cuLaunchKernel(step_kernel, across, down, 1, WIDTH, HEIGHT, 1, 0, NULL, arguments, NULL));
    /* MPI knows nothing of streams: a kernel must have finished before its results are sent. */
    CHECK(cuCtxSynchronize());
}
