// Preloaded, this puts a triggered V4L2 camera behind every /dev/video name, under FFmpeg's real reader.
//
// It lives in the folder CAMERA. The file `modes` has a line such as "MJPG 640 480" for each mode, and without it the
// camera is unplugged. A file `frame` is one exposure, and is taken away. `streaming` tells the mode and the rate.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <iterator>
#include <string>

namespace {

constexpr unsigned BUFFERS = 4, BUFFER_BYTES = 8 << 20, MOST_FPS = 30;
int device = -1;
v4l2_pix_format format;
v4l2_fract period;
std::deque<unsigned> queued;

std::string file(const char* name) { return std::string(getenv("CAMERA")) + "/" + name; }

int fail(int error) { return errno = error, -1; }

// As drivers do, it gives the nearest size, and its first format in place of one that it lacks.
void choose(v4l2_pix_format& asked) {
    std::ifstream modes(file("modes"));
    std::string name;
    long best = -1;
    for (long width, height; modes >> name >> width >> height;) {
        const unsigned code = v4l2_fourcc(name[0], name[1], name[2], name[3]);
        const long distance =
            (code != asked.pixelformat) * 100'000 + labs(width - asked.width) + labs(height - asked.height);
        if (best < 0 || distance < best)
            best = distance, format.pixelformat = code, format.width = width, format.height = height;
    }
    asked = format;
}

int dequeue(v4l2_buffer& buffer) {
    std::ifstream exposure(file("frame"), std::ios::binary);
    if (!exposure) return fail(EAGAIN);
    const std::string content(std::istreambuf_iterator<char>(exposure), {});
    unlink(file("frame").c_str());
    buffer.index = queued.front(), queued.pop_front();
    buffer.bytesused = pwrite(device, content.data(), content.size(), buffer.index * BUFFER_BYTES);
    return 0;
}

int control(unsigned request, void* argument) {
    if (access(file("modes").c_str(), F_OK)) return fail(ENODEV);
    auto* buffer = static_cast<v4l2_buffer*>(argument);
    auto& pixels = static_cast<v4l2_format*>(argument)->fmt.pix;
    auto& capture = static_cast<v4l2_streamparm*>(argument)->parm.capture;
    switch (request) {
        case VIDIOC_QUERYCAP:
            static_cast<v4l2_capability*>(argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
            return 0;
        case VIDIOC_G_INPUT:
            return *static_cast<int*>(argument) = 0;
        case VIDIOC_G_FMT:
        case VIDIOC_S_FMT:
            return choose(pixels), 0;
        case VIDIOC_S_PARM:
            period = capture.timeperframe;
            if (period.denominator > MOST_FPS * period.numerator) period = {1, MOST_FPS};
            [[fallthrough]];
        case VIDIOC_G_PARM:
            return capture.capability = V4L2_CAP_TIMEPERFRAME, capture.timeperframe = period, 0;
        case VIDIOC_REQBUFS:
            return static_cast<v4l2_requestbuffers*>(argument)->count = BUFFERS, 0;
        case VIDIOC_QUERYBUF:
            return buffer->length = BUFFER_BYTES, buffer->m.offset = buffer->index * BUFFER_BYTES, 0;
        case VIDIOC_QBUF:
            return queued.push_back(buffer->index), 0;
        case VIDIOC_DQBUF:
            return dequeue(*buffer);
        case VIDIOC_STREAMON:
            std::ofstream(file("streaming"))
                << std::string(reinterpret_cast<char*>(&format.pixelformat), 4) << ' ' << format.width << ' '
                << format.height << ' ' << period.denominator / period.numerator;
            return 0;
        case VIDIOC_ENUMINPUT:
        case VIDIOC_STREAMOFF:
            return 0;
    }
    return fail(ENOTTY);
}

template <typename Function>
Function* real(Function*, const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" int open64(const char* path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const int mode = va_arg(rest, int);
    va_end(rest);
    if (strncmp(path, "/dev/video", 10)) return real(open64, "open64")(path, flags, mode);
    if (access(file("modes").c_str(), F_OK)) return fail(ENOENT);
    if (device >= 0) return fail(EBUSY);
    device = memfd_create("camera", 0), period = {1, MOST_FPS}, queued.clear();
    return ftruncate(device, BUFFERS * BUFFER_BYTES) ? -1 : device;
}

extern "C" int open(const char*, int, ...) __attribute__((alias("open64")));

extern "C" int close(int descriptor) {
    if (descriptor == device) device = -1;
    return real(close, "close")(descriptor);
}

extern "C" int ioctl(int descriptor, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void* argument = va_arg(rest, void*);
    va_end(rest);
    return descriptor == device ? control(request, argument) : real(ioctl, "ioctl")(descriptor, request, argument);
}
