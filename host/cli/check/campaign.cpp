// Lists the checks, runs them, and turns their records into verdicts.
#include "cli/check/campaign.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "cli/check/jobs.hpp"
#include "cli/check/symbols.hpp"
#include "cli/failure.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

struct Check {
  Json record;  // what it is of, and then all that its jobs have told
  Job job;      // empty if there is nothing more to do
  size_t backend = 0;
  std::optional<size_t> kernel;
  std::optional<std::filesystem::path> folder;
};

/// The names that the user gave for one flag; with none, everything is selected.
class Selection {
 public:
  explicit Selection(const std::vector<std::string>& wanted) {
    for (const std::string& name : wanted) is_met_[name] = false;
  }

  bool selects(std::initializer_list<std::string> names) {
    bool is_selected = is_met_.empty();
    for (const std::string& name : names) {
      if (is_met_.contains(name)) is_selected = is_met_[name] = true;
    }
    return is_selected;
  }

  /// A name that is misspelt would otherwise pass for one that was checked.
  void require_all_met(std::string_view kind) const {
    for (const auto& [name, is_met] : is_met_) {
      if (!is_met) wrong_call(R"(there is no {} "{}" to check)", kind, name);
    }
  }

 private:
  std::map<std::string, bool> is_met_;
};

std::string shell_line(const std::vector<std::string>& words) {
  constexpr std::string_view special = " \t\n\"'\\$`&|;<>()[]{}*?!#~";
  std::vector<std::string> quoted;
  for (const std::string& word : words) {
    const bool is_plain = !word.empty() && word.find_first_of(special) == word.npos;
    quoted.push_back(is_plain ? word : "'" + join(split(word, '\''), R"('\'')") + "'");
  }
  return join(quoted, " ");
}

class Campaign {
 public:
  explicit Campaign(const CheckSettings& settings)
      : settings_(&settings), backends_(settings.backends), kernels_(settings.kernels) {}

  Json run() {
    survey_ = run_jobs({survey_job(*settings_)}, settings_->isolation)[0];
    if (survey_.contains("finding")) {
      checks_.push_back({{{"check", "loading"}, {"finding", survey_["finding"]}}});
      return report();
    }
    list_checks();
    run_listed("checking", settings_->isolation);
    for (Check& check : checks_) check.job = next_job(check);
    Isolation alone = settings_->isolation;
    alone.jobs = 1;
    run_listed("timing", alone);
    credit_folders();
    return report();
  }

 private:
  bool is_whole() const { return settings_->kernels.empty() && !settings_->checks_cases_alone; }

  void list_checks() {
    if (is_whole()) list_symbol_check();
    const size_t before = checks_.size();
    for (size_t i = 0; const Json& backend : survey_["backends"]) {
      if (backends_.selects({backend.value("name", "")})) list_backend(i, backend);
      ++i;
    }
    backends_.require_all_met("backend");
    const auto failed_to_start = [](const Check& check) {
      return check.record["check"] == "starting";
    };
    if (std::ranges::none_of(checks_, failed_to_start)) kernels_.require_all_met("kernel");
    if (checks_.size() != before) return;
    checks_.push_back({{{"check", "loading"}, {"doubt", "it registers no kernel"}}});
  }

  void list_symbol_check() {
    Json& record = checks_.emplace_back(Check{{{"check", "symbols"}}}).record;
    try {
      if (const size_t count = audit_symbols(settings_->library)) {
        record["remark"] = fmt::format("it exports {} weak symbols of the C++ library", count);
      }
    } catch (const Error& error) {
      record["finding"] = error.what();
    }
  }

  void list_backend(size_t number, const Json& backend) {
    const auto record = [&](const char* check) {
      return Json{{"check", check}, {"backend", backend["name"]}};
    };
    if (backend.contains("failure")) {
      checks_.push_back({record("starting")});
      checks_.back().record["finding"] = backend["failure"];
      return;
    }
    if (backend["has_device"] && is_whole()) {
      checks_.push_back({record("copies"), device_job(*settings_, number), number});
    }
    if (!settings_->checks_cases_alone) list_kernels(number, record("kernel"));
    for (const std::filesystem::path& folder : settings_->cases) {
      checks_.push_back(
          {record("case"), folder_job(*settings_, number, folder), number, {}, folder});
      checks_.back().record["folder"] = folder.string();
    }
  }

