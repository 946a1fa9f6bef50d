// Reads nasx's output for DeepStream: [4 + classes, boxes], with each box's centre and size in
// input pixels, and then a score for each class. nvinfer does the NMS and undoes the letterbox.

#include <algorithm>
#include <iostream>
#include <vector>

#include "nvdsinfer_custom_impl.h"

namespace {

float within(float value, unsigned int side) {
    return std::min(std::max(value, 0.0f), static_cast<float>(side));
}

bool has_layout(NvDsInferLayerInfo const& layer, unsigned int classes) {
    NvDsInferDims const& dims = layer.inferDims;
    return layer.dataType == FLOAT && dims.numDims == 2 && dims.d[0] == 4 + classes;
}

}  // namespace

extern "C" bool NvDsInferParseNasx(std::vector<NvDsInferLayerInfo> const& layers,
                                   NvDsInferNetworkInfo const& network,
                                   NvDsInferParseDetectionParams const& settings,
                                   std::vector<NvDsInferObjectDetectionInfo>& objects) {
    unsigned int const classes = settings.numClassesConfigured;
    if (layers.size() != 1 || !has_layout(layers[0], classes)) {
        std::cerr << "The engine does not give [4 + num-detected-classes, boxes] in float32. "
                  << "Build it from the model.onnx beside this parser." << std::endl;
        return false;
    }
    unsigned int const boxes = layers[0].inferDims.d[1];
    float const* const x = static_cast<float const*>(layers[0].buffer);
    float const* const y = x + boxes;
    float const* const width = y + boxes;
    float const* const height = width + boxes;
    for (unsigned int label = 0; label < classes; ++label) {
        float const* const scores = x + (4 + label) * boxes;
        for (unsigned int box = 0; box < boxes; ++box) {
            if (!(scores[box] > settings.perClassPreclusterThreshold[label])) {
                continue;
            }
            // Newer releases have further fields, which must be zero.
            NvDsInferObjectDetectionInfo object = {};
            object.classId = label;
            object.detectionConfidence = scores[box];
            object.left = within(x[box] - width[box] / 2, network.width);
            object.top = within(y[box] - height[box] / 2, network.height);
            object.width = within(x[box] + width[box] / 2, network.width) - object.left;
            object.height = within(y[box] + height[box] / 2, network.height) - object.top;
            if (object.width > 0 && object.height > 0) {
                objects.push_back(object);
            }
        }
    }
    return true;
}

CHECK_CUSTOM_PARSE_FUNC_PROTOTYPE(NvDsInferParseNasx);
