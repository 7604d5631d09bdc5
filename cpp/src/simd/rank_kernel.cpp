#include "simd/rank_kernel.h"

#include "simd/target.h"
#include "simd/vector.h"

namespace leafwise {
namespace {

using simd::BitCast;

#if defined(__AVX512F__)

// A page holds the images as they are, and a value has a 32-bit lane.
using Images = simd::Vector<float>;
using Nodes = simd::Vector<int32_t>;

void MakePage(const float* images, KeyPage* page) { std::memcpy(page, images, sizeof *page); }

inline Images ImagesOf(const float* images) { return simd::Load(images); }

inline Images ImagesOf(const double* values) {
  simd::Vector<double, simd::kLanes<float>> wide;
  std::memcpy(&wide, values, sizeof wide);
  return __builtin_convertvector(wide, Images);
}

inline Images ReadPair(const KeyPage* pages, Nodes nodes) {
  return _mm512_permutex2var_ps(_mm512_load_ps(pages), BitCast<__m512i>(nodes),
                                _mm512_load_ps(pages + 1));
}

template <int kRows, typename Value>
inline bool RankRows(const KeyPage* pages, int num_thresholds, const Value* values,
                     uint8_t* ranks) {
  constexpr int kLanes = simd::kLanes<float>, kVectors = kRows / kLanes;
  Images images[kVectors];
  Nodes nodes[kVectors] = {};
  __mmask16 differ = 0xFFFF;
  for (int v = 0; v < kVectors; ++v) images[v] = ImagesOf(values + v * kLanes);
  for (int bit = 31 - __builtin_clz(num_thresholds); bit >= 0; --bit) {
    const int num_pages = NumKeyPages(num_thresholds, bit);
    Images keys[kVectors];
    for (int v = 0; v < kVectors; ++v) keys[v] = ReadPair(pages, nodes[v]);
    for (int page = 2; page < num_pages; page += 2) {
      for (int v = 0; v < kVectors; ++v) {
        keys[v] = nodes[v] >= page * KeyPage::kNodes ? ReadPair(pages + page, nodes[v]) : keys[v];
      }
    }
    pages += num_pages;
    __mmask16 halves[] = {0xFFFF, 0xFFFF};  // One chain of comparisons would hold up the rest.
    for (int v = 0; v < kVectors; ++v) {
      halves[v % 2] = _mm512_mask_cmp_ps_mask(halves[v % 2], images[v], keys[v], _CMP_NEQ_UQ);
      nodes[v] += nodes[v];
      nodes[v] = images[v] > keys[v] ? nodes[v] + 1 : nodes[v];
    }
    differ &= halves[0] & halves[1];
  }
  for (int v = 0; v < kVectors; ++v) {
    const Nodes found = images[v] == images[v] ? nodes[v] : kMissingRank;
    simd::Store(ranks + v * kLanes, __builtin_convertvector(found, simd::Vector<uint8_t, kLanes>));
  }
  return differ == 0xFFFF;
}

template <typename Value>
[[gnu::flatten]] bool Rank(const KeyPage* pages, int num_thresholds, const Value* values, int count,
                           uint8_t* ranks) {
  // It takes this many searches at once to hide the latency of a step.
  constexpr int kRows = 2 * kRankRows;
  bool is_exact = true;
  int row = 0;
  for (; row + kRows <= count; row += kRows) {
    is_exact &= RankRows<kRows>(pages, num_thresholds, values + row, ranks + row);
  }
  if (row < count)
    is_exact &= RankRows<kRankRows>(pages, num_thresholds, values + row, ranks + row);
  return is_exact;
}

#elif defined(__AVX2__)

// A key is an image as four signed bytes that compare, from the last to the first, as the image
// does. A page has a table for each of the bytes, and a value has a byte's lane.
using Bytes = simd::Vector<int8_t>;
constexpr int kKeyBytes = sizeof(float), kLanes = sizeof(Bytes);

void MakePage(const float* images, KeyPage* page) {
  // The three low bytes are unsigned, so flipping their top bits makes them compare as signed.
  constexpr uint32_t kLowBytesBias = 0x00808080;
  for (int node = 0; node < KeyPage::kNodes; ++node) {
    const auto bits = BitCast<int32_t>(images[node] + 0.0f);
    const uint32_t key = (bits < 0 ? bits ^ INT32_MAX : bits) ^ kLowBytesBias;
    for (int i = 0; i < kKeyBytes; ++i) page->bytes[i][node] = static_cast<int8_t>(key >> 8 * i);
  }
}

inline __m256i Raw(Bytes bytes) { return BitCast<__m256i>(bytes); }

inline __m128 FourImages(const float* images) { return _mm_loadu_ps(images); }
inline __m128 FourImages(const double* values) { return _mm256_cvtpd_ps(_mm256_loadu_pd(values)); }

// Returns the mask of the values that are NaN. The steps work within each half of a register, so
// the halves start with the first and the last 16 values.
template <typename Value>
inline Bytes MakeKeys(const Value* values, Bytes (&keys)[kKeyBytes]) {
  const __m256i by_byte = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
  __m256i quads[4], is_nan[4];
  for (int i = 0; i < 4; ++i) {
    const __m128 low = FourImages(values + 4 * i);
    const __m128 high = FourImages(values + 4 * i + kLanes / 2);
    const __m256 images = _mm256_set_m128(high, low) + 0.0f;  // Adding turns -0 into 0.
    is_nan[i] = BitCast<__m256i>(images != images);
    quads[i] = _mm256_shuffle_epi8(BitCast<__m256i>(images), by_byte);
  }
  const __m256i low[] = {_mm256_unpacklo_epi32(quads[0], quads[1]),
                         _mm256_unpacklo_epi32(quads[2], quads[3])};
  const __m256i high[] = {_mm256_unpackhi_epi32(quads[0], quads[1]),
                          _mm256_unpackhi_epi32(quads[2], quads[3])};
  const Bytes top = BitCast<Bytes>(_mm256_unpackhi_epi64(high[0], high[1]));
  const Bytes is_negative = top < 0, flip = is_negative ^ INT8_MIN;
  keys[0] = BitCast<Bytes>(_mm256_unpacklo_epi64(low[0], low[1])) ^ flip;
  keys[1] = BitCast<Bytes>(_mm256_unpackhi_epi64(low[0], low[1])) ^ flip;
  keys[2] = BitCast<Bytes>(_mm256_unpacklo_epi64(high[0], high[1])) ^ flip;
  keys[3] = top ^ (is_negative & INT8_MAX);
  return BitCast<Bytes>(_mm256_packs_epi16(_mm256_packs_epi32(is_nan[0], is_nan[1]),
                                           _mm256_packs_epi32(is_nan[2], is_nan[3])));
}

// An index with its top bit set reads zero.
inline Bytes LookUp(const int8_t* table, __m256i indices) {
  const __m128i entries = _mm_load_si128(reinterpret_cast<const __m128i*>(table));
  return BitCast<Bytes>(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), indices));
}

