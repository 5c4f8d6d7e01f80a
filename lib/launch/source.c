/* Putting together the text of the device kernel from the *_code.h files. */
#include "launch/kernel.h"

#include "base/text.h"

#include <memobj/quant.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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
    "#define MO_CONSTANT __constant\n"
    "#define MO_WORK_GROUP (uint)get_group_id(0)\n"
    "#define MO_ITEM (uint)get_local_id(0)\n"
    "#define MO_BARRIER if (MO_ITEMS > 1) barrier(CLK_LOCAL_MEM_FENCE)\n"
    "#define MO_ATOMIC_MAX atomic_max\n"
    "#define MO_LEADING_ZEROS(word) (int)clz(word)\n"
    "#define MO_ABS fabs\n"
    "#define MO_CLAMP(value, low, high) fmin(fmax(value, low), high)\n"
    "#define mo_float_of(bits) as_float((uint)(bits))\n"
    "#define mo_bits_of(value) as_uint(value)\n"
    "#else\n"
    "#define int64_t long long\n"
    "#define uint64_t unsigned long long\n"
    "#define MO_KERNEL extern \"C\" __global__ __launch_bounds__(MO_ITEMS, 4)\n"
    "#define MO_FUNCTION static __device__ __forceinline__\n"
    "#define MO_GLOBAL\n"
    "#define MO_LOCAL\n"
    "#define MO_SHARED __shared__\n"
    "#define MO_CONSTANT static constexpr __device__\n"
    "#define MO_WORK_GROUP blockIdx.x\n"
    "#define MO_ITEM threadIdx.x\n"
    "#define MO_BARRIER __syncthreads()\n"
    "#define MO_ATOMIC_MAX atomicMax\n"
    "#define MO_LEADING_ZEROS(word) __clzll((long long)(word))\n"
    "#define MO_ABS fabsf\n"
    "#define MO_CLAMP(value, low, high) fminf(fmaxf(value, low), high)\n"
    "#define mo_float_of __uint_as_float\n"
    "#define mo_bits_of __float_as_uint\n"
    "#endif\n"
    /* Without __grid_constant__, each thread copies all the arguments, 4 KiB, to its stack. */
    "#if __CUDA_ARCH__ >= 700 && 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1107\n"
    "#define MO_IN_PLACE __grid_constant__\n"
    "#define MO_COPIES_WORDS 0\n"
    /* A copy of the nest would take registers that the general kernel does not have. */
    "#define MO_OPEN_NEST(work) "
    "(*(const mo_launch_nest_t *)((work)->arguments->words + (work)->first_word))\n"
    "#else\n"
    "#define MO_IN_PLACE\n"
    "#define MO_COPIES_WORDS (MO_ITEMS > 1)\n"
    "#define MO_OPEN_NEST(work) (work)->nest\n"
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
    "#define MO_DO_NOT_UNROLL _Pragma(\"unroll 1\")\n"
    "#if MO_FITTED_NESTS\n"
    "#define MO_TYPES(work) fitted_types\n"
    "#else\n"
    "#define MO_TYPES(work) (work)->arguments->header.types\n"
    "#endif\n"
    "#define MO_JOIN(name, number) name##_##number\n"
    "#define MO_OWN(name, number) MO_JOIN(name, number)\n"
    "#define MO_IS_NAN(bits) (mo_float_of(bits) != mo_float_of(bits))\n"
    /* The tests record accesses through these. */
    "#define MO_NOTE_GLOBAL(pointer) (pointer)\n"
    "#define MO_NOTE_LOCAL(pointer) (pointer)\n"
    "#define MO_EACH_ITEM(step) do { const unsigned item = MO_ITEM % MO_ITEMS; step; } while (0)\n";

/* NVIDIA's own conversions between f32 and f16, bf16, f8_e4m3 and f8_e5m2. They are exact, or round
 * to nearest even. */
