/* Plain C: every misuse of the API gives its status and a cause, and leaves the state usable.
 *
 *     misuse MODEL SIDE
 */
#include <edge_ad.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(holds) \
    if (!(holds)) return printf("line %d: %s\n", __LINE__, edge_ad_error()), 1
#define REFUSED(status, cause, call) EXPECT((call) == EDGE_AD_##status##_ERROR && strstr(edge_ad_error(), cause))

int main(int count, char** arguments) {
    const char* path = arguments[count - 2];
    const int side = atoi(arguments[count - 1]);
    const size_t row = 3 * (size_t)side, area = (size_t)side * side;
    const edge_ad_options defaults = EDGE_AD_DEFAULT_OPTIONS;
    edge_ad_options options = defaults;
    edge_ad_model* model = (edge_ad_model*)&options;
    edge_ad_state* state = NULL;
    const edge_ad_result *result = NULL, *kept = NULL;
    unsigned char* black = calloc(area, 3);
    float* scores = calloc(area, sizeof(float));

    REFUSED(INPUT, "path is null", edge_ad_model_open(NULL, NULL, &model));
    EXPECT(model == NULL);
    REFUSED(INPUT, "model is null", edge_ad_model_open(path, NULL, NULL));
    REFUSED(MODEL, "No such file", edge_ad_model_open("missing.ead", NULL, &model));
    REFUSED(MODEL, "directory", edge_ad_model_open("/", NULL, &model));
    REFUSED(MODEL, "not an edge-ad model", edge_ad_model_open(arguments[0], NULL, &model));
    options = defaults, options.size = 0;
    REFUSED(INPUT, "size", edge_ad_model_open(path, &options, &model));
    options = defaults, options.threshold = NAN;
    REFUSED(INPUT, "threshold", edge_ad_model_open(path, &options, &model));
    options = defaults, options.threads = -1;
    REFUSED(INPUT, "threads", edge_ad_model_open(path, &options, &model));
    options = defaults, options.backend = "opencl";
    REFUSED(BACKEND, "opencl", edge_ad_model_open(path, &options, &model));
    options = defaults, options.backend = "tensorrt";
    REFUSED(BACKEND, "no provider for tensorrt", edge_ad_model_open(path, &options, &model));
    options = defaults, options.onnxruntime = "/missing.so";
    REFUSED(BACKEND, "cannot load ONNX Runtime", edge_ad_model_open(path, &options, &model));
    options = defaults, options.onnxruntime = "libm.so.6";
    REFUSED(BACKEND, "not ONNX Runtime", edge_ad_model_open(path, &options, &model));
    REFUSED(INPUT, "null", edge_ad_state_create(NULL, &state));
    REFUSED(INPUT, "null", edge_ad_model_verify(NULL));
    EXPECT(!edge_ad_model_id(NULL));
    EXPECT(!edge_ad_model_backend(NULL) && !edge_ad_model_template_backend(NULL) && !*edge_ad_model_warnings(NULL));
    edge_ad_model_free(NULL), edge_ad_state_free(NULL);

    EXPECT(!edge_ad_model_open(path, NULL, &model) && !strcmp(edge_ad_model_backend(model), "cpu"));
    REFUSED(INPUT, "null", edge_ad_state_create(model, NULL));
    EXPECT(!edge_ad_model_verify(model) && !edge_ad_state_create(model, &state));
    edge_ad_model_free(model);
    REFUSED(INPUT, "no heatmap", edge_ad_heatmap(state, scores, area));
    EXPECT(!edge_ad_inspect(state, black, side, side, row, EDGE_AD_BGR8, 0, &kept) && !strcmp(kept->reason, "blank"));
    REFUSED(INPUT, "room for", edge_ad_heatmap(state, scores, area - 1));
    REFUSED(INPUT, "null", edge_ad_heatmap(state, NULL, area));
    REFUSED(INPUT, "null", edge_ad_heatmap(NULL, scores, area));
    REFUSED(INPUT, "null", edge_ad_inspect(NULL, black, side, side, row, EDGE_AD_BGR8, 0, &result));
    REFUSED(INPUT, "null", edge_ad_inspect(state, black, side, side, row, EDGE_AD_BGR8, 0, NULL));
    REFUSED(INPUT, "flags", edge_ad_inspect(state, black, side, side, row, EDGE_AD_BGR8, 4, &result));
    REFUSED(FRAME, "null", edge_ad_inspect(state, NULL, side, side, row, EDGE_AD_BGR8, 0, &result));
    REFUSED(FRAME, "format", edge_ad_inspect(state, black, side, side, row, 0, 0, &result));
    REFUSED(FRAME, "format", edge_ad_inspect(state, black, side, side, row, 7, 0, &result));
    REFUSED(FRAME, "empty", edge_ad_inspect(state, black, -side, side, row, EDGE_AD_BGR8, 0, &result));
    REFUSED(FRAME, "empty", edge_ad_inspect(state, black, side, 0, row, EDGE_AD_BGR8, 0, &result));
    REFUSED(FRAME, "too large", edge_ad_inspect(state, black, INT32_MAX, INT32_MAX, row, EDGE_AD_BGR8, 0, &result));
    REFUSED(FRAME, "stride", edge_ad_inspect(state, black, side, side, 0, EDGE_AD_BGR8, 0, &result));
    REFUSED(FRAME, "stride", edge_ad_inspect(state, black, side, side, row - 1, EDGE_AD_BGR8, 0, &result));
    REFUSED(FRAME, "stride", edge_ad_inspect(state, black, side, side, -row, EDGE_AD_BGR8, 0, &result));
    REFUSED(FRAME, "even", edge_ad_inspect(state, black, side, side, 2 * side + 1, EDGE_AD_MONO16, 0, &result));
    REFUSED(FRAME, "even", edge_ad_inspect(state, black + 1, side, side, 2 * side, EDGE_AD_MONO16, 0, &result));
    REFUSED(FRAME, "a shape unlike", edge_ad_inspect(state, black, side, side / 2, row, EDGE_AD_BGR8, 0, &result));
    REFUSED(FRAME, "too small", edge_ad_inspect(state, black, 1, 1, 3, EDGE_AD_BGR8, 0, &result));
    REFUSED(INPUT, "no heatmap", edge_ad_heatmap(state, scores, area));
    EXPECT(!result && !edge_ad_inspect(state, black, side, side, side, EDGE_AD_MONO8, 0, &result) && result->defective);
    EXPECT(!edge_ad_heatmap(state, scores, area) && scores[area / 2 + side / 2] > 1);
    edge_ad_state_free(state);
    free(black), free(scores);
    return 0;
}
