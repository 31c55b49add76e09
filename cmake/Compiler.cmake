# Flags for every target.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Most of the compile time is headers, so a module's files compile in batches.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 6 CACHE STRING "")

# A fused multiply-add rounds once where the references round twice, and changes their numbers.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-semantic-interposition)

set(BORESIGHT_WARNINGS -Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # The first fires on every unity file; g++ 12 raises the others inside the standard library.
  list(APPEND BORESIGHT_WARNINGS -Wno-subobject-linkage
       -Wno-restrict -Wno-maybe-uninitialized -Wno-stringop-overflow -Wno-array-bounds)
endif()
if(BORESIGHT_WERROR)
  list(APPEND BORESIGHT_WARNINGS -Werror)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # With RUNPATH in place of RPATH, importing us first breaks `import torch` under conda's Python.
  add_link_options(LINKER:--disable-new-dtags)
endif()
if(BORESIGHT_SANITIZE)
  add_compile_options(-fsanitize=${BORESIGHT_SANITIZE} -fno-sanitize-recover=all -g1)
  add_compile_definitions(BORESIGHT_SANITIZED _GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${BORESIGHT_SANITIZE})
endif()
if(BORESIGHT_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
