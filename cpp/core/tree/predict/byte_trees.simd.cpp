#include "core/tree/predict/byte_trees.h"

#include "core/simd/kernel.h"

namespace classica::tree {
namespace {

using Bytes = simd::Batch<int8_t>;
using Test = ByteProgram::Test;
using Set = ByteProgram::Set;

constexpr size_t kBlockRows = ByteProgram::kBlockRows;
constexpr size_t kWays = 8, kStepRows = kWays * Bytes::size;

// The set's byte at each place, which is under 16.
inline Bytes bytes_at(const Set& set, const int8_t* places) {
#if CLASSICA_AVX512
  const __m128i table = _mm_loadu_si128(reinterpret_cast<const __m128i*>(set.bits));
  return _mm512_shuffle_epi8(_mm512_broadcast_i32x4(table), Bytes::load_aligned(places));
#elif CLASSICA_AVX2
  const __m128i table = _mm_loadu_si128(reinterpret_cast<const __m128i*>(set.bits));
  return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), Bytes::load_aligned(places));
#elif XSIMD_WITH_NEON64
  return vqtbl1q_s8(vreinterpretq_s8_u8(vld1q_u8(set.bits)), vreinterpretq_u8_s8(vld1q_s8(places)));
#else
  alignas(64) int8_t found[Bytes::size];
  for (size_t i = 0; i < Bytes::size; ++i) found[i] = static_cast<int8_t>(set.bits[places[i]]);
  return Bytes::load_aligned(found);
#endif
}

inline void find_leaves(const Test* tests, size_t n_tests, const Set* sets, const int8_t* planes,
                        Bytes (&at)[kWays]) {
  for (const Test* test = tests; test < tests + n_tests; ++test) {
    const int8_t* plane = planes + test->plane * kBlockRows;
    const Bytes node(static_cast<int8_t>(test->node)), right(static_cast<int8_t>(test->right));
    if (test->set == 0) {
      const Bytes threshold(static_cast<int8_t>(test->threshold));
      for (size_t k = 0; k < kWays; ++k) {
        const Bytes x = Bytes::load_aligned(plane + k * Bytes::size);
        at[k] = xsimd::select((at[k] == node) & (x > threshold), right, at[k]);
      }
    } else {
      for (size_t k = 0; k < kWays; ++k) {
        const Bytes bit = Bytes::load_aligned(plane + kBlockRows + k * Bytes::size);
        const Bytes found = bytes_at(sets[test->set], plane + k * Bytes::size) & bit;
        at[k] = xsimd::select(((at[k] ^ node) | (found ^ bit)) == 0, right, at[k]);
      }
    }
  }
}

#if CLASSICA_AVX512
// Compares are the scarce operation, so a step makes none: it keeps the most by which a row's byte
// is above a threshold.
inline void take_steps(const ByteProgram& program, size_t step, size_t end, const int8_t* planes,
                       Bytes (&at)[kWays]) {
  while (step < end) {
    const __m512i right = _mm512_load_si512(&program.tables[step]);
    const size_t last = step + program.steps[step].plane;
    Bytes excess[kWays];
    for (Bytes& none : excess) none = Bytes(0);
    for (++step; step <= last; ++step) {
      const uint32_t set = program.steps[step].set;
      const int8_t* plane = planes + program.steps[step].plane * kBlockRows;
      const __m512i table = _mm512_load_si512(&program.tables[step]);
      if (set == 0) {
        for (size_t k = 0; k < kWays; ++k) {
          const Bytes threshold = _mm512_permutexvar_epi8(at[k], table);
          const Bytes x = Bytes::load_aligned(plane + k * Bytes::size);
          excess[k] = xsimd::max(excess[k], xsimd::ssub(x, threshold));
        }
      } else {
        for (size_t k = 0; k < kWays; ++k) {
          const Bytes is_here = _mm512_permutexvar_epi8(at[k], table);
          const Bytes bit = Bytes::load_aligned(plane + kBlockRows + k * Bytes::size);
          const Bytes found = bytes_at(program.sets[set], plane + k * Bytes::size) & bit & is_here;
          // Unlike the bit itself, its mean with the excess is positive as a signed byte.
          excess[k] = _mm512_avg_epu8(found, excess[k]);
        }
      }
    }
    for (size_t k = 0; k < kWays; ++k) {
      const __mmask64 moves = _mm512_test_epi8_mask(excess[k], excess[k]);
      at[k] = _mm512_mask_permutexvar_epi8(at[k], moves, at[k], right);
    }
  }
}
#endif

