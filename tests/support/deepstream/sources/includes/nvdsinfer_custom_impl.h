// The declarations that a DeepStream parser sees, written from the description of their fields.
#pragma once
#include <vector>

enum NvDsInferDataType { FLOAT = 0, HALF = 1 };

struct NvDsInferDims {
    unsigned int numDims, d[8], numElements;
};

struct NvDsInferLayerInfo {
    NvDsInferDataType dataType;
    NvDsInferDims inferDims;
    int bindingIndex;
    const char* layerName;
    void* buffer;
    int isInput;
};

struct NvDsInferNetworkInfo {
    unsigned int width, height, channels;
};

struct NvDsInferParseDetectionParams {
    unsigned int numClassesConfigured;
    std::vector<float> perClassPreclusterThreshold, perClassPostclusterThreshold;
};

struct NvDsInferObjectDetectionInfo {
    unsigned int classId;
    float left, top, width, height, detectionConfidence, rotation_angle;
};

typedef bool (*Parser)(std::vector<NvDsInferLayerInfo> const&, NvDsInferNetworkInfo const&,
                       NvDsInferParseDetectionParams const&,
                       std::vector<NvDsInferObjectDetectionInfo>&);

#define CHECK_CUSTOM_PARSE_FUNC_PROTOTYPE(name) Parser checked_##name = name
