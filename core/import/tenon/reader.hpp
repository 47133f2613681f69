// Reads the graph of a .tenon file, trusting nothing in it.
#pragma once

#include "core/import/import.hpp"

namespace tenon::core {

/// Weights refer to `mapping`, which holds `file`; if it is null they are copied.
ImportedModel read_tenon_file(std::span<const std::byte> file,
                              const std::shared_ptr<const MappedFile>& mapping,
                              const ImportOptions& options, Workspace& workspace);

}  // namespace tenon::core
