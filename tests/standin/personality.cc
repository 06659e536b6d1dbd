#include "personality.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <sstream>

// Defined in api_recent.cc, which the old driver is linked without.
extern __attribute__((weak)) const int RECENT_DRIVER_VERSION;

static long number(const char *name, long otherwise) {
    const char *text = getenv(name);
    if (!text) return otherwise;
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < 0) fatal("%s is '%s', not a whole number", name, text);
    return value;
}

std::string uuid_of(int gpu) { return "stand-in GPU no" + std::string(1, char('0' + gpu)); }

static std::string uuid_text(int gpu) {
    std::string text = "GPU", bytes = uuid_of(gpu);
    for (int i = 0; i < 16; i++) {
        char digits[3];
        snprintf(digits, sizeof digits, "%02x", static_cast<unsigned char>(bytes[i]));
        text += (i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "") + std::string(digits);
    }
    return text;
}

// CUDA_VISIBLE_DEVICES lists indices or UUIDs, and ends at the first that names no GPU.
static std::vector<int> shown_of(int gpus) {
    if (number("STANDIN_HIDDEN_PEERS", 0) && gpus) return {int(number("PMI_RANK", 0) % gpus)};
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    std::istringstream names(list ? list : "0,1,2,3,4,5,6,7");
    std::vector<int> shown;
    for (std::string name; std::getline(names, name, ',');) {
        int gpu = 0;
        while (gpu < gpus && name != std::to_string(gpu) && name != uuid_text(gpu)) gpu++;
        if (gpu == gpus) break;
        shown.push_back(gpu);
    }
    return shown;
}

static Personality *from_environment() {
    auto *p = new Personality;
    p->gpus = number("STANDIN_GPUS", 1);
    if (p->gpus > MAX_GPUS) fatal("STANDIN_GPUS is over %d", MAX_GPUS);
    p->peer_access = number("STANDIN_PEER_ACCESS", 1);
    p->pre_pascal = number("STANDIN_PRE_PASCAL", 0);
    p->mps = number("STANDIN_MPS", 0);
    p->compute_mode = number("STANDIN_COMPUTE_MODE", 0);
    p->exit_ms = number("STANDIN_EXIT_MS", 0);
    p->rejects_ptx = number("STANDIN_REJECT_PTX", 0);
    p->shown = shown_of(p->gpus);
    p->driver_version = &RECENT_DRIVER_VERSION ? RECENT_DRIVER_VERSION : 11040;
    p->memory = size_t(number("STANDIN_MEMORY_MIB", 8192)) << 20;
    if (const char *name = getenv("STANDIN_FAIL")) p->failing = name;
    return p;
}

const Personality &personality() {
    static const Personality *const it = from_environment();
    return *it;
}

void fatal(const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "stand-in driver: %s\n", text);
    abort();
}
