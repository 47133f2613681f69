// Runs jobs in child processes, so that a crash or a hang is a result like any other.
#pragma once

#include "cli/check/settings.hpp"
#include "cli/output.hpp"

namespace tenon::cli {

/// Merges an object's keys into the job's record, and counts as progress.
using Tell = std::function<void(const Json&)>;
using Job = std::function<void(const Tell&)>;

/// Returns each job's record. That of a job that threw, crashed or hung has the key "finding".
/// The calling process must have no other threads. `progress` is told how many are done.
std::vector<Json> run_jobs(const std::vector<Job>& jobs, const Isolation& isolation,
                           const std::function<void(size_t)>& progress = {});

}  // namespace tenon::cli
