/* A backend's extension: memory of its own, and queues of work. */
#ifndef TENON_EXT_DEVICE_H
#define TENON_EXT_DEVICE_H

#include <tenon/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_EXTENSION_DEVICE "tenon.device/1"

typedef struct tenon_device_info {
  size_t struct_size;
  void* device;
  char description[256]; /* the device and its driver; part of the store's keys */
  /* A power of two up to 64. The offset of every tensor that is not strided is a multiple of it. */
  size_t alignment;
} tenon_device_info;

/* Gives a backend memory of its own. The host keeps an arena there and places the copies. Every
 * operand of the backend's kernels is in that memory, except that shaping inputs are seen only by
 * `resize`, on the host. `run` enqueues and need not wait. Ops that are TENON_DATA_DEPENDENT must
 * wait for their shapes. A queue runs its work in order, and is used by one thread at a time. */
typedef struct tenon_device {
  size_t struct_size;
  /* Once a model, before any creator is asked; the options say which device. Any thread. */
  tenon_status (*open)(void* user_data, const tenon_environment* environment,
                       tenon_device_info* info, tenon_error* error);
  /* After the model's kernels, queues and memory are gone. */
  void (*close)(void* device);

  /* `size` is not 0. Work that is already enqueued may still use what is released. Any thread. */
  tenon_status (*allocate)(void* device, size_t size, void** memory, tenon_error* error);
  void (*release)(void* device, void* memory);

  tenon_status (*create_queue)(void* device, void** queue, tenon_error* error);
  void (*destroy_queue)(void* queue);
  /* These two only enqueue. The host leaves its bytes alone until `finish` has returned. */
  tenon_status (*upload)(void* queue, const void* source, void* memory, size_t offset, size_t size,
                         tenon_error* error);
  tenon_status (*download)(void* queue, void* memory, size_t offset, void* target, size_t size,
                           tenon_error* error);
  /* Waits for all that is enqueued, and reports what went wrong there, such as an index out of
   * range. The queue is usable afterwards in either case. */
  tenon_status (*finish)(void* queue, tenon_error* error);

  /* Optional, as a pair: the device's own time for what is enqueued between the two calls. The
   * queue is idle at the first, and the second waits for it. */
  tenon_status (*start_timer)(void* queue, tenon_error* error);
  tenon_status (*stop_timer)(void* queue, double* seconds, tenon_error* error);
} tenon_device;

#ifdef __cplusplus
}
#endif

#endif /* TENON_EXT_DEVICE_H */
