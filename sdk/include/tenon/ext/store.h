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
} tenon_store;

#ifdef __cplusplus
}
#endif

#endif /* TENON_EXT_STORE_H */
