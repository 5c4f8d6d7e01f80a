#include "device/vendor_table.h"

#include "base/error.h"
#include "base/os.h"
#include "base/text.h"
#include "device/vendor.h"

#include <stdio.h>
#include <string.h>

static mo_status_t count_devices(const mo_driver_t *driver, int *count);
static mo_status_t open_device(const mo_driver_t *driver, mo_device_t **out, const char *name,
                               int index);

#define DRIVER(kind) .driver = {kind, count_devices, open_device}
#define CUDA_DIRECTIONS .directions = {0, MO_CUDA_TO_DEVICE, MO_CUDA_TO_HOST, MO_CUDA_ON_DEVICE}

/* Iluvatar and Hygon ship a libcudart too, so theirs are looked for in their own folders only. */
static const mo_vendor_t vendors[] = {
    {DRIVER("cuda"), .prefixes = {"cuda"},
     .libraries = {"libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0",
                   "$/lib64/libcudart.so"},
     .variables = {"CUDA_HOME", "CUDA_PATH"}, .home = "/usr/local/cuda", CUDA_DIRECTIONS,
     .out_of_memory = MO_CUDA_OUT_OF_MEMORY, .alignment = 256, .confirmed = true,
     .has_contexts = true, .pinned_calls = {"HostAlloc", "FreeHost"}, .compiler = MO_NVRTC},
    {DRIVER("hip"), .prefixes = {"hip"},
     .libraries = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                   "$/lib/libamdhip64.so"},
     .variables = {"ROCM_PATH"}, .home = "/opt/rocm", CUDA_DIRECTIONS,
     .out_of_memory = MO_CUDA_OUT_OF_MEMORY, .confirmed = true,
     .pinned_calls = {"HostMalloc", "HostFree"}, .compiler = MO_HIPRTC},
    {DRIVER("corex"), .prefixes = {"cuda"},
     .libraries = {"$/lib64/libcudart.so", "$/lib/libcudart.so"}, .variables = {"COREX_HOME"},
     .home = "/usr/local/corex", CUDA_DIRECTIONS, .pinned_calls = {"MallocHost", "FreeHost"}},
    {DRIVER("dtk"), .prefixes = {"cuda", "hip"},
     .libraries = {"$/cuda/cuda/lib64/libcudart.so", "$/cuda/cuda-12/lib64/libcudart.so",
                   "$/cuda/cuda-11/lib64/libcudart.so", "$/cuda/lib64/libcudart.so",
                   "$/hip/lib/libgalaxyhip.so.5", "$/lib/libgalaxyhip.so.5"},
     .variables = {"DTK_ROOT", "DTKROOT", "DTK_HOME"}, .home = "/opt/dtk", CUDA_DIRECTIONS,
     .pinned_calls = {"HostMalloc MallocHost", "HostFree FreeHost"}},
    {DRIVER("maca"), .prefixes = {"mc", "hc"},
     .libraries = {"$/lib/libmcruntime.so", "libmcruntime.so", "libhcruntime.so",
                   "/opt/hpcc/lib/libhcruntime.so"},
     .variables = {"MACA_PATH"}, .home = "/opt/maca", CUDA_DIRECTIONS,
     .pinned_calls = {"MallocHost", "FreeHost"}},
    /* CNRT's status codes differ between its versions. */
    {DRIVER("cnrt"), .prefixes = {"cnrt"}, .libraries = {"$/lib64/libcnrt.so", "libcnrt.so"},
     .variables = {"NEUWARE_HOME"}, .home = "/usr/local/neuware", .directions = {0, 0, 2, 1},
     .cambricon = true, .pinned_calls = {"HostMalloc", "FreeHost"}},
    {DRIVER("musa"), .prefixes = {"musa"},
     .libraries = {"$/lib/libmusart.so", "libmusart.so", "libmusart.so.5", "libmusart.so.4"},
     .variables = {"MUSA_ROOT", "MUSA_HOME", "MUSA_PATH"}, .home = "/usr/local/musa",
     CUDA_DIRECTIONS, .pinned_calls = {"MallocHost", "FreeHost"}},
};

/* A vendor's loaded runtime, which is set under MO_LOCK_REGISTRY. */
typedef struct {
    mo_runtime_t runtime;
    atomic_int device_count; /* This is 0 until the runtime is loaded. */
} loaded_t;

static loaded_t loaded[MO_COUNT(vendors)];

const mo_driver_t *mo_vendor_driver(size_t index) {
    return index < MO_COUNT(vendors) ? &vendors[index].driver : NULL;
}

static mo_status_t open_device(const mo_driver_t *driver, mo_device_t **out, const char *name,
                               int index) {
    const mo_vendor_t *vendor = (const mo_vendor_t *)driver;
    return mo_vendor_open(out, vendor, &loaded[vendor - vendors].runtime, name, index);
}

/* Tries each of `names`, which are separated by spaces. */
static bool find_call(void *library, const char *prefix, const char *names, void *slot) {
    for (size_t length; (length = strcspn(names, " ")); names += length + (names[length] != '\0')) {
        char symbol[64];
        snprintf(symbol, sizeof symbol, "%s%.*s", prefix, (int)length, names);
        if (mo_os_find_function(library, symbol, slot))
            return true;
    }
    return false;
}

