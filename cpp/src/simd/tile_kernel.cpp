#include "simd/tile_kernel.h"

#include <type_traits>

#include "simd/target.h"
#include "simd/vector.h"

namespace leafwise {
namespace {

using namespace simd;

template <typename Stored>
inline Vector<double> Widen(Stored stored) {
  return __builtin_convertvector(stored, Vector<double>);
}

// GCC would convert floats half a vector at a time, and bytes one by one.
#if defined(__AVX512F__)
inline Vector<double> Widen(Vector<float, 8> stored) { return _mm512_maskz_cvtps_pd(0xFF, stored); }
inline Vector<double> Widen(Vector<uint8_t, 8> stored) {
  const __m256i integers = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(BitCast<int64_t>(stored)));
  return _mm512_maskz_cvtepi32_pd(0xFF, integers);
}
#elif defined(__AVX2__)
inline Vector<double> Widen(Vector<float, 4> stored) { return _mm256_cvtps_pd(stored); }
inline Vector<double> Widen(Vector<uint8_t, 4> stored) {
  return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(BitCast<int32_t>(stored))));
}
#endif

template <typename Stored, typename Value = double, int kColumns = kTileColumns>
void ReadTileAs(const char* first, int64_t row_stride, int num_rows, Value* values) {
  constexpr int kSide = kLanes<Value>;
  // The processor cannot follow this many rows itself, so each is asked for a few tiles early.
  // The reader of images does that itself.
  constexpr int kBytesAhead = 128;
  for (int done = 0; done < num_rows; done += kSide) {
    const int row = Min(done, num_rows - kSide);
    for (int i = 0; i < kSide && std::is_same_v<Value, double>; ++i)
      __builtin_prefetch(first + (row + i) * row_stride + kBytesAhead, 0, 2);
    for (int column = 0; column < kColumns; column += kSide) {
      Vector<Value> square[kSide];
      for (int i = 0; i < kSide; ++i) {
        Vector<Stored, kSide> stored;
        std::memcpy(&stored, first + (row + i) * row_stride + column * sizeof(Stored),
                    sizeof stored);
        if constexpr (std::is_same_v<Value, double>) {
          square[i] = Widen(stored);
        } else {
          square[i] = __builtin_convertvector(stored, Vector<Value>);
        }
      }
      Transpose(square);
      for (int i = 0; i < kSide; ++i) Store(values + (column + i) * kTileRows + row, square[i]);
    }
  }
}

void ReadTile(ValueType type, const char* first, int64_t row_stride, int num_rows, double* values) {
  constexpr decltype(&ReadTileAs<float>) kByType[] = {
      ReadTileAs<float>,    ReadTileAs<double>,  ReadTileAs<int8_t>,  ReadTileAs<int16_t>,
      ReadTileAs<int32_t>,  ReadTileAs<int64_t>, ReadTileAs<uint8_t>, ReadTileAs<uint16_t>,
      ReadTileAs<uint32_t>, ReadTileAs<uint64_t>};
  kByType[static_cast<int>(type)](first, row_stride, num_rows, values);
}

void ReadImages(ValueType type, const char* first, int64_t row_stride, int num_rows,
                float* images) {
  const auto read = type == ValueType::kFloat32 ? ReadTileAs<float, float, kImageColumns>
                                                : ReadTileAs<double, float, kImageColumns>;
  read(first, row_stride, num_rows, images);
}

}  // namespace

LEAFWISE_EXPORT_KERNELS(TileKernels, ReadTile, ReadImages)

}  // namespace leafwise
