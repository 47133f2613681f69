// Forks a child for each job, which reports through a pipe in lines of JSON.
#include "cli/check/children.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <chrono>
#include <csignal>
#include <cstring>
#include <list>

#include "cli/failure.hpp"

namespace tenon::cli {
namespace {

using Clock = std::chrono::steady_clock;

[[noreturn]] void fail_to_start() {
  sdk::fail(TENON_ERROR_INTERNAL, "cannot start a process: ", std::strerror(errno));
}

void perform(const Job& job, const Tell& tell) {
  try {
    job(tell);
  } catch (const std::exception& error) {
    tell({{"finding", error.what()}});
  }
}

[[noreturn]] void be_child(const Job& job, int pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  dup2(STDERR_FILENO, STDOUT_FILENO);  // what a plugin prints is no part of the results
  const Tell tell = [pipe](const Json& news) {
    const std::string line = news.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
    if (dprintf(pipe, "%s", line.c_str()) < 0) _exit(exit_failure);
  };
  perform(job, tell);
  std::fflush(stdout);
  tell({{"done", true}});
  _exit(exit_success);
}

class Child {
 public:
  Child(const Job& job, Json& record) : record_(&record) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_to_start();
    std::fflush(nullptr);
    process_ = fork();
    if (process_ == 0) be_child(job, ends[1]);
    close(ends[1]);
    pipe_ = ends[0];
    if (process_ < 0) fail_to_start();
    fcntl(pipe_, F_SETFL, O_NONBLOCK);
  }

  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { close(pipe_); }

  int pipe() const { return pipe_; }

  /// Takes in its news, and returns whether it has ended.
  bool attend(double timeout) {
    int status = 0;
    const bool has_ended = waitpid(process_, &status, WNOHANG) != 0;
    listen();
    if (has_ended) {
      if (record_->erase("done") == 0) (*record_)["finding"] = describe_end(status);
      return true;
    }
    if (std::chrono::duration<double>(Clock::now() - heard_).count() < timeout) return false;
    kill(process_, SIGKILL);
    waitpid(process_, &status, 0);
    (*record_)["finding"] = fmt::format("it hung: nothing happened for {} s", timeout);
    return true;
  }

 private:
  static std::string describe_end(int status) {
    if (WIFSIGNALED(status)) return fmt::format("it crashed: {}", strsignal(WTERMSIG(status)));
    return fmt::format("it ended the process, with status {}", WEXITSTATUS(status));
  }

  void listen() {
    std::array<char, 4096> piece{};
    for (ssize_t size = 0; (size = read(pipe_, piece.data(), piece.size())) > 0;) {
      unread_.append(piece.data(), static_cast<size_t>(size));
      heard_ = Clock::now();
    }
    for (size_t end = 0; (end = unread_.find('\n')) != unread_.npos; unread_.erase(0, end + 1)) {
      // A plugin that runs wild may have spoilt the line.
      const Json news = Json::parse(unread_.substr(0, end), nullptr, false);
      if (news.is_object()) record_->update(news);
    }
  }

  Json* record_;
  pid_t process_;
  int pipe_;
  std::string unread_;
  Clock::time_point heard_ = Clock::now();
};

/// Until there is news, or briefly. A pipe closes a little before its process can be waited for.
void await_news(const std::list<Child>& children) {
  std::vector<pollfd> pipes;
  for (const Child& child : children) pipes.push_back({child.pipe(), POLLIN, 0});
  poll(pipes.data(), pipes.size(), 100);
  poll(nullptr, 0, 2);
}

}  // namespace

std::vector<Json> run_jobs(const std::vector<Job>& jobs, const Isolation& isolation,
                           const std::function<void(size_t)>& progress) {
  std::vector<Json> records(jobs.size(), Json::object());
  std::list<Child> children;
  for (size_t next = 0; next < jobs.size() || !children.empty();) {
    if (isolation.in_process) {
      perform(jobs[next], [&](const Json& news) { records[next].update(news); });
      ++next;
    } else if (next < jobs.size() && children.size() < isolation.jobs) {
      children.emplace_back(jobs[next], records[next]);
      ++next;
    } else {
      await_news(children);
      const auto has_ended = [&](Child& child) { return child.attend(isolation.timeout); };
      if (children.remove_if(has_ended) != 0 && progress) progress(next - children.size());
    }
  }
  return records;
}

}  // namespace tenon::cli
