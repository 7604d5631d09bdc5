include(FetchContent)
FetchContent_Declare(googletest
  URL https://github.com/google/googletest/archive/refs/tags/v1.15.2.tar.gz
  FIND_PACKAGE_ARGS NAMES GTest)
FetchContent_MakeAvailable(googletest)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(leafwise_tests ${sources})
target_include_directories(leafwise_tests PRIVATE .)
target_link_libraries(leafwise_tests PRIVATE leafwise_core leafwise_internal GTest::gtest_main)
target_compile_options(leafwise_tests PRIVATE -O0)
target_precompile_headers(leafwise_tests PRIVATE <algorithm> <cmath> <random> <gtest/gtest.h>
  <numeric> <leafwise/boosting.h> <leafwise/dataset.h> <utils/parallel.h>)
# It runs every thread of every GPU kernel in turn.
set_source_files_properties(cuda/stand_in.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
gtest_discover_tests(leafwise_tests DISCOVERY_MODE PRE_TEST)

if(TARGET leafwise_avx2 AND CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT LEAFWISE_SANITIZE)
  add_test(NAME Kernels.ShareNoCodeWithOtherTargets
    COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
            "-DOBJECTS=$<TARGET_OBJECTS:leafwise_avx2>;$<TARGET_OBJECTS:leafwise_avx512>"
            -P ${CMAKE_CURRENT_SOURCE_DIR}/check_kernel_linkage.cmake)
endif()
