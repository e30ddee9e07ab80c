#include "record/packing.hpp"

#include <stdexcept>

#include "record/combining.hpp"

namespace rankbar::detail {
namespace {

constexpr double half_range = 0x1p32;

/// Pairs each field of a Record with words of a PackedRecord. `Copy` is Pack or Unpack.
template <class Copy>
class FieldMapper {
 public:
  explicit FieldMapper(PackedRecord& packed) : packed_(packed) {}

  template <class Block>
  void counts(Block& block, const Block& /*same*/) {
    combine<Count>(block, block, [&](Count count, Count /*same*/) {
      double& high = next_sum();
      return Copy::count(count, high, next_sum());
    });
  }
  template <class Block>
  void reals(Block& block, const Block& /*same*/) {
    combine<double>(block, block,
                    [&](double real, double /*same*/) { return Copy::word(real, next_sum()); });
  }
  template <class Block>
  void peaks(Block& block, const Block& /*same*/) {
    map_peaks<std::uint64_t>(block);
  }
  template <class Block>
  void float_peaks(Block& block, const Block& /*same*/) {
    map_peaks<std::uint32_t>(block);
  }

  /// Returns whether every slot's highest pass is also its lowest.
  bool map_fields(Record& record) {
    bool same_passes = true;
    combine_record(record, record, *this, [&]<class Part>(Part& part, const Part& same) {
      if constexpr (HasPass<Part>) {
        Least<Count> least = part.pass;
        peaks(part.pass, part.pass);
        peaks(least, least);
        same_passes = same_passes && *least == part.pass;
      }
      combine_blocks(part, same, *this);
    });
    return same_passes;
  }

 private:
  template <class Word, class Block>
  void map_peaks(Block& block) {
    combine<Word>(block, block, [&](Word peak, Word /*same*/) {
      if (peaks_ == PackedRecord::peak_words)
        throw std::logic_error("a PackedRecord has too few peaks");
      return Copy::word(peak, packed_.peaks[peaks_++]);
    });
  }
  double& next_sum() {
    if (sums_ == PackedRecord::sum_words) throw std::logic_error("a PackedRecord has too few sums");
    return packed_.sums[sums_++];
  }

  PackedRecord& packed_;
  int peaks_ = 0;
  int sums_ = 0;
};

struct Pack {
  static Count count(Count count, double& high, double& low) {
    high = static_cast<double>(count >> 32);
    low = static_cast<double>(count & 0xFFFF'FFFF);
    return count;
  }
  template <class Field, class Word>
  static Field word(Field field, Word& word) {
    word = field;
    return field;
  }
};

struct Unpack {
  static Count count(Count /*before*/, double high, double low) {
    return saturating_add(to_count(high * half_range), to_count(low));
  }
  template <class Field, class Word>
  static Field word(Field /*before*/, Word word) {
    return static_cast<Field>(word);
  }
};

}  // namespace

PackedRecord pack(const Record& record) {
  PackedRecord packed{};
  Record copy = record;
  FieldMapper<Pack>(packed).map_fields(copy);
  return packed;
}

Unpacked unpack(const PackedRecord& reduced) {
  PackedRecord copy = reduced;
  Unpacked unpacked;
  unpacked.same_passes = FieldMapper<Unpack>(copy).map_fields(unpacked.record);
  return unpacked;
}

void catch_up(Record& record, const Record& leader) {
  for_each_part([&]<class Part>() {
    if constexpr (HasPass<Part>) {
      auto& slots = group_of<Part>(record).slots;
      for (std::size_t i = 0; i < slots.size(); ++i) {
        advance(slots[i], group_of<Part>(leader).slots[i].pass);
      }
    }
  });
}

}  // namespace rankbar::detail
