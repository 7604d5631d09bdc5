find_package(Python 3.14 REQUIRED
             COMPONENTS Interpreter Development.Module Development.SABIModule NumPy)

add_custom_command(
  OUTPUT _core.cpp
  COMMAND Python::Interpreter -m cython --cplus --depfile --module-name leafwise._core
          ${CMAKE_CURRENT_SOURCE_DIR}/leafwise/_core.pyx -o ${CMAKE_CURRENT_BINARY_DIR}/_core.cpp
  DEPENDS leafwise/_core.pyx
  DEPFILE _core.cpp.dep
  VERBATIM)

python_add_library(_core MODULE USE_SABI 3.14 WITH_SOABI _core.cpp)
target_link_libraries(_core PRIVATE leafwise_core)
target_include_directories(_core SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
# Only glue is generated, and optimising it harder doubles the build time. -O1 would keep the
# empty loops that make and destroy each value of a Buffer.
target_compile_options(_core PRIVATE -Os)
install(TARGETS _core DESTINATION leafwise)
