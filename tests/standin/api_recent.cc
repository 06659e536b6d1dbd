// Calls that a CUDA 11.4 driver lacks. The old stand-in is linked without this file.
#include "stream.h"

extern const int RECENT_DRIVER_VERSION;
const int RECENT_DRIVER_VERSION = 13000;

EXPORT int cuCtxSetFlags(unsigned flags) {
    ENTER(CONTEXT);
    drain(lock, current);
    current->flags = flags;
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
