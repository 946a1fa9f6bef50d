// Calls a parser as nvinfer does: LIBRARY FUNCTION CLASSES ROWS WIDTH HEIGHT THRESHOLD < output.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "sources/includes/nvdsinfer_custom_impl.h"

int main(int, char** words) {
    Parser parse = reinterpret_cast<Parser>(dlsym(dlopen(words[1], RTLD_NOW), words[2]));
    unsigned int classes = atoi(words[3]), rows = atoi(words[4]);
    unsigned int width = atoi(words[5]), height = atoi(words[6]);
    std::vector<float> values(1 << 20), thresholds(classes, atof(words[7]));
    unsigned int size = fread(values.data(), sizeof(float), values.size(), stdin);
    NvDsInferLayerInfo layer = {FLOAT, {2, {rows, size / rows}, size}, 1, "output0", values.data(), 0};
    std::vector<NvDsInferObjectDetectionInfo> objects;
    if (!parse({layer}, {width, height, 3}, {classes, thresholds, thresholds}, objects)) return 1;
    for (auto& o : objects) {
        printf("%u %f %f %f %f %f %f\n", o.classId, o.detectionConfidence, o.left, o.top,
               o.left + o.width, o.top + o.height, o.rotation_angle);
    }
}
