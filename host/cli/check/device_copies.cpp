// Enqueues random uploads and downloads, and does the same to a copy on the host.
#include "cli/check/device_copies.hpp"

#include <bit>
#include <future>
#include <list>
#include <map>
#include <random>

namespace tenon::cli {
namespace {

/// Opened as for a model with one thread and no store.
class OpenedDevice {
 public:
  OpenedDevice(const WatchedBackend& backend, const CheckSettings& settings)
      : table(backend.device) {
    for (const std::string& option : settings.backend_options) {
      if (!option.starts_with(backend.name + ".")) continue;
      const size_t key = backend.name.size() + 1;
      const size_t equals = option.find('=');
      options_[option.substr(key, equals - key)] = option.substr(equals + 1);
    }
    call_plugin(table.open, backend.abi.user_data, &environment_, &info);
  }

  OpenedDevice(const OpenedDevice&) = delete;
  OpenedDevice& operator=(const OpenedDevice&) = delete;
  ~OpenedDevice() { table.close(info.device); }

  std::shared_ptr<void> allocate(size_t size) const {
    void* memory = nullptr;
    call_plugin(table.allocate, info.device, size, &memory);
    return {memory, [this](void* done) { table.release(info.device, done); }};
  }

  std::shared_ptr<void> create_queue() const {
    void* queue = nullptr;
    call_plugin(table.create_queue, info.device, &queue);
    return {queue, table.destroy_queue};
  }

  const tenon_device table;
  tenon_device_info info{sizeof info};

 private:
  static void in_turn(const tenon_environment*, size_t count, tenon_task task, void* data) {
    for (size_t i = 0; i < count; ++i) task(data, i, 0);
  }

  static const char* option(const tenon_environment* environment, const char* key) {
    const auto& options = static_cast<const OpenedDevice*>(environment->host_data)->options_;
    const auto found = options.find(key);
    return found == options.end() ? nullptr : found->second.c_str();
  }

  std::map<std::string, std::string> options_;
  tenon_environment environment_{
      .struct_size = sizeof environment_,
      .thread_count = 1,
      .parallel_for = in_turn,
      .log = [](const tenon_environment*, tenon_log_level, const char*) {},
      .extension = [](const tenon_environment*, const char*) -> const void* { return nullptr; },
      .host_data = this,
      .option = option};
};

/// One thread's copies to and from one block.
class CopyTrial {
 public:
  CopyTrial(const OpenedDevice& device, size_t size, uint64_t seed)
      : device_(&device),
        random_(seed),
        mirror_(size),
        memory_(device.allocate(size)),
        queue_(device.create_queue()) {}

  /// Nothing is waited for until the end, so the queue must keep the order itself.
  size_t run() {
    upload(0, mirror_.size());
    download(0, mirror_.size());
    for (int i = 0; i < 12; ++i) {
      const size_t alignment = device_->info.alignment;
      const size_t offset = random_() % mirror_.size() / alignment * alignment;
      const size_t size = 1 + random_() % (mirror_.size() - offset);
      i % 2 == 0 ? upload(offset, size) : download(offset, size);
    }
    finish();
    // What one queue has finished, another must see.
    queue_ = device_->create_queue();
    download(0, mirror_.size());
    finish();
    return copies_;
  }

 private:
  static constexpr size_t margin = 67;  // odd, as the host's side of a copy need not be aligned
  static constexpr std::byte guard{0xA5};

  struct Download {
    size_t offset;
    Bytes expected;  // with margins
    Bytes target;
  };

  void upload(size_t offset, size_t size) {
    Bytes& source = sources_.emplace_back(margin + size);
    for (std::byte& byte : source) byte = static_cast<std::byte>(random_());
    std::memcpy(&mirror_[offset], &source[margin], size);
    call_plugin(device_->table.upload, queue_.get(), &source[margin], memory_.get(), offset, size);
    ++copies_;
  }

  void download(size_t offset, size_t size) {
    const Bytes untouched(size + 2 * margin, guard);
    Download& copy = downloads_.emplace_back(Download{offset, untouched, untouched});
    std::memcpy(&copy.expected[margin], &mirror_[offset], size);
    call_plugin(device_->table.download, queue_.get(), memory_.get(), offset, &copy.target[margin],
                size);
    ++copies_;
  }

  void finish() {
    call_plugin(device_->table.finish, queue_.get());
    for (const auto& [offset, expected, target] : std::exchange(downloads_, {})) {
      const auto at =
          static_cast<size_t>(std::ranges::mismatch(target, expected).in1 - target.begin());
      if (at == target.size()) continue;
      const size_t size = target.size() - 2 * margin;
      const std::string copy =
          fmt::format("a download of {} bytes from offset {} of {}", size, offset, mirror_.size());
      if (at < margin || at >= margin + size) breach("{} wrote outside its target", copy);
      breach("{} differs from what was uploaded, at its byte {}", copy, at - margin);
    }
  }

  const OpenedDevice* device_;
  std::minstd_rand random_;
  Bytes mirror_;
  std::list<Bytes> sources_;
  std::list<Download> downloads_;
  std::shared_ptr<void> memory_;
  std::shared_ptr<void> queue_;
  size_t copies_ = 0;
};

void check_timer(const OpenedDevice& device) {
  if (device.table.start_timer == nullptr || device.table.stop_timer == nullptr) return;
  const std::shared_ptr<void> queue = device.create_queue();
  double seconds = -1;
  call_plugin(device.table.start_timer, queue.get());
  call_plugin(device.table.stop_timer, queue.get(), &seconds);
  call_plugin(device.table.finish, queue.get());
  if (!(seconds >= 0 && seconds < 60)) breach("its timer gives {} s for no work", seconds);
}

}  // namespace

size_t check_device_copies(const WatchedBackend& backend, const CheckSettings& settings) {
  const tenon_device& table = backend.device;
  if (!table.open || !table.close || !table.allocate || !table.release || !table.create_queue ||
      !table.destroy_queue || !table.upload || !table.download || !table.finish) {
    breach("its tenon_device lacks a function");
  }
  const OpenedDevice device(backend, settings);
  if (!std::has_single_bit(device.info.alignment) || device.info.alignment > 64) {
    breach("its alignment is {}, but must be a power of two up to 64", device.info.alignment);
  }
  const auto copy_all_sizes = [&](uint64_t seed) {
    size_t copies = 0;
    for (const size_t size : {1, 7, 64, 1000, 4099, 300'001}) {
      copies += CopyTrial(device, size, seed + size).run();
    }
    return copies;
  };
  size_t copies = copy_all_sizes(settings.seed);
  concerning("with two queues at once", [&] {
    std::future<size_t> other = std::async(std::launch::async, copy_all_sizes, settings.seed + 1);
    copies += copy_all_sizes(settings.seed + 2);
    copies += other.get();
  });
  check_timer(device);
  return copies;
}

}  // namespace tenon::cli
