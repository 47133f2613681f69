/* The host's extension for keeping what is costly to make. */
#ifndef TENON_EXT_STORE_H
#define TENON_EXT_STORE_H

#include <tenon/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_EXTENSION_STORE "tenon.store/1"

/* Keeps what is costly to make. The host adds the plugin, its version and the device to each key,
 * and may forget an entry at any time. Any thread. */
typedef struct tenon_store {
  size_t struct_size;
  /* The bytes under `key`, aligned to 64 and valid while the model lives; NULL if there are none.
   */
  const void* (*find)(const tenon_environment* environment, const char* key, size_t* size);
  /* Copies the bytes. */
  void (*put)(const tenon_environment* environment, const char* key, const void* bytes,
              size_t size);

  /* Packed weights, which only `tenon convert --prepare` keeps. For use in `prepare`, with its node
   * or one of that node's parts. The host adds to `layout` the creator, the size, and the node's
   * op, attributes, epilogue, operand types and constants; `layout` must name all else that the
   * bytes depend on, such as a choice made from the hint shapes or the thread count.
   *
   * The bytes may come from a stranger's file, so any `size` bytes must be safe to use: they hold
   * numbers, never offsets, counts or code. They are aligned to 64 and valid while the model lives;
   * NULL if there are none. */
  const void* (*find_packed)(const tenon_environment* environment, const tenon_node* node,
                             const char* layout, size_t size);
  /* Writes the bytes out if a file is being prepared, and otherwise does nothing. */
  void (*put_packed)(const tenon_environment* environment, const tenon_node* node,
                     const char* layout, const void* bytes, size_t size);
} tenon_store;

#ifdef __cplusplus
}
#endif

#endif /* TENON_EXT_STORE_H */
