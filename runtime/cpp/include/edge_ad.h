/* edge-ad's line side in C: open a model file and judge frames.
 *
 * Threads: share one model, and give each thread its own state. Calls on one state must not overlap.
 *
 * Errors: a call that fails returns a status other than EDGE_AD_OK, and edge_ad_error() has the cause. A frame that was
 * not judged is not good. The library never throws, exits or prints.
 *
 * Memory: free models and states in any order, but before main returns, when CUDA shuts down. All else is the
 * library's. It keeps no pointer that you pass.
 *
 * ABI: structs only grow at their end. Those that you fill carry their size, and the others come by pointer.
 *
 *     edge_ad_model* model = NULL;
 *     edge_ad_state* state = NULL;
 *     const edge_ad_result* result = NULL;
 *     if (edge_ad_model_open("part.ead", NULL, &model) || edge_ad_state_create(model, &state) ||
 *         edge_ad_inspect(state, pixels, width, height, stride, EDGE_AD_BGR8, 0, &result))
 *         fprintf(stderr, "%s\n", edge_ad_error());
 *     int reject = !result || result->defective;
 *     edge_ad_state_free(state);
 *     edge_ad_model_free(model);
 */
#ifndef EDGE_AD_H
#define EDGE_AD_H

#include <stddef.h>
#include <stdint.h>

#define EDGE_AD_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t edge_ad_status;
enum {
    EDGE_AD_OK = 0,
    EDGE_AD_INPUT_ERROR = 1,   /* an argument or option cannot be used */
    EDGE_AD_FRAME_ERROR = 2,   /* this frame cannot be inspected; the next may be fine */
    EDGE_AD_MODEL_ERROR = 3,   /* the model file cannot be used */
    EDGE_AD_BACKEND_ERROR = 4, /* the engine is missing, failed its self-check, or gave no usable answer */
    EDGE_AD_OUT_OF_MEMORY = 5,
    EDGE_AD_INTERNAL_ERROR = 6
};

/* Channels are interleaved. 16-bit values are in the machine's byte order, at even addresses. */
typedef int32_t edge_ad_format;
enum { EDGE_AD_MONO8 = 1, EDGE_AD_MONO16, EDGE_AD_BGR8, EDGE_AD_RGB8, EDGE_AD_BGRA8, EDGE_AD_BGR16 };

/* Flags of edge_ad_inspect. */
enum {
    EDGE_AD_ALL_STAGES = 1, /* no early exit */
    EDGE_AD_EXHAUSTIVE = 2  /* every template variant at every pixel */
};

typedef struct edge_ad_model edge_ad_model;
typedef struct edge_ad_state edge_ad_state;

/* Start from EDGE_AD_DEFAULT_OPTIONS. */
typedef struct edge_ad_options {
    size_t size;
    const char* backend;     /* "auto" or NULL, "cpu", "cuda", "tensorrt"; one that is named is never replaced */
    const char* onnxruntime; /* the path of libonnxruntime; NULL searches for it */
    double threshold;        /* above this score a part is defective; the early exits move with it */
    int32_t threads;         /* for the network; 0 takes one a core, up to 4 */
    int32_t build_engines;   /* not 0: build TensorRT's engines now, which may take minutes */
} edge_ad_options;
#define EDGE_AD_DEFAULT_OPTIONS {sizeof(edge_ad_options), NULL, NULL, 1.0, 0, 0}

typedef struct edge_ad_region {
    int32_t x, y, width, height; /* in the frame's pixels */
    double score;
    const char* label;   /* UTF-8: a reason, or a template's name */
    double angle, scale; /* of a template's match, in degrees counter-clockwise; scale is 0 for any other region */
} edge_ad_region;

typedef struct edge_ad_result {
    int32_t defective;
    int32_t stages;     /* how many ran; 0 without a cascade */
    double score;       /* always finite; above the threshold is defective */
    const char* reason; /* "anomaly", "colour", "template", "pose", "missing", "blank" or "blurred"; NULL if good */
    double ms;
    const edge_ad_region* const* regions; /* strongest first */
    int32_t region_count;
    int32_t has_pose;                  /* 0 if the model does not align, or there is no part */
    double pose_x, pose_y, pose_angle; /* from the usual pose: pixels right and down, degrees counter-clockwise */
} edge_ad_result;

EDGE_AD_API const char* edge_ad_version(void);

/* The cause of this thread's last failure, until its next one. Never NULL. */
EDGE_AD_API const char* edge_ad_error(void);

/* Loads and warms up. A GPU must pass the self-check. `options` may be NULL. On failure *model is NULL. */
EDGE_AD_API edge_ad_status edge_ad_model_open(const char* path, const edge_ad_options* options, edge_ad_model** model);
EDGE_AD_API void edge_ad_model_free(edge_ad_model* model);

/* The cascade's backend or, without a cascade, the templates'. These four strings last as long as the model. */
EDGE_AD_API const char* edge_ad_model_backend(const edge_ad_model* model);
/* NULL without templates. */
EDGE_AD_API const char* edge_ad_model_template_backend(const edge_ad_model* model);
/* The id that the file states, for your records. */
EDGE_AD_API const char* edge_ad_model_id(const edge_ad_model* model);
/* A line for each backend that "auto" found installed and could not use. Log it. */
EDGE_AD_API const char* edge_ad_model_warnings(const edge_ad_model* model);

/* Runs the self-check on the backends in use, the CPU too. */
EDGE_AD_API edge_ad_status edge_ad_model_verify(const edge_ad_model* model);

EDGE_AD_API edge_ad_status edge_ad_state_create(const edge_ad_model* model, edge_ad_state** state);
EDGE_AD_API void edge_ad_state_free(edge_ad_state* state);

/* `stride` is the bytes from one row to the next, the top one first. *result lasts until the state's next
 * edge_ad_inspect or its end, and on failure is NULL. */
EDGE_AD_API edge_ad_status edge_ad_inspect(edge_ad_state* state, const void* pixels, int32_t width, int32_t height,
                                           size_t stride, edge_ad_format format, uint32_t flags,
                                           const edge_ad_result** result);

/* Writes a score for each pixel of the state's last frame, row by row. `count` must be its width times its height. */
EDGE_AD_API edge_ad_status edge_ad_heatmap(const edge_ad_state* state, float* scores, size_t count);

#ifdef __cplusplus
}
#endif

#endif
