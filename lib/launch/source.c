/* Putting together the text of the device kernel from the *_code.h files. */
#include "launch/kernel.h"

#include "base/text.h"

#include <memobj/quant.h>

#include <inttypes.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Woverlength-strings"
#undef MO_PORTABLE
#define MO_PORTABLE(...) #__VA_ARGS__ "\n"

/* The integer types are macros, as HIP's compiler declares some of them itself. */
static const char dialects[] =
    "#ifdef __OPENCL_VERSION__\n"
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "#define int64_t long\n"
    "#define uint64_t ulong\n"
    "#define MO_KERNEL __kernel __attribute__((reqd_work_group_size(MO_ITEMS, 1, 1)))\n"
    "#define MO_FUNCTION static inline __attribute__((always_inline))\n"
    "#define MO_GLOBAL __global\n"
    "#define MO_LOCAL __local\n"
    "#define MO_SHARED __local\n"
    "#define MO_GROUP (uint)get_group_id(0)\n"
    "#define MO_ITEM (uint)get_local_id(0)\n"
    "#define MO_BARRIER if (MO_ITEMS > 1) barrier(CLK_LOCAL_MEM_FENCE)\n"
    "#define MO_ATOMIC_MAX atomic_max\n"
    "#define MO_LEADING_ZEROS(word) (int)clz(word)\n"
    "#define mo_float_of(bits) as_float((uint)(bits))\n"
    "#define mo_bits_of(value) as_uint(value)\n"
    "#else\n"
    "#define int64_t long long\n"
    "#define uint64_t unsigned long long\n"
    "#define MO_KERNEL extern \"C\" __global__ __launch_bounds__(MO_ITEMS)\n"
    "#define MO_FUNCTION static __device__ __forceinline__\n"
    "#define MO_GLOBAL\n"
    "#define MO_LOCAL\n"
    "#define MO_SHARED __shared__\n"
    "#define MO_GROUP blockIdx.x\n"
    "#define MO_ITEM threadIdx.x\n"
    "#define MO_BARRIER __syncthreads()\n"
    "#define MO_ATOMIC_MAX atomicMax\n"
    "#define MO_LEADING_ZEROS(word) __clzll((long long)(word))\n"
    "#define mo_float_of __uint_as_float\n"
    "#define mo_bits_of __float_as_uint\n"
    "#endif\n"
    /* Without __grid_constant__, each thread copies all the arguments, 4 KiB, to its stack. */
    "#if __CUDA_ARCH__ >= 700 && 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1107\n"
    "#define MO_IN_PLACE __grid_constant__\n"
    "#else\n"
    "#define MO_IN_PLACE\n"
    "#endif\n"
    "#define uint8_t unsigned char\n"
    "#define int16_t short\n"
    "#define uint16_t unsigned short\n"
    "#define int32_t int\n"
    "#define uint32_t unsigned\n"
    "#define mo_dtype_t int\n"
    "#define mo_dtype_class_t int\n"
    "#define MO_MIN(a, b) ((a) < (b) ? (a) : (b))\n"
    "#define MO_MAX(a, b) ((a) > (b) ? (a) : (b))\n"
    "#define MO_UNROLL _Pragma(\"unroll\")\n"
    "#define MO_EACH_ITEM(step) do { const unsigned item = MO_ITEMS > 1 ? MO_ITEM : 0; step; } "
    "while (0)\n";

/* clang-format off */
static const char types[] =
#include "base/traits_code.h"
#include "launch/arguments_code.h"
    ;

static const char functions[] =
#include "base/number_code.h"
#include "launch/floats_code.h"
#include "kernels/rules_code.h"
#include "launch/convert_code.h"
#include "launch/tile_code.h"
#include "launch/access_code.h"
#include "launch/move_code.h"
#include "launch/kernel_code.h"
    ;
/* clang-format on */

enum { SETTINGS_SIZE = 2048 };

