// The host's side of tenon_environment.
#include "core/environment/host.hpp"

#include <tenon/ext/store.h>

#include "core/environment/device.hpp"
#include "core/environment/threads/thread_pool.hpp"

namespace tenon::core {
namespace {

std::shared_ptr<Pool> choose_pool(const Options& options) {
  if (!options.pool) return std::make_shared<ThreadPool>(options.threads);
  if (options.threads != 0 && options.threads != options.pool->thread_count()) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "the option threads is {} but the pool has {}",
         options.threads, options.pool->thread_count());
  }
  return options.pool;
}

}  // namespace

Host::Host(const Options& options, const std::vector<std::vector<const Backend*>>& tiers)
    : log_(options.log), store_(options.cache_folder, options.log), pool_(choose_pool(options)) {
  size_t spaces = 1;
  for (const auto& tier : tiers) {
    for (const Backend* backend : tier) lend(*backend, options, spaces);
  }
}

void Host::lend(const Backend& backend, const Options& options, size_t& spaces) {
  const auto parallel_for = [](const tenon_environment* environment, size_t count, tenon_task task,
                               void* data) {
    Loan::of(environment).host->pool_->parallel_for(count, task, data);
  };
  const auto log = [](const tenon_environment* environment, tenon_log_level level,
                      const char* text) {
    const Loan& loan = Loan::of(environment);
    tenon_error ignored;
    sdk::guard(&ignored, [&] { loan.host->log(level, loan.backend->name + ": " + text); });
  };
  Loan& loan = loans_[&backend];
  loan = {this,
          &backend,
          {sizeof loan.environment, thread_count(), parallel_for, log, Loan::extension, &loan,
           Loan::option}};
  const std::string prefix = backend.name + ".";
  for (const auto& [key, value] : options.backend_options) {
    if (key.starts_with(prefix)) loan.options.emplace(key.substr(prefix.size()), value);
  }
  const auto table = find_extension<tenon_device>(backend, TENON_EXTENSION_DEVICE);
  if (table.struct_size == 0) return;
  loan.device = std::make_unique<Device>(backend, table, loan.environment, spaces++);
  loan.environment.device = loan.device->handle();
}

Host::~Host() = default;

size_t Host::thread_count() const {
  return pool_->thread_count();
}

bool Host::has_devices() const {
  return std::any_of(loans_.begin(), loans_.end(),
                     [](const auto& loan) { return loan.second.device != nullptr; });
}

const Device* Host::find_device(std::string_view backend) const {
  for (const auto& [owner, loan] : loans_) {
    if (owner->name == backend) return loan.device.get();
  }
  return nullptr;
}

const Host::Loan& Host::Loan::of(const tenon_environment* environment) {
  return *static_cast<const Loan*>(environment->host_data);
}

const void* Host::Loan::extension(const tenon_environment* /*environment*/, const char* name) {
  return std::string_view(name) == TENON_EXTENSION_STORE ? &store_table() : nullptr;
}

/// It allocates nothing, since a failure would look like an option that was not given.
const char* Host::Loan::option(const tenon_environment* environment, const char* key) {
  const auto& options = of(environment).options;
  const auto found = options.find(key);
  return found != options.end() ? found->second.c_str() : nullptr;
}

std::string Host::store_scope(const Backend& backend) const {
  const Device* own = device(backend);
  return fmt::format("{} {}/{} on {}", backend.plugin->name, backend.plugin->version, backend.name,
                     own != nullptr ? own->description() : backend.device());
}

}  // namespace tenon::core