static mo_status_t find_calls(const mo_vendor_t *vendor, void *library, mo_runtime_t *runtime) {
#define LIST_CALL(name, alias, needed, ...) {#name, alias, needed, offsetof(mo_runtime_t, name)},
    static const struct {
        const char *name, *alias;
        bool needed;
        size_t offset;
    } calls[] = {MO_VENDOR_CALLS(LIST_CALL, , , , , , , )};
    const char *prefix = vendor->prefixes[0];
    if (vendor->prefixes[1] && !find_call(library, prefix, "Malloc", &runtime->Malloc))
        prefix = vendor->prefixes[1];
    for (size_t i = 0; i < MO_COUNT(calls); i++) {
        const char *names = vendor->cambricon ? calls[i].alias : calls[i].name;
        if (!find_call(library, prefix, names, (char *)runtime + calls[i].offset) &&
            calls[i].needed)
            return MO_FAIL(MO_NO_DEVICE, "it has no %s%s", prefix, names);
    }
    if (!runtime->Memcpy2DAsync && !runtime->Memcpy2D)
        return MO_FAIL(MO_NO_DEVICE, "it has no %sMemcpy2D", prefix);
    if (find_call(library, prefix, vendor->pinned_calls[1], &runtime->FreePinned))
        (void)find_call(library, prefix, vendor->pinned_calls[0], &runtime->AllocatePinned);
    runtime->library = library;
    return MO_OK;
}

/* The search path or a link may lead to another vendor's library. A library that lies in this
 * vendor's own folder is this vendor's, even if a folder above that is another's. */
static mo_status_t check_maker(const mo_vendor_t *vendor, void *library) {
    if (!vendor->confirmed && mo_os_library_is_in(library, mo_vendor_home(vendor)))
        return MO_OK;
    for (size_t i = 0; i < MO_COUNT(vendors); i++)
        if (&vendors[i] != vendor && !vendors[i].confirmed &&
            mo_os_library_is_in(library, mo_vendor_home(&vendors[i])))
            return MO_FAIL(MO_NO_DEVICE, "it is that of %s", vendors[i].driver.kind);
    return MO_OK;
}

/* The calls for contexts belong to the driver, which the runtime has loaded by now. */
static void find_context_calls(void *library, mo_runtime_t *runtime) {
    if (mo_os_library_is_loaded("libcuda.so.1") &&
        !mo_os_find_function(library, "cuCtxGetCurrent", &runtime->CtxGetCurrent))
        (void)mo_os_load_library("libcuda.so.1", &library);
    bool has_all = true;
#define FIND_CALL(name, ending, parameters)                                                        \
    has_all &= mo_os_find_function(library, "cu" #name ending, &runtime->name);
    MO_CONTEXT_CALLS(FIND_CALL, )
    runtime->driver = has_all ? library : NULL;
}

/* A library that has run is never unloaded, as it may have started threads. */
static mo_status_t load(const mo_vendor_t *vendor, const char *path, loaded_t *out) {
    void *library = NULL;
    mo_runtime_t runtime = {0};
    MO_TRY(mo_os_load_library(path, &library));
    MO_TRY(check_maker(vendor, library));
    MO_TRY(find_calls(vendor, library, &runtime));
    int count = 0;
    const int code = runtime.GetDeviceCount(&count);
    if (code != 0)
        return MO_FAIL(MO_NO_DEVICE, "error %d, %s", code,
                       runtime.GetErrorString ? runtime.GetErrorString(code) : "with no text");
    if (count <= 0)
        return MO_FAIL(MO_NO_DEVICE, "it finds no device");
    if (vendor->has_contexts)
        find_context_calls(library, &runtime);
    out->runtime = runtime;
    out->device_count = count;
    return MO_OK;
}

/* Finds a runtime that the program has loaded already. A second copy would not know its streams. */
static const char *find_loaded(const mo_vendor_t *vendor) {
    for (size_t i = 0; vendor->libraries[i]; i++)
        if (!strchr(vendor->libraries[i], '/') && mo_os_library_is_loaded(vendor->libraries[i]))
            return vendor->libraries[i];
    return NULL;
}

static mo_status_t count_devices(const mo_driver_t *driver, int *count) {
    const mo_vendor_t *vendor = (const mo_vendor_t *)driver;
    loaded_t *own = &loaded[vendor - vendors];
    const char *chosen = mo_driver_chosen_library(driver->kind);
    char tried[MO_MESSAGE_SIZE] = "", path[4096];
    mo_text_t text = {tried, sizeof tried, 0};
    const char *hosts = chosen || own->device_count ? NULL : find_loaded(vendor);
    if (hosts)
        (void)load(vendor, hosts, own); /* A failure is reported when this vendor's turn comes. */
    for (size_t i = 0; !own->device_count && (chosen ? i == 0 : vendor->libraries[i] != NULL);
         i++) {
        const char *library = chosen ? chosen : vendor->libraries[i];
        const bool at_home = !chosen && library[0] == '$';
        snprintf(path, sizeof path, "%s%s", at_home ? mo_vendor_home(vendor) : "",
                 library + at_home);
        if (load(vendor, path, own) != MO_OK)
            mo_text_add(&text, "%s%s (%s)", i ? "; " : "", path, mo_last_error());
    }
    *count = own->device_count;
    return *count ? MO_OK : MO_FAIL(MO_NO_DEVICE, "no %s device; tried %s", driver->kind, tried);
}
