/* For tools that stand between Tenon and its plugins, such as checkers and tracers.
 *
 * A layer is called in place of each plugin's entry point. It calls that itself, with the host's
 * table or with a copy in which it has replaced functions, and so can wrap what is registered. */
#ifndef TENON_LAYER_H
#define TENON_LAYER_H

#include <tenon/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `path` is the plugin's file. One call at a time; it must not load models or plugins. */
typedef tenon_status (*tenon_layer)(const char* path,
                                    tenon_status (*entry)(const tenon_host*, tenon_error*),
                                    const tenon_host* host, tenon_error* error);

/* Sets the process's one layer, or none with NULL. A plugin is entered once a process, so this has
 * no effect on those that are loaded already. Any thread. */
TENON_EXPORT void tenon_set_layer(tenon_layer layer);

#ifdef __cplusplus
}
#endif

#endif /* TENON_LAYER_H */