static void define_traits(mo_text_t *text, const char *name, int dtype) {
    const mo_traits_t *type = &mo_traits[dtype];
    mo_text_add(text,
                "#define %s {%d, 0, 0, %d, 0, %d, %d, %#" PRIx64 ", %#" PRIx64 ", %#" PRIx64 "}\n",
                name, type->bits, (int)type->class_of, type->mantissa_bits, type->bias,
                type->largest, type->infinity, type->nan);
}

static void define_settings(mo_text_t *text, const mo_backend_t *backend, mo_variant_t variant) {
    const bool is_narrow = mo_variant_is_narrow(variant);
    const bool has_scales =
        !variant.dst || variant.measures || variant.flags & (MO_QUANTIZES | MO_DEQUANTIZES);
    /* A GPU reaches its bandwidth only with many loads under way at once. */
    const int batch = !variant.dst || backend->group_size == 1         ? 1
                      : is_narrow && mo_traits[variant.src].bits <= 16 ? 16
                                                                       : 8;
    const struct {
        const char *name;
        int value;
    } settings[] = {{"MO_ITEMS", backend->group_size},
                    {"MO_WORDS", (int)MO_ARGUMENT_WORDS(backend->max_argument_size)},
                    {"MO_EXACT_FLOATS", backend->exact_floats},
                    {"MO_TUNED", variant.dst != 0},
                    {"MO_MEASURES", variant.measures},
                    {"MO_CELLS", mo_variant_cells(variant)},
                    {"MO_USED_OPERANDS", has_scales ? 3 : 2},
                    {"MO_BATCH", batch},
                    {"MO_CLASS_BOOL", MO_CLASS_BOOL},
                    {"MO_CLASS_SIGNED", MO_CLASS_SIGNED},
                    {"MO_CLASS_UNSIGNED", MO_CLASS_UNSIGNED},
                    {"MO_CLASS_FLOAT", MO_CLASS_FLOAT},
                    {"MO_SCALES_MINMAX", MO_SCALES_MINMAX},
                    {"MO_SCALES_MX_CEIL", MO_SCALES_MX_CEIL},
                    {"MO_SCALES_NVFP4", MO_SCALES_NVFP4},
                    {"MO_SCALES_FULL_RANGE", MO_SCALES_FULL_RANGE}};
    for (size_t i = 0; i < MO_COUNT(settings); i++)
        mo_text_add(text, "#define %s %d\n", settings[i].name, settings[i].value);
    mo_text_add(text, "#define MO_CELL uint%d_t\n", is_narrow ? 32 : 64);
    define_traits(text, "MO_F32_TRAITS", MO_F32);
    define_traits(text, "MO_DST_TRAITS", variant.dst);
    define_traits(text, "MO_SRC_TRAITS", variant.src);
    mo_text_add(text, "#define MO_FLAGS %d\n", variant.flags);
}

/* A tuned variant overwrites its types and flags with constants, which the compiler then folds. */
static const char tuning[] = MO_PORTABLE(
    /* clang-format off */
    MO_FUNCTION void tune(mo_launch_header_t *header) {
        const mo_traits_t dst = MO_DST_TRAITS, src = MO_SRC_TRAITS;
        if (!MO_TUNED)
            return;
        header->dst = dst;
        header->src = src;
        header->flags = (header->flags & ~(uint32_t)(MO_COPIES_BITS | MO_QUANTIZES | MO_DEQUANTIZES)) | MO_FLAGS;
    }
    /* clang-format on */
);

char *mo_kernel_source(const mo_backend_t *backend, mo_variant_t variant) {
    const size_t size =
        SETTINGS_SIZE + sizeof dialects + sizeof types + sizeof tuning + sizeof functions;
    mo_text_t text = {malloc(size), size, 0};
    if (!text.buffer)
        return NULL;
    define_settings(&text, backend, variant);
    mo_text_add(&text, "%s%s%s%s", dialects, types, tuning, functions);
    return text.buffer;
}
