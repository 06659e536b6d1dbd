/* Collectives on an intercommunicator. */
#include "matrix.h"

const Call INTERCOMM_CALLS[] = {
    {0},
};
