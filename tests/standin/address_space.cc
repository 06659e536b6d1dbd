#include "address_space.h"

#include <sys/mman.h>

#include "stream.h"

std::map<uintptr_t, Region> &regions = immortal<std::map<uintptr_t, Region>>();

static auto &reserved = immortal<std::map<uintptr_t, size_t>>();
static bool gpu_has_managed_memory;

constexpr size_t ARENA = size_t(256) << 30;

static uintptr_t make_inaccessible(uintptr_t start, size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (start ? MAP_FIXED : 0);
    void *mapped = mmap(reinterpret_cast<void *>(start), size, PROT_NONE, flags, -1, 0);
    if (mapped == MAP_FAILED) fatal("cannot reserve %zu bytes of addresses", size);
    return reinterpret_cast<uintptr_t>(mapped);
}

Reservation::Reservation(size_t bytes, size_t alignment) : size(round_up(bytes, BLOCK)) {
    static const uintptr_t arena = make_inaccessible(0, ARENA);
    start = round_up(arena, alignment);
    for (auto [taken, length] : reserved) {
        if (start + size <= taken) break;
        start = round_up(taken + length, alignment);
    }
    if (start + size > arena + ARENA) fatal("out of GPU addresses");
    reserved[start] = size;
}

Reservation::~Reservation() { reserved.erase(start); }

static void protect_managed(const Region &region) {
    int access = gpu_has_managed_memory ? PROT_NONE : PROT_READ | PROT_WRITE;
    void *start = reinterpret_cast<void *>(region.start);
    if (mmap(start, region.size, access, MAP_SHARED | MAP_FIXED, region.physical->descriptor, 0) != start)
        fatal("cannot map managed memory");
}

void lend_managed_memory_to_gpu(bool lend) {
    if (!personality().pre_pascal || lend == gpu_has_managed_memory) return;
    gpu_has_managed_memory = lend;
    for (auto &[start, region] : regions)
        if (region.kind == Kind::Managed) protect_managed(region);
}

Region &add_region(Region region) {
    static uint64_t last_id;
    region.id = ++last_id;
    if (region.kind == Kind::Managed) protect_managed(region);
    return regions.emplace(region.start, std::move(region)).first->second;
}

void remove_region(const Region &region) {
    Bus::removals++;
    if (region.kind == Kind::Managed) make_inaccessible(region.start, region.size);
    if (region.kind == Kind::Pinned) munmap(region.bytes, region.size);
    if (region.alias) regions.erase(region.alias);
    regions.erase(uintptr_t(region.start));
}

Region *region_at(uintptr_t address) {
    auto after = regions.upper_bound(address);
    if (after == regions.begin()) return nullptr;
    Region &region = std::prev(after)->second;
    return address < region.end() ? &region : nullptr;
}

Region *region_starting(uintptr_t address, Kind kind) {
    Region *region = region_at(address);
    return region && region->start == address && region->kind == kind ? region : nullptr;
}

void check_range(uintptr_t address, size_t size) {
    const Region *first = region_at(address), *last = first;
    while (last && last->end() < address + size) {
        last = first->kind == Kind::Virtual ? region_at(last->end()) : nullptr;
        if (last && last->reservation != first->reservation) last = nullptr;
    }
    if (!last) fatal("a copy of %zu bytes at %#zx is out of range of any allocation", size, address);
}

static bool may_access(const Context &context, const Region &region) {
    switch (region.kind) {
        case Kind::Device:
        case Kind::Imported: return region.context == &context || context.peers.count(region.context);
        case Kind::Pool: return region.physical->gpu == context.gpu;  // peer access does not cover pools
        case Kind::Virtual: return region.gpus_with_access >> context.gpu & 1;
        default: return true;
    }
}

Bus::Bus(Context *context, bool kernel) : context(context), kernel(kernel) { running = this; }

Bus::~Bus() {
    for (int owner = 0; owner < MAX_GPUS; owner++)
        if (traffic[owner]) machine().traffic[context->gpu][owner] += traffic[owner];
}

Bus::Window &Bus::open_window(uintptr_t address) {
    Lock lock(driver_mutex);
    if (removals_seen != removals)
        for (Window &window : windows) window = {};
    removals_seen = removals;
    const char *who = kernel ? "a kernel" : "a copy";
    const Region *region = region_at(address);
    if (!region) fatal("%s touched %#zx, which is out of range of any allocation", who, address);
    if (kernel && region->alias) fatal("a kernel used the host's address %#zx of registered memory", address);
    int owner = region->physical ? region->physical->gpu : MAX_GPUS;
    if (!may_access(*context, *region))
        fatal("%s on GPU %d touched %#zx on GPU %d without peer access", who, context->gpu, address, owner);
    Window &window = windows[opened++ % std::size(windows)];
    return window = {region->start, region->size, region->bytes, owner, region->physical};
}

void Bus::overrun(uintptr_t address, size_t size) {
    fatal("an access of %zu bytes at %#zx ends out of range of its allocation", size, address);
}