inline void ReadKeys(const KeyPage* pages, int num_pages, Bytes nodes, Bytes (&keys)[kKeyBytes]) {
  if (num_pages == 1) {
    for (int i = 0; i < kKeyBytes; ++i) keys[i] = LookUp(pages->bytes[i], Raw(nodes));
    return;
  }
  for (Bytes& key : keys) key = Bytes{};
  for (int page = 0; page < num_pages; ++page, nodes -= KeyPage::kNodes) {
    const __m256i if_on_page = _mm256_adds_epu8(Raw(nodes), _mm256_set1_epi8(0x70));
    for (int i = 0; i < kKeyBytes; ++i) keys[i] |= LookUp(pages[page].bytes[i], if_on_page);
  }
}

template <typename Value>
inline bool RankVector(const KeyPage* pages, int num_thresholds, const Value* values,
                       uint8_t* ranks) {
  Bytes keys[kKeyBytes];
  const Bytes is_nan = MakeKeys(values, keys);
  simd::Vector<uint8_t> nodes = {};
  Bytes has_tied = {};
  for (int bit = 31 - __builtin_clz(num_thresholds); bit >= 0; --bit) {
    Bytes thresholds[kKeyBytes];
    const int num_pages = NumKeyPages(num_thresholds, bit);
    ReadKeys(pages, num_pages, BitCast<Bytes>(nodes), thresholds);
    pages += num_pages;
    // A mask is -1, so a zero difference passes on the verdict of the lower bytes.
    Bytes is_above = {}, differences = {};
    for (int i = 0; i < kKeyBytes; ++i) {
      const auto difference = BitCast<Bytes>(_mm256_subs_epi8(Raw(keys[i]), Raw(thresholds[i])));
      is_above = difference > is_above;
      differences |= difference;
    }
    has_tied |= differences == 0;
    nodes += nodes - BitCast<decltype(nodes)>(is_above);
  }
  static_assert(kMissingRank == UINT8_MAX);
  simd::Store(ranks, BitCast<Bytes>(nodes) | is_nan);
  return _mm256_movemask_epi8(Raw(has_tied)) == 0;
}

template <typename Value>
bool Rank(const KeyPage* pages, int num_thresholds, const Value* values, int count,
          uint8_t* ranks) {
  bool is_exact = true;
  for (int row = 0; row < count; row += kLanes) {
    is_exact &= RankVector(pages, num_thresholds, values + row, ranks + row);
  }
  return is_exact;
}

#else

constexpr auto MakePage = nullptr;
template <typename Value>
constexpr auto Rank = nullptr;

#endif

}  // namespace

LEAFWISE_EXPORT_KERNELS(RankKernels, MakePage, Rank<double>, Rank<float>)

}  // namespace leafwise