  void list_kernels(size_t backend, const Json& record) {
    std::map<std::string, int> seen;
    for (size_t i = 0; i < survey_["kernels"].size(); ++i) {
      const Json& kernel = survey_["kernels"][i];
      if (kernel["backend"] != record["backend"]) continue;
      const std::array<std::string, 4> parts = {kernel["op"], kernel["dtype"], kernel["format"],
                                                kernel["kernel"]};
      std::string id = join(parts, "/");
      if (const int count = ++seen[id]; count > 1) id += fmt::format("/{}", count);
      if (!kernels_.selects({parts.front(), parts.back(), id})) continue;
      checks_.push_back({record, kernel_job(*settings_, i), backend, i});
      checks_.back().record.update(kernel);
      checks_.back().record["id"] = id;
    }
  }

  void run_listed(std::string_view activity, const Isolation& isolation) {
    std::vector<Job> jobs;
    for (const Check& check : checks_) {
      if (check.job) jobs.push_back(check.job);
    }
    const auto progress = [&](size_t done) { show_progress(activity, done, jobs.size()); };
    const std::vector<Json> records = run_jobs(jobs, isolation, progress);
    for (auto record = records.begin(); Check & check : checks_) {
      if (check.job) check.record.update(*record++);
    }
  }

  /// A generated case that failed is saved, and what passed is timed.
  Job next_job(const Check& check) const {
    const Json& record = check.record;
    if (record.contains("finding")) {
      if (!record.contains("case")) return {};
      return saving_job(*settings_, *check.kernel, record["case"], failure_folder(record));
    }
    if (!settings_->measures_speed || !record.contains("cases")) return {};
    if (check.folder) return folder_speed_job(*settings_, check.backend, *check.folder);
    if (!record.contains("typical")) return {};
    return kernel_speed_job(*settings_, *check.kernel, record["typical"]);
  }

  std::filesystem::path failure_folder(const Json& record) const {
    std::string name = record.value("backend", "") + "-" + record.value("id", "");
    std::ranges::replace_if(
        name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
    return settings_->failures / name;
  }

  /// A folder's case that has passed speaks for the kernels that it ran.
  void credit_folders() {
    for (const Check& folder : checks_) {
      if (!folder.folder || folder.record.contains("finding") || folder.record.contains("doubt")) {
        continue;
      }
      const std::vector<size_t> reached = folder.record["reached"];
      for (Check& check : checks_) {
        if (!check.kernel || std::ranges::count(reached, *check.kernel) == 0) continue;
        check.record["cases"] = check.record.value("cases", 0) + 1;
        check.record.erase("doubt");
      }
    }
  }

  std::optional<std::string> replay_command(const Check& check) const {
    std::vector<std::string> words = settings_->command;
    const Json& record = check.record;
    words.insert(words.end(), {"--backend", record.value("backend", "")});
    if (record.contains("saved")) {
      words.insert(words.end(),
                   {"--kernel", record.value("id", ""), "--replay", record.value("saved", "")});
    } else if (check.folder) {
      words.insert(words.end(), {"--replay", check.folder->string()});
    } else {
      return std::nullopt;
    }
    return shell_line(words);
  }

  Json judge(const Check& check) const {
    Json row = check.record;
    if (row.contains("finding")) {
      const std::string stage = row.contains("stage") ? " (" + row.value("stage", "") + ")" : "";
      row["verdict"] = "failed";
      row["reason"] = row.value("finding", "") + stage;
      if (const auto command = replay_command(check)) row["replay"] = *command;
    } else if (row.contains("doubt")) {
      row["verdict"] = "unchecked";
      row["reason"] = row.value("doubt", "");
    } else {
      row["verdict"] = "passed";
    }
    for (const char* key : {"finding", "doubt", "stage", "case", "typical", "reached"})
      row.erase(key);
    return row;
  }

  Json report() const {
    Json report = {{"library", settings_->library},
                   {"backends", survey_.value("backends", Json::array())},
                   {"checks", Json::array()},
                   {"passed", 0},
                   {"failed", 0},
                   {"unchecked", 0}};
    for (const Check& check : checks_) {
      const Json row = judge(check);
      Json& count = report[row.value("verdict", "")];
      count = count.get<int>() + 1;
      report["checks"].push_back(row);
    }
    return report;
  }

  const CheckSettings* settings_;
  Selection backends_;
  Selection kernels_;
  Json survey_;
  std::vector<Check> checks_;
};

}  // namespace

Json check_plugin(const CheckSettings& settings) {
  return Campaign(settings).run();
}

}  // namespace tenon::cli