static const char hardware[] =
    "#if MO_FITTED_NESTS && __CUDA_ARCH__ >= 530 && !defined(__HIP__)\n"
    "MO_FUNCTION bool hardware_converts(const mo_traits_t *type) {\n"
    "  if (type->bits == 16) return type->bias == 15 || (type->bias == 127 && __CUDA_ARCH__ >= "
    "800);\n"
    "  return type->bits == 8 && (type->bias == 7 || type->bias == 15) && __CUDA_ARCH__ >= 900;\n"
    "}\n"
    "MO_FUNCTION uint32_t widen_by_hardware(const mo_traits_t *type, uint32_t code) {\n"
    "  float value;\n"
    "#if __CUDA_ARCH__ >= 900\n"
    "  if (type->bias == 7) asm(\"cvt.rn.f16x2.e4m3x2 %0, %1;\" : \"=r\"(code) : "
    "\"h\"((uint16_t)code));\n"
    "#endif\n"
    "  if (type->bits == 8 && type->bias == 15) code <<= 8;\n"
    "  asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(value) : \"h\"((uint16_t)code));\n"
    "  return mo_bits_of(value);\n"
    "}\n"
    "MO_FUNCTION uint32_t narrow_by_hardware(const mo_traits_t *type, uint32_t bits) {\n"
    "  uint16_t code = 0;\n"
    "#define MO_NARROW(kept, text) if (type->mantissa_bits == kept) "
    "asm(text : \"=h\"(code) : \"f\"(mo_float_of(bits)), \"f\"(0.0F))\n"
    "  MO_NARROW(10, \"cvt.rn.f16.f32 %0, %1;\");\n"
    "#if __CUDA_ARCH__ >= 800\n"
    "  MO_NARROW(7, \"cvt.rn.bf16.f32 %0, %1;\");\n"
    "#endif\n"
    "#if __CUDA_ARCH__ >= 900\n"
    "  MO_NARROW(3, \"cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;\");\n"
    "  MO_NARROW(2, \"cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;\");\n"
    "#endif\n"
    "  return code;\n"
    "}\n"
    "#else\n"
    "#define hardware_converts(type) false\n"
    "#define widen_by_hardware(type, code) 0\n"
    "#define narrow_by_hardware(type, bits) 0\n"
    "#endif\n";

/* clang-format off */
static const char types[] =
#include "base/traits_code.h"
#include "launch/arguments_code.h"
    ;

static const char shared_code[] =
#include "base/number_code.h"
#include "launch/floats_code.h"
#include "kernels/rules_code.h"
#include "launch/convert_code.h"
#include "launch/access_code.h"
#include "launch/work_code.h"
    ;

static const char copied_code[] =
#include "launch/tile_code.h"
#include "launch/blocks_code.h"
#include "launch/move_code.h"
#include "launch/scales_code.h"
#include "launch/steps_code.h"
    ;

static const char entry[] =
#include "launch/kernel_code.h"
    ;
/* clang-format on */

static void add_traits(mo_text_t *text, const mo_traits_t *type) {
    mo_text_add(text, "{%d, 0, 0, %d, 0, %d, %d, %#" PRIx64 ", %#" PRIx64 ", %#" PRIx64 "}",
                type->bits, (int)type->class_of, type->mantissa_bits, type->bias, type->largest,
                type->infinity, type->nan);
}

static void add_block(mo_text_t *text, mo_launch_block_t block) {
    mo_text_add(text, "{%d, %d, %d, %d, %d, %d, %d, %d}, ", block.bytes, block.code_bits,
                block.zero, block.minimum_at, block.codes_at, block.fifth_bits_at, block.is_mx,
                block.has_values);
}

/* The rule's limits are whole numbers, so they print alike in every locale. */
static void define_types(mo_text_t *text, const mo_launch_types_t *own) {
    const mo_traits_t *const traits[] = {&own->dst, &own->src, &own->scale};
    const mo_rule_t *rule = &own->rule;
    mo_text_add(text, "MO_CONSTANT mo_launch_types_t fitted_types = {");
    for (size_t i = 0; i < MO_COUNT(traits); i++) {
        add_traits(text, traits[i]);
        mo_text_add(text, ", ");
    }
    mo_text_add(text, "{%#" PRIx64 ", %#" PRIx64 "}, ", own->block_values[0], own->block_values[1]);
    add_block(text, own->dst_block);
    add_block(text, own->src_block);
    mo_text_add(text, "{%d, %d, %d, %.0f.0F, %.0f.0F}, %d, {%d, %d}, {%d, %d}};\n", rule->kind,
                rule->by_sign, (int)rule->limit, (double)rule->least, (double)rule->largest,
                (int)own->flags, own->zero_point.bits, own->zero_point.is_signed, own->index.bits,
                own->index.is_signed);
}

