// Gives each case number a generator, a seed and a scale, and asks `reference` for the results.
#include "cli/check/case_series.hpp"

#include "cli/inputs.hpp"

namespace tenon::cli {

CaseSeries::CaseSeries(const WatchedCreator& creator, const CheckSettings& settings)
    : creator_(&creator),
      settings_(&settings),
      generators_(creator.partition.supports ? partition_generators()
                                             : generators_for(creator.op)) {}

/// An op that stands for many gets more: by default, two for each generator.
size_t CaseSeries::wanted() const {
  return std::max(settings_->count, settings_->count * generators_.size() / 12);
}

size_t CaseSeries::most_tries() const {
  return std::max<size_t>({200, 12 * settings_->count, 2 * wanted()});
}

bool CaseSeries::has_oracle() const {
  return creator_->op.find("::") == std::string::npos;
}

Options CaseSeries::oracle_options() const {
  Options options = settings_->options("reference", 1);
  options.set("strict", "true").set("simplify", "false");
  return options;
}

DraftTerms CaseSeries::terms_of(size_t number) const {
  DraftTerms terms{.dtype = creator_->abi.dtype, .precision = creator_->backend->abi.precision};
  for (const char letter : fmt::format("{} {} {}", settings_->seed, creator_->op, number)) {
    terms.seed = terms.seed * 1000003 + static_cast<unsigned char>(letter);
  }
  if (number < first_odd_case) {
    const size_t round = number / generators_.size();
    terms.scale = DraftTerms::Scale::typical;
    terms.boldness = std::min(static_cast<double>(round) / 4, 1.0);
  } else if (terms.seed % 7 == 0) {
    terms.scale = DraftTerms::Scale::medium;
  }
  return terms;
}

std::optional<TestCase> CaseSeries::draw(size_t number) const {
  // A step that is prime to the count visits every generator, and spreads a short series out.
  constexpr size_t step = 1009;
  const bool is_odd = number >= first_odd_case;
  const size_t turn = is_odd ? number * step + settings_->seed % step : number;
  const Generator& generator = generators_[turn % generators_.size()];
  Draft draft(terms_of(number));
  try {
    generator.write(draft, generator.op);
    const bool takes_epilogue = (creator_->abi.flags & TENON_CREATOR_EPILOGUE) != 0;
    // An epilogue would magnify a difference that is allowed.
    const bool can_follow = draft.outputs.size() == 1 && draft.sampling_error == 0;
    if (is_odd && takes_epilogue && can_follow && draft.chance(0.6)) {
      add_epilogue(draft, draft.known_dims(draft.outputs[0], oracle_options()));
    }
  } catch (const Unsuited&) {
    return std::nullopt;
  }
  TestCase test = draft.finish();
  if (has_oracle()) return test;
  for (DataSet& data : test.data_sets) data.expect = DataSet::Expect::anything;
  return test;
}

bool CaseSeries::complete(TestCase& test) const {
  if (!has_oracle()) return true;
  std::optional<Session> oracle;
  try {
    oracle.emplace(test.load(oracle_options()));
  } catch (const Error&) {
    return false;
  }
  std::vector<DataSet> kept;
  for (DataSet& data : test.data_sets) {
    try {
      bind_inputs(*oracle, data.inputs);
      oracle->run();
      data.outputs = read_outputs(*oracle);
      data.expect = DataSet::Expect::outputs;
    } catch (const Error&) {
      if (data.expect != DataSet::Expect::refusal) continue;
    }
    data.name = data_set_name(kept.size());
    kept.push_back(std::move(data));
  }
  test.data_sets = std::move(kept);
  return !test.data_sets.empty();
}

}  // namespace tenon::cli
