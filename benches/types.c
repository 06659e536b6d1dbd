/* `types KIND`: exchanges scattered data as datatypes, and packed by hand with one kernel for all messages each way.
   Prints "form-26 microseconds" for the faces, edges and corners of a cube, and "form-100000" for irregular blocks. */
#include "scattered.h"

enum { EDGE = 128, WITH_GHOSTS = EDGE + 2, BLOCKS = 100000 };

/* to[i] = from[positions[i]] if it gathers, and otherwise to[positions[i]] = from[i]. */
static const char PTX[] =
    ".version 6.0\n"
    ".target sm_35\n"
    ".address_size 64\n"
    ".visible .entry move(.param .u64 p_to, .param .u64 p_from, .param .u64 p_positions,\n"
    "                     .param .u32 p_count, .param .u32 p_gathers) {\n"
    "    .reg .pred %yes;\n"
    "    .reg .u32 %block, %width, %thread, %index, %number, %position;\n"
    "    .reg .u64 %at, %value;\n"
    "    mov.u32 %block, %ctaid.x;\n"
    "    mov.u32 %width, %ntid.x;\n"
    "    mov.u32 %thread, %tid.x;\n"
    "    mad.lo.u32 %index, %block, %width, %thread;\n"
    "    ld.param.u32 %number, [p_count];\n"
    "    setp.ge.u32 %yes, %index, %number;\n"
    "    @%yes bra MOVED;\n"
    "    ld.param.u64 %at, [p_positions];\n"
    "    mad.wide.u32 %at, %index, 4, %at;\n"
    "    ld.u32 %position, [%at];\n"
    "    ld.param.u32 %number, [p_gathers];\n"
    "    setp.ne.u32 %yes, %number, 0;\n"
    "    selp.u32 %number, %position, %index, %yes;\n"
    "    ld.param.u64 %at, [p_from];\n"
    "    mad.wide.u32 %at, %number, 8, %at;\n"
    "    ld.u64 %value, [%at];\n"
    "    selp.u32 %number, %index, %position, %yes;\n"
    "    ld.param.u64 %at, [p_to];\n"
    "    mad.wide.u32 %at, %number, 8, %at;\n"
    "    st.u64 [%at], %value;\n"
    "MOVED:\n"
    "    ret;\n"
    "}\n";

static CUfunction kernel;
/* For what is sent, and for what is received. */
static Memory packed[2], positions[2];

/* A layer one element thick towards each neighbour: inside the cube, or in the ghost cells opposite. */
static Selection shell(bool is_ghost) {
    const int whole[] = {WITH_GHOSTS, WITH_GHOSTS, WITH_GHOSTS};
    Selection it = {.elements = WITH_GHOSTS * WITH_GHOSTS * WITH_GHOSTS};
    it.positions = malloc(sizeof(uint32_t) * 6 * WITH_GHOSTS * WITH_GHOSTS);
    for (int neighbour = 0; neighbour < 27; neighbour++) {
        if (neighbour == 13) continue;
        int part[3], start[3], at = selected(&it);
        for (int axis = 0, rest = neighbour; axis < 3; axis++, rest /= 3) {
            const int inner[] = {1, 1, EDGE}, ghost[] = {EDGE + 1, 1, 0};
            part[axis] = rest % 3 == 1 ? EDGE : 1;
            start[axis] = (is_ghost ? ghost : inner)[rest % 3];
        }
        for (int z = start[0]; z < start[0] + part[0]; z++)
            for (int y = start[1]; y < start[1] + part[1]; y++)
                for (int x = start[2]; x < start[2] + part[2]; x++)
                    it.positions[at++] = (z * WITH_GHOSTS + y) * WITH_GHOSTS + x;
        MPI_Type_create_subarray(3, whole, part, start, MPI_ORDER_C, MPI_DOUBLE, &it.types[it.messages]);
        MPI_Type_commit(&it.types[it.messages]);
        it.starts[++it.messages] = at;
    }
    return it;
}

static void move(Memory to, Memory from, Memory table, uint32_t gathers) {
    uint32_t count = table.size / 4;
    if (to.kind == HOST) {
        const uint32_t *position = (uint32_t *)table.at;
        uint64_t *target = (uint64_t *)to.at, *source = (uint64_t *)from.at;
        for (uint32_t i = 0; gathers && i < count; i++) target[i] = source[position[i]];
        for (uint32_t i = 0; !gathers && i < count; i++) target[position[i]] = source[i];
        return;
    }
    void *arguments[] = {&to.at, &from.at, &table.at, &count, &gathers};
    CU(cuLaunchKernel(kernel, (count + 255) / 256, 1, 1, 256, 1, 1, 0, NULL, arguments, NULL));
    CU(cuStreamSynchronize(NULL));
}

static void exchange_packed(const void *what, int runs) {
    const Exchange *it = what;
    const int *starts = it->sent.starts, count = it->sent.messages;
    MPI_Request requests[2 * MOST_MESSAGES];
    MPI_Status statuses[2 * MOST_MESSAGES];
    for (int run = 0; run < runs; run++) {
        for (int i = 0; i < count; i++)
            MPI_Irecv(packed[1].at + 8 * starts[i], starts[i + 1] - starts[i], MPI_DOUBLE, previous, i, WORLD,
                      &requests[i]);
        move(packed[0], it->out, positions[0], true);
        for (int i = 0; i < count; i++)
            MPI_Isend(packed[0].at + 8 * starts[i], starts[i + 1] - starts[i], MPI_DOUBLE, next, i, WORLD,
                      &requests[count + i]);
        MPI_Waitall(2 * count, requests, statuses);
        move(it->in, packed[1], positions[1], false);
    }
}

static void rows(int count, Exchange it) {
    for (int side = 0; side < 2; side++) {
        const Selection *selection = side ? &it.received : &it.sent;
        packed[side] = memory_new(it.in.kind, 8 * selected(selection));
        positions[side] = memory_new(it.in.kind, 4 * selected(selection));
        memory_write(positions[side], 0, selection->positions, positions[side].size);
    }
    print_count("packed", count, measure_exchange(exchange_packed, &it));
    print_count("typed", count, measure_exchange(exchange_typed, &it));
}

int main(int argc, char **argv) {
    Kind kind = start_with_kind(argc, argv, MPI_THREAD_SINGLE);
    if (kind != HOST) {
        CUmodule module;
        CU(cuModuleLoadData(&module, PTX));
        CU(cuModuleGetFunction(&kernel, module, "move"));
    }
    rows(MOST_MESSAGES, exchange_new(kind, shell(false), shell(true)));
    rows(BLOCKS, exchange_new(kind, irregular_blocks(BLOCKS, 2), irregular_blocks(BLOCKS, 3)));
    return MPI_Finalize();
}
