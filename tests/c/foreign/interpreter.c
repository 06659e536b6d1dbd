/* Loads MPI late, as an interpreter does: by each of its names, and then for a module that needs it. */
#include <dlfcn.h>
#include <stdio.h>

static int fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    return 1;
}

int main(void) {
    const char *names[] = {"$ORIGIN/foreign/libmpi.so.12", "libmpich.so.12", "libmpi_gnu_123.so.12", "libmpi.so"};
    void *first = NULL;
    if (dlsym(dlopen(NULL, RTLD_NOW), "MPI_Init")) return fail("MPI was loaded before it was asked for");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        void *library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
        if (!library) return fail(dlerror());
        if (first && library != first) return fail("MPI was loaded twice");
        first = library;
    }
    void *module = dlopen("libsolver-mpich.so", RTLD_NOW | RTLD_LOCAL);
    if (!module) return fail(dlerror());
    if (dlsym(module, "MPI_Init") != dlsym(first, "MPI_Init")) return fail("the module has another MPI");
    return ((int (*)(void))dlsym(module, "solve"))();
}
