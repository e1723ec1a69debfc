cmake_minimum_required(VERSION 3.16)
file(STRINGS ../../pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(edge_ad VERSION ${version} LANGUAGES CXX)

option(EDGE_AD_CUDA "Search templates on a GPU; needs nvcc" OFF)
option(EDGE_AD_PROGRAMS "Build edge-ad-inspect and the example; needs OpenCV's imgcodecs, libjpeg and libtiff" ON)
set(EDGE_AD_CUDA_ARCHITECTURES "75;86;87" CACHE STRING "The GPUs to compile for; newer ones run the first one's PTX")

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
add_compile_options(-Wall -Wextra)
include(GNUInstallDirs)
include(cmake/dependencies.cmake)

set(schema_file ${PROJECT_SOURCE_DIR}/../edge_ad_runtime/manifest.schema.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema_file})
file(READ ${schema_file} schema)
configure_file(cmake/schema.hpp.in schema.hpp @ONLY)

add_subdirectory(src/templates)
add_library(edge_ad SHARED
    src/api.cpp src/archive.cpp src/cascade.cpp src/driver.cpp src/frames.cpp src/manifest.cpp src/model.cpp
    src/pixels.cpp src/placement.cpp src/probes.cpp src/program.cpp src/template_detector.cpp
    src/backends/engine_folder.cpp src/backends/onnxruntime.cpp src/backends/providers.cpp)
add_library(edge_ad::edge_ad ALIAS edge_ad)
# Each file would parse OpenCV's and the JSON library's headers anew, so two large ones build much sooner.
set_target_properties(edge_ad PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 CXX_VISIBILITY_PRESET hidden
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8 INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(edge_ad PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(edge_ad PRIVATE ${PROJECT_BINARY_DIR})
target_include_directories(edge_ad SYSTEM PRIVATE ${OPENCV_INCLUDE} ${JSON_INCLUDE} ${ZIP_INCLUDE} ${ONNXRUNTIME_INCLUDE})
target_compile_definitions(edge_ad PRIVATE EDGE_AD_VERSION="${PROJECT_VERSION}" EDGE_AD_FOUND_ONNXRUNTIME="${found_onnxruntime}")
# Fused products would round otherwise than Python's do.
target_compile_options(edge_ad PRIVATE -ffp-contract=off)
target_link_libraries(edge_ad PRIVATE edge_ad_templates ${OPENCV_IMGPROC} ${OPENCV_CORE} ${ZIP_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(edge_ad PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
if(EDGE_AD_CUDA)
    include(cmake/cuda.cmake)
endif()

if(EDGE_AD_PROGRAMS)
    add_executable(edge-ad-inspect programs/inspect.cpp programs/damage.cpp programs/images.cpp)
    target_include_directories(edge-ad-inspect SYSTEM PRIVATE ${OPENCV_INCLUDE} ${JSON_INCLUDE})
    target_link_libraries(edge-ad-inspect PRIVATE edge_ad ${OPENCV_IMGCODECS} ${OPENCV_CORE} JPEG::JPEG TIFF::TIFF)
    file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_target_properties(edge-ad-inspect PROPERTIES INSTALL_RPATH "$ORIGIN/${to_library}" INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS edge-ad-inspect)

    add_executable(line_controller examples/line_controller.cpp)
    target_include_directories(line_controller SYSTEM PRIVATE ${OPENCV_INCLUDE})
    target_link_libraries(line_controller PRIVATE edge_ad ${OPENCV_IMGCODECS} ${OPENCV_CORE} Threads::Threads)
endif()

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/edge_ad)
install(TARGETS edge_ad EXPORT edge_ad-config)
install(EXPORT edge_ad-config NAMESPACE edge_ad:: DESTINATION ${package_folder})
write_basic_package_version_file(edge_ad-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/edge_ad-config-version.cmake DESTINATION ${package_folder})
install(DIRECTORY include/ TYPE INCLUDE)
# Relative to the file, so that it holds under any prefix.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/edge_ad.pc.in edge_ad.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/edge_ad.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
