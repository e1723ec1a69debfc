# The template core as the Python module edge_ad_runtime.templates._core. pip builds it, through scikit-build-core.
cmake_minimum_required(VERSION 3.18)
project(edge_ad_python LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
add_subdirectory(../src/templates templates)

nanobind_add_module(_core bindings.cpp)
target_include_directories(_core PRIVATE ../include ../src)
target_link_libraries(_core PRIVATE edge_ad_templates)

install(TARGETS _core DESTINATION edge_ad_runtime/templates)
# NVRTC compiles these on the device. They come with the module, so that the two always belong together.
install(FILES ../src/templates/kernels.cu ../src/templates/kernels.h ../src/templates/arithmetic.h
    DESTINATION edge_ad_runtime/templates)
