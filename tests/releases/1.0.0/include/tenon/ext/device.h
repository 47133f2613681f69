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
  /* Where handles are addresses that other libraries can use: the device's DLDeviceType and its
   * number, as DLPack has them. Otherwise 0. */
  int32_t dlpack_type;
  int32_t dlpack_id;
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

  /* Optional, all four. Between the first two calls, what kernels enqueue is kept and not done. No
   * copy, wait, random op or data-dependent op comes between them, so the backend's other kernels
   * must enqueue the same work whenever they get the same state, handles and offsets. `*recording`
   * arrives as NULL, or as a recording of the same kernels at other addresses, to be updated or
   * replaced. After a failure the host releases it and runs the kernels in the usual way. */
  tenon_status (*begin_recording)(void* queue, tenon_error* error);
  tenon_status (*end_recording)(void* queue, void** recording, tenon_error* error);
  /* Enqueues the work again, on the queue that recorded it. Its handles are all allocated, but one
   * may have been released and given out again since. */
  tenon_status (*replay)(void* queue, void* recording, tenon_error* error);
  /* The queue may be gone, or may still be doing the work. Any thread. */
  void (*release_recording)(void* device, void* recording);

  /* Optional. Enqueues a copy between two places in the device's memory that do not overlap. */
  tenon_status (*copy)(void* queue, void* source, size_t source_offset, void* target,
                       size_t target_offset, size_t size, tenon_error* error);
  /* Optional. Puts the idle queue's further work on the application's own, such as a CUstream. */
  tenon_status (*use_stream)(void* queue, void* stream, tenon_error* error);
  /* Optional. Fails unless kernels can use these bytes, which the application supplied. `size` is
   * not 0. Any thread. */
  tenon_status (*check_memory)(void* device, void* memory, size_t offset, size_t size,
                               tenon_error* error);
} tenon_device;

#ifdef __cplusplus
}
#endif

#endif /* TENON_EXT_DEVICE_H */
