#include "device/vendor_compiler.h"

#include "base/error.h"
#include "base/os.h"
#include "device/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARCHITECTURES = 128, MAX_BUFFERS = 8 };

typedef struct {
    const char *names[2]; /* NVIDIA's name comes first, and AMD's second. */
    size_t offset;
} call_t;

#define LIST_CALL(name, alias, parameters) {{#name, #alias}, offsetof(mo_compiler_t, name)},

static const call_t compiler_calls[] = {MO_COMPILER_CALLS(LIST_CALL, , )
                                            MO_NVRTC_CALLS(LIST_CALL, )};
static const call_t module_calls[] = {MO_MODULE_CALLS(LIST_CALL, , , )};

static const char *prefix_of(const mo_compiler_t *compiler) {
    return compiler->kind == MO_NVRTC ? "nvrtc" : "hiprtc";
}

static mo_status_t find_calls(mo_compiler_t *compiler, void *library, const char *prefix,
                              const call_t *calls, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *name = calls[i].names[compiler->kind == MO_HIPRTC];
        char symbol[64];
        snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
        if (*name &&
            !(library && mo_os_find_function(library, symbol, (char *)compiler + calls[i].offset)))
            return MO_FAIL(MO_NO_DEVICE, "%s is missing", symbol);
    }
    return MO_OK;
}

static mo_status_t find_compiler_calls(mo_compiler_t *compiler, void *library) {
    return find_calls(compiler, library, prefix_of(compiler), compiler_calls,
                      MO_COUNT(compiler_calls));
}

/* NVRTC opens this library by its name alone, which fails if NVRTC was loaded by a full path. Once
 * it is loaded, that name finds it. If it is not beside NVRTC, the loader's path may have it. */
static MO_NOINLINE void load_builtins(const mo_compiler_t *compiler, void *library) {
    const char *own = mo_os_library_path(library), *slash = strrchr(own, '/');
    int major = 0, minor = 0;
    char path[4096];
    if (compiler->kind != MO_NVRTC || !slash || compiler->Version(&major, &minor) != 0)
        return;
    snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - own), own, major,
             minor);
    (void)mo_os_load_library(path, &library);
}

static mo_status_t load_library(mo_compiler_t *compiler, const char *path) {
    void *library = NULL;
    if (mo_os_load_library(path, &library) != MO_OK ||
        find_compiler_calls(compiler, library) != MO_OK)
        return MO_FAIL(MO_UNSUPPORTED, "%s (%s)", path, mo_last_error());
    load_builtins(compiler, library);
    return MO_OK;
}

/* Loads the compiler of the runtime's own version, since a driver may not load the code of a newer
 * compiler. HIP 5 has its compiler within the runtime. */
static MO_NOINLINE mo_status_t load_compiler(mo_compiler_t *compiler) {
    const bool nvidia = compiler->kind == MO_NVRTC;
    const char *chosen = mo_driver_chosen_library(prefix_of(compiler));
    if (chosen)
        return load_library(compiler, chosen);
    if (find_compiler_calls(compiler, compiler->runtime) == MO_OK)
        return MO_OK;
    int (*get_version)(int *) = NULL, version = 0;
    if (mo_os_find_function(compiler->runtime,
                            nvidia ? "cudaRuntimeGetVersion" : "hipRuntimeGetVersion",
                            &get_version))
        (void)get_version(&version);
    const int major = version / (nvidia ? 1000 : 10000000);
    char name[48], path[4096];
    snprintf(name, sizeof name, "lib%s.so.%d%s", prefix_of(compiler), major,
             major == 11 && nvidia ? ".2" : "");
    if (load_library(compiler, name) == MO_OK)
        return MO_OK;
    const char *runtime = mo_os_library_path(compiler->runtime), *slash = strrchr(runtime, '/');
    /* Before CUDA 13, pip gives each library a folder of its own. */
    static const char *const ways[] = {"", "../../cuda_nvrtc/lib/"};
    for (size_t i = 0; slash && i < MO_COUNT(ways); i++) {
        snprintf(path, sizeof path, "%.*s/%s%s", (int)(slash - runtime), runtime, ways[i], name);
        if (load_library(compiler, path) == MO_OK)
            return MO_OK;
    }
    snprintf(path, sizeof path, "%.2000s/%s/%s", compiler->home, nvidia ? "lib64" : "lib", name);
    return load_library(compiler, path);
}

static mo_status_t load(mo_compiler_t *compiler) {
    const bool nvidia = compiler->kind == MO_NVRTC;
    if (load_compiler(compiler) != MO_OK ||
        find_calls(compiler, nvidia ? compiler->driver : compiler->runtime, nvidia ? "cu" : "hip",
                   module_calls, MO_COUNT(module_calls)) != MO_OK)
        return MO_FAIL(
            MO_UNSUPPORTED,
            "kernels cannot be compiled: %s; MEMOBJ_%s_LIBRARY names the compiler's library",
            mo_last_error(), nvidia ? "NVRTC" : "HIPRTC");
    compiler->loaded = true;
    return MO_OK;
}

