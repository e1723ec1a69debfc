#include "damage.hpp"

#include <cstdio>  // jpeglib.h needs it first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on
#include <tiffio.h>

#include <csetjmp>
#include <memory>
#include <stdexcept>
#include <vector>

#include "../src/limits.hpp"

namespace {

constexpr int MOST_PADDING = 64;

struct JpegReader {
    jpeg_decompress_struct decoder{};
    jpeg_error_mgr errors{};
    std::jmp_buf on_failure;
    bool is_damaged = false;
};

void note_warning(j_common_ptr decoder, int level) {
    const int code = decoder->err->msg_code;
    const bool is_harmless = code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL ||
                             (code == JWRN_EXTRANEOUS_DATA && decoder->err->msg_parm.i[0] <= MOST_PADDING);
    static_cast<JpegReader*>(decoder->client_data)->is_damaged |= level < 0 && !is_harmless;
}

// What fails outright fails in OpenCV too, which then gives the cause.
void read_jpeg(JpegReader& reader, const std::string& encoded) {
    jpeg_decompress_struct& decoder = reader.decoder;
    decoder.err = jpeg_std_error(&reader.errors), decoder.client_data = &reader;
    reader.errors.emit_message = note_warning;
    reader.errors.error_exit = [](j_common_ptr failed) {
        std::longjmp(static_cast<JpegReader*>(failed->client_data)->on_failure, 1);
    };
    if (setjmp(reader.on_failure)) return;
    jpeg_create_decompress(&decoder);
    jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(encoded.data()), encoded.size());
    jpeg_read_header(&decoder, TRUE);
    if (double(decoder.image_width) * decoder.image_height > ead::MAX_FRAME_PIXELS) return;
    decoder.scale_denom = 8;  // It still reads every bit.
    jpeg_start_decompress(&decoder);
    const JSAMPARRAY row = decoder.mem->alloc_sarray(reinterpret_cast<j_common_ptr>(&decoder), JPOOL_IMAGE,
                                                     decoder.output_width * decoder.output_components, 1);
    while (decoder.output_scanline < decoder.output_height) jpeg_read_scanlines(&decoder, row, 1);
    jpeg_finish_decompress(&decoder);
}

void check_tiff(const std::string& path) {
    TIFFSetErrorHandler(nullptr), TIFFSetWarningHandler(nullptr);
    const std::unique_ptr<TIFF, void (*)(TIFF*)> file(TIFFOpen(path.c_str(), "rm"), TIFFClose);
    TIFF* tiff = file.get();
    uint16_t compression = COMPRESSION_NONE;
    if (!tiff || !TIFFGetField(tiff, TIFFTAG_COMPRESSION, &compression) || compression == COMPRESSION_NONE) return;
    if (!TIFFIsCODECConfigured(compression))
        throw std::runtime_error("cannot read the TIFF's compression, number " + std::to_string(compression) +
                                 "; save it with LZW, Deflate or none");
    const bool is_tiled = TIFFIsTiled(tiff);
    const uint32_t count = is_tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    const tmsize_t bytes = is_tiled ? TIFFTileSize(tiff) : TIFFStripSize(tiff);
    if (double(count) * bytes > 16.0 * ead::MAX_FRAME_PIXELS) return;  // It is refused for its size.
    std::vector<char> piece(bytes);
    for (uint32_t index = 0; index < count; ++index)
        if ((is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, index, piece.data(), bytes) < 0)
            throw std::runtime_error("the TIFF is cut off or damaged");
}

}  // namespace

void check_whole(const std::string& path, const std::string& encoded) {
    if (encoded.rfind("II", 0) == 0 || encoded.rfind("MM", 0) == 0) check_tiff(path);
    if (encoded.rfind("\xff\xd8", 0) != 0) return;
    JpegReader reader;
    read_jpeg(reader, encoded);
    jpeg_destroy_decompress(&reader.decoder);
    if (reader.is_damaged) throw std::runtime_error("the JPEG is cut off or damaged");
}
