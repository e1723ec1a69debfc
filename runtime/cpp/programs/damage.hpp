// Ask libjpeg and libtiff whether a file is whole. OpenCV would make up its missing rows.
#pragma once

#include <string>

// Throws the cause. Files of other formats pass.
void check_whole(const std::string& path, const std::string& encoded);
