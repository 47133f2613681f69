// The C API's pools of threads.
#include "core/environment/threads/lent_pool.hpp"
#include "core/environment/threads/thread_pool.hpp"
#include "host/api/boundary.hpp"

using namespace tenon;

struct tenon_pool {
  std::shared_ptr<core::Pool> pool;
};

namespace {

void require_thread_count(size_t count, size_t least) {
  if (count >= least && count <= core::most_threads) return;
  core::fail(TENON_ERROR_INVALID_ARGUMENT, "`thread_count` is {} but must be from {} to {}", count,
             least, core::most_threads);
}

}  // namespace

tenon_status tenon_pool_create(size_t thread_count, tenon_pool** pool) {
  return api::guard([&] {
    api::required(pool, "pool") = nullptr;
    require_thread_count(thread_count, 0);
    *pool = new tenon_pool{std::make_shared<core::ThreadPool>(thread_count)};
  });
}

tenon_status tenon_pool_wrap(size_t thread_count, tenon_parallel_for parallel_for, void* user_data,
                             tenon_pool** pool) {
  return api::guard([&] {
    api::required(pool, "pool") = nullptr;
    api::required(parallel_for, "parallel_for");
    require_thread_count(thread_count, 1);
    const auto lent = [=](size_t count, tenon_work work, void* data) {
      parallel_for(user_data, count, work, data);
    };
    *pool = new tenon_pool{std::make_shared<core::LentPool>(thread_count, lent)};
  });
}

void tenon_pool_destroy(tenon_pool* pool) {
  delete pool;
}

tenon_status tenon_options_set_pool(tenon_options* options, const tenon_pool* pool) {
  return api::guard([&] {
    api::required(options, "options").options.pool = pool != nullptr ? pool->pool : nullptr;
  });
}