typedef struct {
    const char *all[4];
    int count;
    char architecture[48];
    bool as_ptx; /* The GPU is newer than the compiler, so the driver finishes the work. */
} options_t;

static void choose_nvrtc_options(options_t *options, const mo_compiler_t *compiler) {
    int (*get_attribute)(int *, int, int) = NULL, major = 0, minor = 0, count = 0, best = 0;
    int supported[MAX_ARCHITECTURES] = {0};
    if (mo_os_find_function(compiler->runtime, "cudaDeviceGetAttribute", &get_attribute) &&
        get_attribute(&major, MO_CUDA_MAJOR_ATTRIBUTE, compiler->index) == 0)
        (void)get_attribute(&minor, MO_CUDA_MINOR_ATTRIBUTE, compiler->index);
    const int own = 10 * major + minor;
    if (compiler->GetNumSupportedArchs(&count) == 0 && count <= MAX_ARCHITECTURES)
        (void)compiler->GetSupportedArchs(supported);
    for (int i = 0; i < MAX_ARCHITECTURES; i++)
        best = supported[i] <= own ? MO_MAX(best, supported[i]) : best;
    options->as_ptx = best != own;
    snprintf(options->architecture, sizeof options->architecture, "--gpu-architecture=%s_%d",
             options->as_ptx ? "compute" : "sm", best ? best : own);
    options->all[options->count++] = options->architecture;
    options->all[options->count++] = "--fmad=false";
    options->all[options->count++] = "--disable-warnings";
    /* Without this option, NVRTC raises the limit on the whole process's stack. */
    if (compiler->Version(&major, &minor) == 0 && major >= 12)
        options->all[options->count++] = "--modify-stack-limit=false";
}

/* Returns a program's log or code, which the caller frees, or NULL if it cannot be had. */
static char *fetch(void *program, int (*get_size)(void *, size_t *), int (*get)(void *, char *)) {
    size_t size = 0;
    char *bytes = get_size(program, &size) == 0 ? calloc(size + 1, 1) : NULL;
    if (!bytes || size == 0 || get(program, bytes) == 0)
        return bytes;
    free(bytes);
    return NULL;
}

static mo_status_t compile(const mo_compiler_t *compiler, void *program, char **image) {
    options_t options = {.count = 0};
    if (compiler->kind == MO_NVRTC)
        choose_nvrtc_options(&options, compiler);
    else
        options = (options_t){{"-O3", "-ffp-contract=off", "-w"}, .count = 3};
    const int code = compiler->CompileProgram(program, options.count, options.all);
    if (code != 0) {
        char *log = fetch(program, compiler->GetProgramLogSize, compiler->GetProgramLog);
        mo_record_error("%s failed to compile a kernel (error %d): %s", prefix_of(compiler), code,
                        log ? log : "");
        free(log);
        return MO_DEVICE_ERROR;
    }
    *image = options.as_ptx ? fetch(program, compiler->GetPTXSize, compiler->GetPTX)
                            : fetch(program, compiler->GetCUBINSize, compiler->GetCUBIN);
    return *image ? MO_OK : MO_NO_MEMORY_FOR("a compiled kernel");
}

static mo_status_t load_kernel(const mo_compiler_t *compiler, const char *image, void **kernel) {
    void *module = NULL;
    int code = compiler->ModuleLoadData(&module, image);
    if (code == 0 && (code = compiler->ModuleGetFunction(kernel, module, "mo_kernel")) != 0)
        compiler->ModuleUnload(module);
    return code ? MO_FAIL(code == MO_CUDA_OUT_OF_MEMORY ? MO_OUT_OF_MEMORY : MO_DEVICE_ERROR,
                          "the driver failed to load a kernel from %s (error %d)",
                          prefix_of(compiler), code)
                : MO_OK;
}

mo_status_t mo_compiler_build(mo_compiler_t *compiler, const char *source, void **kernel) {
    if (!compiler->loaded)
        MO_TRY(load(compiler));
    void *program = NULL;
    const int code = compiler->CreateProgram(&program, source, "memobj.cu", 0, NULL, NULL);
    if (code != 0)
        return MO_FAIL(MO_DEVICE_ERROR, "%s failed to create a program (error %d)",
                       prefix_of(compiler), code);
    char *image = NULL;
    mo_status_t status = compile(compiler, program, &image);
    compiler->DestroyProgram(&program);
    if (status == MO_OK)
        status = load_kernel(compiler, image, kernel);
    free(image);
    return status;
}

int mo_compiler_launch(const mo_compiler_t *compiler, void *queue, const mo_launch_t *launch) {
    void *parameters[MAX_BUFFERS + 1];
    MO_ASSERT(launch->buffer_count <= MAX_BUFFERS);
    for (int i = 0; i < launch->buffer_count; i++)
        parameters[i] = (void *)&launch->buffers[i];
    parameters[launch->buffer_count] = (void *)launch->arguments;
    return compiler->LaunchKernel(launch->kernel, (unsigned)launch->groups, 1, 1, MO_MAX_GROUP_SIZE,
                                  1, 1, 0, queue, parameters, NULL);
}
