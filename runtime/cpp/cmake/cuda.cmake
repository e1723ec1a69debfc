# The template kernels, compiled into the library. Only the driver is needed at run time.
find_program(NVCC nvcc PATHS /usr/local/cuda/bin)
if(NOT NVCC)
    message(FATAL_ERROR "EDGE_AD_CUDA needs nvcc, from the CUDA toolkit.")
endif()

set(core ${PROJECT_SOURCE_DIR}/src/templates)
set(kernels ${PROJECT_BINARY_DIR}/kernels.fatbin)
list(GET EDGE_AD_CUDA_ARCHITECTURES 0 oldest)
set(targets -gencode=arch=compute_${oldest},code=compute_${oldest})
foreach(architecture ${EDGE_AD_CUDA_ARCHITECTURES})
    list(APPEND targets -gencode=arch=compute_${architecture},code=sm_${architecture})
endforeach()
add_custom_command(OUTPUT ${kernels} COMMAND ${NVCC} -std=c++17 -fatbin ${targets} ${core}/kernels.cu -o ${kernels}
    DEPENDS ${core}/kernels.cu ${core}/kernels.h ${core}/arithmetic.h VERBATIM)

target_sources(edge_ad PRIVATE ${kernels})
set_source_files_properties(src/template_detector.cpp PROPERTIES OBJECT_DEPENDS ${kernels}
    COMPILE_DEFINITIONS EDGE_AD_KERNELS="${kernels}")
