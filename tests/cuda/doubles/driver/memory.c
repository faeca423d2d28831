/* Device, pinned and registered memory. Only pinned memory has one address for both sides: NVIDIA promises that for no
 * other kind. */
#include "driver/fake.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { DEVICE_ALIGNMENT = 256, PAGE = 4096 };

fake_memory *fake_memory_at(cu_address address, const struct CUctx_st *context)
{
    for (fake_object *object = fake_alive[MEMORY]; object; object = object->next) {
        fake_memory *memory = (fake_memory *)object;
        if (shim_window_holds(&memory->window, address, 1) && (memory->portable || object->context == context))
            return memory;
    }
    return NULL;
}

fake_memory *fake_memory_overlapping(const void *host, size_t bytes)
{
    for (fake_object *object = fake_alive[MEMORY]; object; object = object->next) {
        fake_memory *memory = (fake_memory *)object;
        const uintptr_t begin = (uintptr_t)memory->window.host;
        if (memory->place != ON_DEVICE && (uintptr_t)host < begin + memory->window.bytes &&
            begin < (uintptr_t)host + bytes)
            return memory;
    }
    return NULL;
}

/* No address is given twice, and each allocation has its own entry in the shim's windows. */
static cu_address new_address(size_t offset, size_t bytes)
{
    static cu_address next = FAKE_DEVICE_BASE;
    const cu_address address = next + offset;
    next += (((offset + bytes) >> 32) + 1) << 32;
    return address;
}

static void dispose(void *object)
{
    fake_memory *memory = object;
    if (memory->place == ON_DEVICE)
        memory->object.context->used_bytes -= memory->window.bytes;
    if (memory->place != REGISTERED)
        free(memory->window.host);
}

static void add(fake_place place, bool portable, shim_window window)
{
    fake_memory *memory = fake_create(MEMORY, sizeof *memory, dispose);
    memory->place = place;
    memory->portable = portable;
    memory->window = window;
}

/* 0xFF makes a NaN of every float and half that is read before it is written. */
static char *fresh(size_t alignment, size_t bytes)
{
    void *host;
    return posix_memalign(&host, alignment, bytes) == 0 ? memset(host, 0xff, bytes) : NULL;
}

unsigned cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    ENTER(NEEDS_CONTEXT);
    if (free_bytes)
        *free_bytes = fake.memory_bytes - fake_context()->used_bytes;
    if (total_bytes)
        *total_bytes = fake.memory_bytes;
    return fake_leave(SUCCESS);
}

/* The symbol of 32-bit CUDA, which no primary context serves. */
unsigned cuMemAlloc(unsigned *address, unsigned bytes)
{
    (void)address;
    ENTER_WITH(NEEDS_INIT, "bytes=%u", bytes);
    return fake_leave(INVALID_CONTEXT);
}

unsigned cuMemAlloc_v2(cu_address *address, size_t bytes)
{
    ENTER_WITH(NEEDS_CONTEXT | NOT_IN_CAPTURE, "bytes=%zu", bytes);
    REQUIRE(address && bytes > 0, INVALID_VALUE);
    REQUIRE(bytes <= fake.memory_bytes - fake_context()->used_bytes, OUT_OF_MEMORY);
    char *host = fresh(DEVICE_ALIGNMENT, bytes);
    REQUIRE(host, OUT_OF_MEMORY);
    *address = new_address(DEVICE_ALIGNMENT, bytes);
    add(ON_DEVICE, false, (shim_window){ *address, bytes, host });
    fake_context()->used_bytes += bytes;
    return fake_leave(SUCCESS);
}

unsigned cuMemFree_v2(cu_address address)
{
    ENTER(NEEDS_CONTEXT | NOT_IN_CAPTURE | RELEASES);
    REQUIRE(address != 0, SUCCESS);
    fake_memory *memory = fake_memory_at(address, fake_context());
    REQUIRE(memory && memory->place == ON_DEVICE && !memory->imported && memory->window.address == address,
            INVALID_VALUE);
    fake_destroy(memory);
    return fake_leave(SUCCESS);
}

static void unmap(void *object)
{
    const fake_memory *memory = object;
    munmap(memory->window.host, memory->window.bytes);
}

/* A handle is the path of a file, which stands for the other process's memory. */
unsigned cuIpcOpenMemHandle_v2(cu_address *address, cu_ipc_handle handle, unsigned flags)
{
    ENTER(NEEDS_CONTEXT | NOT_IN_CAPTURE);
    REQUIRE(address && flags == 1 && memchr(handle.reserved, 0, sizeof handle.reserved), INVALID_VALUE);
    const int file = open(handle.reserved, O_RDWR | O_CLOEXEC);
    REQUIRE(file >= 0, INVALID_HANDLE);
    const size_t bytes = lseek(file, 0, SEEK_END);
    char *host = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    REQUIRE(host != MAP_FAILED, INVALID_HANDLE);
    fake_memory *memory = fake_create(MEMORY, sizeof *memory, unmap);
    *address = new_address(DEVICE_ALIGNMENT, bytes);
    memory->place = ON_DEVICE;
    memory->imported = true;
    memory->window = (shim_window){ *address, bytes, host };
    return fake_leave(SUCCESS);
}