inline void add_values(const double* values, size_t n_leaves, const uint8_t* leaves, double* sums) {
#if CLASSICA_AVX512
  if (n_leaves <= 64) {
    __m512d table[8];
    for (size_t k = 0; k < 8; ++k) table[k] = _mm512_loadu_pd(values + 8 * k);
    const auto add = [&](const auto& look_up) {
      for (size_t i = 0; i < kStepRows; i += 8) {
        const __m512i leaf =
            _mm512_cvtepu8_epi64(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(leaves + i)));
        _mm512_store_pd(sums + i, _mm512_add_pd(_mm512_load_pd(sums + i), look_up(leaf)));
      }
    };
    const auto of_32 = [&](__m512i leaf, const __m512d* part) {
      return _mm512_mask_blend_pd(_mm512_test_epi64_mask(leaf, _mm512_set1_epi64(16)),
                                  _mm512_permutex2var_pd(part[0], leaf, part[1]),
                                  _mm512_permutex2var_pd(part[2], leaf, part[3]));
    };
    if (n_leaves <= 32) return add([&](__m512i leaf) { return of_32(leaf, table); });
    return add([&](__m512i leaf) {
      return _mm512_mask_blend_pd(_mm512_test_epi64_mask(leaf, _mm512_set1_epi64(32)),
                                  of_32(leaf, table), of_32(leaf, table + 4));
    });
  }
#endif
  static_cast<void>(n_leaves);
#pragma GCC unroll 4
  for (size_t i = 0; i < kStepRows; i += 2) {
    const double first = sums[i] + values[leaves[i]], second = sums[i + 1] + values[leaves[i + 1]];
    sums[i] = first;
    sums[i + 1] = second;
  }
}

void add_trees(const ByteProgram& program, const ByteProgram::Tree* trees, size_t n_trees,
               const uint8_t* planes, size_t n_rows, double* sums) {
  alignas(64) uint8_t leaves[kStepRows];
  for (size_t row = 0; row < n_rows; row += kStepRows) {
    const int8_t* bytes = reinterpret_cast<const int8_t*>(planes) + row;
    for (const ByteProgram::Tree* tree = trees; tree < trees + n_trees; ++tree) {
      Bytes at[kWays];
      for (Bytes& root : at) root = Bytes(0);
#if CLASSICA_AVX512
      take_steps(program, tree->first_step, tree->first_step + tree->n_steps, bytes, at);
#endif
      find_leaves(program.tests + tree->first_test, tree->n_steps ? 0 : tree->n_tests, program.sets,
                  bytes, at);
      for (size_t k = 0; k < kWays; ++k) {
        at[k].store_aligned(reinterpret_cast<int8_t*>(leaves) + k * Bytes::size);
      }
      add_values(program.values + tree->first_value, tree->n_tests + 1, leaves,
                 sums + tree->output * kBlockRows + row);
    }
  }
}

#if CLASSICA_AVX512
void find_row_leaves(const ByteProgram::Lanes* tests, size_t n_tests, const ByteProgram::Table& row,
                     uint8_t* leaves) {
  const __m512i bytes = _mm512_load_si512(&row);
  const auto load = [](const uint8_t* lanes, size_t k) {
    return _mm512_load_si512(lanes + 64 * k);
  };
  __m512i at[ByteProgram::kLaneTrees / 64] = {};
  for (const ByteProgram::Lanes* test = tests; test < tests + n_tests; ++test) {
    for (size_t k = 0; k < ByteProgram::kLaneTrees / 64; ++k) {
      const __m512i x = _mm512_permutexvar_epi8(load(test->plane, k), bytes);
      const __mmask64 above = _mm512_cmpgt_epi8_mask(x, load(test->threshold, k));
      const __mmask64 moves = _mm512_mask_cmpeq_epi8_mask(above, at[k], load(test->node, k));
      at[k] = _mm512_mask_mov_epi8(at[k], moves, load(test->right, k));
    }
  }
  for (size_t k = 0; k < ByteProgram::kLaneTrees / 64; ++k)
    _mm512_storeu_si512(leaves + 64 * k, at[k]);
}
#else
constexpr auto find_row_leaves = nullptr;
#endif

}  // namespace
}  // namespace classica::tree

CLASSICA_KERNELS(classica::tree::ByteTreeKernels, .add_trees = classica::tree::add_trees,
                 .find_row_leaves = classica::tree::find_row_leaves)