static void define_settings(mo_text_t *text, const mo_backend_t *backend,
                            const mo_variant_t *variant) {
    const struct {
        const char *name;
        int value;
    } settings[] = {{"MO_ITEMS", backend->group_size},
                    {"MO_WORDS", (int)MO_ARGUMENT_WORDS(backend->max_argument_size)},
                    {"MO_EXACT_FLOATS", backend->exact_floats},
                    {"MO_FITTED_NESTS", variant->fitted_nests},
                    {"MO_HAS_OTHER_NESTS", variant->has_other_nests},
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
    mo_text_add(text, "#define MO_F32_TRAITS ");
    add_traits(text, &mo_traits[MO_F32]);
    mo_text_add(text, "\n#define MO_F16_TRAITS ");
    add_traits(text, &mo_traits[MO_F16]);
    mo_text_add(text, "\n");
}

/* OpenCL C has no namespaces, so a macro for each function adds the copy's number to its name. */
static void number_functions(mo_text_t *text) {
    for (const char *at = copied_code; (at = strstr(at, "MO_FUNCTION "));) {
        const char *end = at = strchr(at, '('), *name = end;
        while (name[-1] != ' ' && name[-1] != '*')
            name--;
        mo_text_add(text, "#define %.*s MO_OWN(%.*s, MO_COPY)\n", (int)(end - name), name,
                    (int)(end - name), name);
    }
}

/* `form` has no loops if the copy is for the nests that are not fitted. */
static void add_copy(mo_text_t *text, int number, const mo_form_t *form, int first_word) {
    const mo_launch_nest_t *nest = &form->nest;
    const bool is_fitted = nest->loop_count;
    mo_text_add(text,
                "MO_CONSTANT mo_launch_nest_t form_%d = {%d, %d, %d, %d, {%d, %d}, {%d, %d}, {%d, "
                "%d}, %d, %d, %d, %d, %d, %d};\n"
                "MO_CONSTANT uint32_t loop_forms_%d[] = {",
                number, nest->op, nest->loop_count, nest->dst_bits, nest->zeros, nest->vector[0],
                nest->vector[1], nest->swizzle[0], nest->swizzle[1], nest->elements[0],
                nest->elements[1], nest->groups, nest->is_direct, nest->shares_scale,
                nest->indexed_loop, nest->is_binary, nest->skipped, number);
    for (int i = 0; i < nest->loop_count; i++)
        mo_text_add(text, "%#" PRIx32 ", %#" PRIx32 ", ", form->loops[i][0], form->loops[i][1]);
    mo_text_add(text,
                "0};\n#define MO_COPY %d\n#define MO_IS_FITTED %d\n#define MO_FIRST_WORD "
                "%d\n#define MO_FORM(work) %s\n"
                "#define MO_LOOP_FORMS MO_OWN(loop_forms, MO_COPY)\n#define MO_UNROLL_FORM %s\n%s"
                "#undef MO_COPY\n#undef MO_IS_FITTED\n#undef MO_FIRST_WORD\n#undef MO_FORM\n#undef "
                "MO_UNROLL_FORM\n",
                number, is_fitted, first_word,
                is_fitted ? "MO_OWN(form, MO_COPY)" : "MO_OPEN_NEST(work)",
                is_fitted ? "MO_UNROLL" : "MO_DO_NOT_UNROLL", copied_code);
}

static void write_source(mo_text_t *text, const mo_backend_t *backend,
                         const mo_variant_t *variant) {
    static const mo_form_t no_form;
    const int copies = variant->fitted_nests + variant->has_other_nests;
    define_settings(text, backend, variant);
    mo_text_add(text, "%s%s%s", dialects, types, hardware);
    define_types(text, &variant->types);
    mo_text_add(text, "%s", shared_code);
    number_functions(text);
    for (int i = 0, first_word = 0; i < copies; i++) {
        const mo_form_t *form = i < variant->fitted_nests ? &variant->forms[i] : &no_form;
        add_copy(text, i, form, first_word);
        first_word += MO_NEST_WORDS + form->nest.loop_count * MO_LOOP_WORDS;
    }
    mo_text_add(text, "#define MO_TRY_EACH_COPY(work, tile) (void)(");
    for (int i = 0; i < copies; i++)
        mo_text_add(text, "try_tile_%d(work, tile) || ", i);
    mo_text_add(text, "0)\n%s", entry);
}

char *mo_kernel_source(const mo_backend_t *backend, const mo_variant_t *variant) {
    mo_text_t text = {NULL, 0, 0};
    write_source(&text, backend, variant);
    text = (mo_text_t){malloc(text.length + 1), text.length + 1, 0};
    if (text.buffer)
        write_source(&text, backend, variant);
    return text.buffer;
}