unsigned cuIpcCloseMemHandle(cu_address address)
{
    ENTER(NEEDS_CONTEXT | NOT_IN_CAPTURE | RELEASES);
    fake_memory *memory = fake_memory_at(address, fake_context());
    REQUIRE(memory && memory->imported && memory->window.address == address, INVALID_VALUE);
    fake_destroy(memory);
    return fake_leave(SUCCESS);
}

unsigned cuMemGetAddressRange_v2(cu_address *base, size_t *bytes, cu_address address)
{
    ENTER(NEEDS_CONTEXT);
    const fake_memory *memory = fake_memory_at(address, fake_context());
    REQUIRE(memory, NOT_FOUND);
    if (base)
        *base = memory->window.address;
    if (bytes)
        *bytes = memory->window.bytes;
    return fake_leave(SUCCESS);
}

unsigned cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    ENTER_WITH(NEEDS_CONTEXT | NOT_IN_CAPTURE, "bytes=%zu", bytes);
    REQUIRE(pointer && bytes > 0 && flags <= (ABR_CU_MEMHOSTALLOC_PORTABLE | ABR_CU_MEMHOSTALLOC_DEVICEMAP),
            INVALID_VALUE);
    char *host = fresh(PAGE, bytes);
    REQUIRE(host, OUT_OF_MEMORY);
    add(PINNED, true, (shim_window){ (uintptr_t)host, bytes, host });
    *pointer = host;
    return fake_leave(SUCCESS);
}

unsigned cuMemFreeHost(void *host)
{
    ENTER(NEEDS_CONTEXT | NOT_IN_CAPTURE | RELEASES);
    REQUIRE(host, SUCCESS);
    fake_memory *memory = fake_memory_overlapping(host, 1);
    REQUIRE(memory && memory->place == PINNED && memory->window.host == host, INVALID_VALUE);
    fake_destroy(memory);
    return fake_leave(SUCCESS);
}

unsigned cuMemHostRegister_v2(void *host, size_t bytes, unsigned flags)
{
    ENTER_WITH(NEEDS_CONTEXT | NOT_IN_CAPTURE, "bytes=%zu", bytes);
    REQUIRE(host && (uintptr_t)host < FAKE_DEVICE_BASE && bytes > 0, INVALID_VALUE);
    REQUIRE(flags <= (ABR_CU_MEMHOSTREGISTER_PORTABLE | ABR_CU_MEMHOSTREGISTER_DEVICEMAP), INVALID_VALUE);
    const fake_memory *known = fake_memory_overlapping(host, bytes);
    REQUIRE(!known, known->place == REGISTERED ? HOST_MEMORY_ALREADY_REGISTERED : INVALID_VALUE);
    add(REGISTERED, flags & ABR_CU_MEMHOSTREGISTER_PORTABLE,
        (shim_window){ new_address((uintptr_t)host % PAGE, bytes), bytes, host });
    return fake_leave(SUCCESS);
}

unsigned cuMemHostUnregister(void *host)
{
    ENTER(NEEDS_CONTEXT | NOT_IN_CAPTURE | RELEASES);
    fake_memory *memory = fake_memory_overlapping(host, 1);
    REQUIRE(memory, HOST_MEMORY_NOT_REGISTERED);
    REQUIRE(memory->place == REGISTERED && memory->window.host == host, INVALID_VALUE);
    fake_destroy(memory);
    return fake_leave(SUCCESS);
}

unsigned cuPointerGetAttribute(void *value, unsigned attribute, cu_address pointer)
{
    ENTER(NEEDS_CONTEXT);
    const bool known = attribute == ABR_CU_POINTER_ATTRIBUTE_DEVICE_POINTER ||
                       attribute == ABR_CU_POINTER_ATTRIBUTE_RANGE_START_ADDR ||
                       attribute == ABR_CU_POINTER_ATTRIBUTE_RANGE_SIZE;
    if (!known)
        fake_misuse("the fake does not know attribute %u", attribute);
    REQUIRE(value && known, INVALID_VALUE);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the call takes either kind of pointer as a number
    const fake_memory *memory = fake_memory_overlapping((const void *)(uintptr_t)pointer, 1);
    if (memory)
        pointer += memory->window.address - (uintptr_t)memory->window.host;
    memory = fake_memory_at(pointer, fake_context());
    REQUIRE(memory, INVALID_VALUE);
    if (attribute == ABR_CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *(size_t *)value = memory->window.bytes;
    else
        *(cu_address *)value = attribute == ABR_CU_POINTER_ATTRIBUTE_DEVICE_POINTER ? pointer : memory->window.address;
    return fake_leave(SUCCESS);
}
