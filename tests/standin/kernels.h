// The kernels that the stand-in can run. It knows them by the name of their PTX entry.
#pragma once

#include <functional>
#include <string>

struct Kernel {
    size_t first_parameter_size;
    // Takes a copy of a launch's arguments, and gives the work to do later.
    std::function<std::function<void()>(void **arguments)> bind;
};

const Kernel *find_kernel(const std::string &name);
