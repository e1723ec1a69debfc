# The template core, for libedge_ad and for Python. It needs nothing but the compiler.
include(CheckCXXCompilerFlag)
find_package(Threads REQUIRED)

add_library(edge_ad_templates STATIC
    cpu_engine.cpp cuda_driver.cpp cuda_engine.cpp density.cpp family.cpp matches.cpp pyramid.cpp search.cpp
    self_check.cpp view.cpp workers.cpp vectors/choice.cpp vectors/plain.cpp)
target_include_directories(edge_ad_templates PRIVATE ../../include)
target_link_libraries(edge_ad_templates PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(edge_ad_templates PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 7)
set(targets edge_ad_templates)

# Each set of vector instructions is compiled apart, and one is chosen at run time.
function(add_loops name source)
    string(REPLACE ";" " " flags "${ARGN}")
    check_cxx_compiler_flag("${flags}" knows_${name})
    if(knows_${name})
        string(TOLOWER ${name} shown)
        add_library(edge_ad_${name} OBJECT vectors/${source})
        target_compile_options(edge_ad_${name} PRIVATE ${ARGN})
        target_compile_definitions(edge_ad_${name} PRIVATE USE_${name} LOOPS=${name} LOOPS_NAME="${shown}")
        target_sources(edge_ad_templates PRIVATE $<TARGET_OBJECTS:edge_ad_${name}>)
        target_compile_definitions(edge_ad_templates PRIVATE HAS_${name})
        set(targets ${targets} edge_ad_${name} PARENT_SCOPE)
    endif()
endfunction()

if(NOT MSVC AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
    add_loops(SSE2 x86.cpp -msse2)
    add_loops(AVX2 x86.cpp -mavx2)
    add_loops(AVX_VNNI x86.cpp -mavx2 -mavxvnni)
    add_loops(AVX512_VNNI x86.cpp -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mprefer-vector-width=512)
elseif(NOT MSVC AND CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    add_loops(NEON arm.cpp -march=armv8-a)
    add_loops(NEON_DOT arm.cpp -march=armv8.2-a+dotprod)
endif()

foreach(target ${targets})
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
    if(NOT MSVC)
        # Fused products would round otherwise than the GPU's. Without errno and traps, the scores can be vectorised.
        target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math)
    endif()
endforeach()
