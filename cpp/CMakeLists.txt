find_package(Threads REQUIRED)

# What the core and its tests are compiled with.
add_library(leafwise_internal INTERFACE)
target_include_directories(leafwise_internal INTERFACE include src)
target_compile_options(leafwise_internal INTERFACE
  -Wall -Wextra -Wshadow -Wno-psabi
  $<$<BOOL:${LEAFWISE_WARNINGS_AS_ERRORS}>:-Werror>
  # A fused multiply-add rounds differently, and only some targets have one.
  -ffp-contract=off
  -fno-math-errno -fno-trapping-math)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS src/*_kernel.cpp)
list(REMOVE_ITEM sources ${kernel_sources})
if(LEAFWISE_HAS_CUDA)
  list(FILTER sources EXCLUDE REGEX "/no_runtime.cpp$")
endif()

add_library(leafwise_core STATIC ${sources})
target_include_directories(leafwise_core PUBLIC include)
target_link_libraries(leafwise_core PUBLIC Threads::Threads PRIVATE leafwise_internal)
if(LEAFWISE_SANITIZE)
  # Parsing these is most of an unoptimised build. In an optimised one they bring false warnings.
  target_precompile_headers(leafwise_core PRIVATE
    <algorithm> <cmath> <functional> <map> <memory> <mutex> <numeric> <optional> <span> <string>
    <variant> <vector> <leafwise/boosting.h> <leafwise/dataset.h> <utils/parallel.h>)
endif()
if(USE_DOUBLE_PRECISION)
  target_compile_definitions(leafwise_core PUBLIC LEAFWISE_USE_DOUBLE_PRECISION)
endif()

if(LEAFWISE_HAS_CUDA)
  add_library(leafwise_cuda OBJECT src/cuda/runtime.cu)
  target_include_directories(leafwise_cuda PRIVATE include src)
  target_compile_options(leafwise_cuda PRIVATE ${LEAFWISE_CUDA_FLAGS}
    $<$<BOOL:${LEAFWISE_WARNINGS_AS_ERRORS}>:--Werror=all-warnings>)
  target_sources(leafwise_core PRIVATE $<TARGET_OBJECTS:leafwise_cuda>)
endif()

# Each *_kernel.cpp is compiled once per instruction set: see src/simd/target.h.
function(add_kernel_target name enumerator)
  add_library(leafwise_${name} OBJECT ${kernel_sources})
  target_link_libraries(leafwise_${name} PRIVATE leafwise_internal)
  target_compile_definitions(leafwise_${name} PRIVATE LEAFWISE_TARGET=${enumerator})
  target_compile_options(leafwise_${name} PRIVATE ${ARGN})
  if(LEAFWISE_SANITIZE)
    # Unoptimised, they would define inline functions that other targets could be given.
    target_compile_options(leafwise_${name} PRIVATE -O1)
    target_precompile_headers(leafwise_${name} PRIVATE <algorithm> <cmath> <simd/vector.h>)
  endif()
  target_sources(leafwise_core PRIVATE $<TARGET_OBJECTS:leafwise_${name}>)
endfunction()

add_kernel_target(portable kPortable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_flags -mavx2 -mbmi -mbmi2 -mpopcnt)
  add_kernel_target(avx2 kAvx2 ${avx2_flags})
  add_kernel_target(avx512 kAvx512 ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()
