# By file, since Debian's small OpenCV packages have no CMake package, and ONNX Runtime's is unreliable.
set(fetched ${PROJECT_SOURCE_DIR}/../../.deps/onnxruntime)  # by install-dependencies.sh

find_package(Threads REQUIRED)
find_path(OPENCV_INCLUDE opencv2/imgproc.hpp PATH_SUFFIXES opencv4 opencv5)
find_library(OPENCV_CORE opencv_core)
find_library(OPENCV_IMGPROC opencv_imgproc)
find_path(JSON_INCLUDE nlohmann/json.hpp)
find_path(ZIP_INCLUDE zip.h)
find_library(ZIP_LIBRARY zip)
find_path(ONNXRUNTIME_INCLUDE onnxruntime_c_api.h HINTS ${ONNXRUNTIME_ROOT} PATHS ${fetched} ENV CONDA_PREFIX
    PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session onnxruntime onnxruntime/core/session)
# Not linked: it is only the last place where the library is sought at run time.
find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS ${ONNXRUNTIME_ROOT} PATHS ${fetched} ENV CONDA_PREFIX PATH_SUFFIXES lib)
set(found_onnxruntime "")
if(ONNXRUNTIME_LIBRARY)
    get_filename_component(found_onnxruntime ${ONNXRUNTIME_LIBRARY} ABSOLUTE)
endif()

set(needed OPENCV_INCLUDE OPENCV_CORE OPENCV_IMGPROC JSON_INCLUDE ZIP_INCLUDE ZIP_LIBRARY ONNXRUNTIME_INCLUDE)
if(EDGE_AD_PROGRAMS)
    find_library(OPENCV_IMGCODECS opencv_imgcodecs)
    find_package(JPEG REQUIRED)
    find_package(TIFF REQUIRED)
    list(APPEND needed OPENCV_IMGCODECS)
endif()
foreach(name ${needed})
    if(NOT ${name})
        message(FATAL_ERROR "${name} was not found. Run runtime/cpp/install-dependencies.sh, or see docs/cpp.md.")
    endif()
endforeach()
