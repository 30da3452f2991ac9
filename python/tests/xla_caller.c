// Calls a foreign function as XLA does on a GPU, with the layouts of XLA's own header.
#include <stdio.h>
#include <string.h>

#include "xla/ffi/api/c_api.h"

#define COUNT(array) (int64_t)(sizeof(array) / sizeof *(array))
#define TEXT(text) (&(XLA_FFI_ByteSpan){text, strlen(text)})
#define FLAG(value) (&(XLA_FFI_Scalar){XLA_FFI_DataType_PRED, &(char){value}})

static char message[500];

static XLA_FFI_Error *create_error(XLA_FFI_Error_Create_Args *args) {
    snprintf(message, sizeof message, "%d %s", args->errc, args->message);
    return (XLA_FFI_Error *)message;
}

// The context is the stream itself.
static XLA_FFI_Error *get_stream(XLA_FFI_Stream_Get_Args *args) {
    args->stream = args->ctx;
    return NULL;
}

static XLA_FFI_Error *get_ordinal(XLA_FFI_DeviceOrdinal_Get_Args *args) {
    args->device_ordinal = 0;
    return NULL;
}

// Runs MatrixSolveLs on `count` systems of order 2. It gives an error's code and message, or null.
const char *solve(XLA_FFI_Handler *handler, const char *op, void *stream, int64_t count, void **addresses) {
    int64_t matrices[] = {count, 2, 2};
    XLA_FFI_Buffer buffers[] = {
        {.dtype = XLA_FFI_DataType_F32, .data = addresses[0], .rank = 3, .dims = matrices},
        {.dtype = XLA_FFI_DataType_F32, .data = addresses[1], .rank = 3, .dims = matrices},
        {.dtype = XLA_FFI_DataType_F64, .data = addresses[2]},
        {.dtype = XLA_FFI_DataType_F32, .data = addresses[3], .rank = 3, .dims = matrices},
        {.dtype = XLA_FFI_DataType_U8, .data = addresses[4], .rank = 1, .dims = matrices},
    };
    void *operands[] = {&buffers[0], &buffers[1], &buffers[2]}, *results[] = {&buffers[3], &buffers[4]};
    XLA_FFI_AttrType kinds[] = {XLA_FFI_AttrType_SCALAR, XLA_FFI_AttrType_SCALAR, XLA_FFI_AttrType_STRING};
    XLA_FFI_ByteSpan *names[] = {TEXT("attr.fast"), TEXT("is_strict"), TEXT("op")};
    void *values[] = {FLAG(1), FLAG(1), TEXT(op)};
    XLA_FFI_Api api = {
        .XLA_FFI_Error_Create = create_error,
        .XLA_FFI_Stream_Get = get_stream,
        .XLA_FFI_DeviceOrdinal_Get = get_ordinal,
    };
    XLA_FFI_CallFrame frame = {
        .api = &api,
        .ctx = stream,
        .stage = XLA_FFI_ExecutionStage_EXECUTE,
        .args = {.size = COUNT(operands), .args = operands},
        .rets = {.size = COUNT(results), .rets = results},
        .attrs = {.size = COUNT(kinds), .types = kinds, .names = names, .attrs = values},
    };
    return (const char *)handler(&frame);
}
