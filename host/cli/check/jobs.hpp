// The jobs that touch the plugin, each for a process of its own, and the keys that they tell.
#pragma once

#include "cli/check/children.hpp"

namespace tenon::cli {

/// Loads the plugin and starts its backends. Tells "backends": [{name, device, has_device}] or
/// [{name, failure}], and "kernels": [{backend, op, dtype, format, kernel}], whose positions are
/// the numbers that the other jobs take.
Job survey_job(const CheckSettings& settings);

/// Tells "cases", the count of copies.
Job device_job(const CheckSettings& settings, size_t backend);

/// Tells "stage" and "case" as it goes; "cases", "covered" and "error" of those that have passed;
/// "typical", the number of a case to time; and "doubt" if no value was compared.
Job kernel_job(const CheckSettings& settings, size_t kernel);

/// Tells the same of a case's folder, and "reached", the numbers of the kernels that it ran.
Job folder_job(const CheckSettings& settings, size_t backend, const std::filesystem::path& folder);

/// These tell "us", "cpu_us" and "timed".
Job kernel_speed_job(const CheckSettings& settings, size_t kernel, size_t number);
Job folder_speed_job(const CheckSettings& settings, size_t backend,
                     const std::filesystem::path& folder);

/// Writes a generated case, and tells "saved".
Job saving_job(const CheckSettings& settings, size_t kernel, size_t number,
               const std::filesystem::path& folder);

}  // namespace tenon::cli
