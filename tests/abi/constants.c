/* The numbers that released programs have compiled in. abidiff does not see unnamed enums. */
#include <memobj/memobj.h>

#define KEPT(name, value) _Static_assert((name) == (value), #name)

KEPT(MO_MAX_ARENA_ITEMS, 2000000);
KEPT(MO_MAX_RANK, 12);
KEPT(MO_MAX_BLOCKS, 12);
KEPT(MO_DESC_TEXT_SIZE, 1025);
KEPT(MO_EXPORT_COPY_IF_UNSAFE, 0x40000);
KEPT(MO_EXPORT_LANES, 0x80000);
KEPT(MO_TRUST_PADDING, 1);
KEPT(MO_VERIFY_PADDING, 2);
KEPT(MO_READ_ONLY, 4);
KEPT(MO_ZERO_DATA, 8);
KEPT(MO_SATURATE, 0x100);
KEPT(MO_QUANTIZE, 0x200);
KEPT(MO_DEQUANTIZE, 0x400);
KEPT(MO_CONTIGUOUS_NO_ENTRY, -1);
KEPT(MO_MARK_INITIALIZED, 0x1000);
