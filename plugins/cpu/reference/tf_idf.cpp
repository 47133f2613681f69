// TfIdfVectorizer over integers: counts the n-grams of a pool in each row, with skips.
#include <algorithm>
#include <map>
#include <vector>

#include "cpu/reference/kernels.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

class TfIdfVectorizer {
 public:
  explicit TfIdfVectorizer(const sdk::Node& node)
      : mode_(node.choice<Mode>("mode", {"TF", "IDF", "TFIDF"})),
        max_skip_(node.attribute<int64_t>("max_skip_count")) {
    const auto pool = node.attributes<int64_t>("pool_int64s");
    const auto columns = node.attributes<int64_t>("ngram_indexes");
    const auto shortest = node.attribute<int64_t>("min_gram_length");
    const auto longest = node.attribute<int64_t>("max_gram_length");
    auto starts = node.attributes<int64_t>("ngram_counts");
    starts.push_back(std::ssize(pool));
    const auto weights = node.attributes<float>("weights");
    for (size_t i = 0; i < weights.size(); ++i) weights_[columns[i]] = weights[i];
    size_t gram = 0;
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      for (int64_t i = starts[length - 1]; i < starts[length]; i += length, ++gram) {
        if (length >= shortest && length <= longest) {
          insert(std::span(pool).subspan(i, length), columns[gram]);
        }
      }
    }
  }

  void run(sdk::RunContext& context) const {
    const Reader<int64_t> input(context.input(0));
    const std::span<float> output = context.output<float>(0);
    const int64_t length = context.input(0).dim(-1);
    const int64_t width = context.output(0).dim(-1);
    std::fill(output.begin(), output.end(), 0);
    for (int64_t row = 0; row < std::ssize(output) / width; ++row) {
      const std::span<float> counts = output.subspan(row * width, width);
      for (int64_t skip = 0; skip <= std::min(max_skip_, length); ++skip) {
        for (int64_t i = 0; i < length; ++i) {
          count_grams(input, row * length + i, (row + 1) * length, skip, counts);
        }
      }
      weigh(counts);
    }
  }

 private:
  enum class Mode : uint8_t { tf, idf, tf_idf };

  /// A node of the trie of n-grams.
  struct Prefix {
    std::map<int64_t, size_t> continuations;
    int64_t column = -1;
  };

  void insert(std::span<const int64_t> gram, int64_t column) {
    size_t prefix = 0;
    for (const int64_t item : gram) {
      prefix = trie_[prefix].continuations.try_emplace(item, trie_.size()).first->second;
      if (prefix == trie_.size()) trie_.emplace_back();
    }
    trie_[prefix].column = column;
  }

  /// Counts the n-grams that begin at `first`. A 1-gram skips nothing, so it counts once.
  void count_grams(const Reader<int64_t>& input, int64_t first, int64_t end, int64_t skip,
                   std::span<float> counts) const {
    const Prefix* prefix = trie_.data();
    for (int64_t i = first; i < end; i += skip + 1) {
      const auto next = prefix->continuations.find(input[i]);
      if (next == prefix->continuations.end()) return;
      prefix = &trie_[next->second];
      if (prefix->column >= 0 && (skip == 0 || i != first)) ++counts[prefix->column];
    }
  }

  void weigh(std::span<float> counts) const {
    if (mode_ == Mode::tf) return;
    if (mode_ == Mode::idf) {
      for (float& count : counts) count = std::min(count, 1.0F);
    }
    for (const auto& [column, weight] : weights_) counts[column] *= weight;
  }

  Mode mode_;
  int64_t max_skip_;
  std::map<int64_t, float> weights_;  ///< by column
  std::vector<Prefix> trie_ = std::vector<Prefix>(1);
};

}  // namespace

void add_tf_idf(sdk::Backend& backend) {
  backend.add_kernel<TfIdfVectorizer>("TfIdfVectorizer", TENON_FLOAT32);
}

}  // namespace tenon::reference
