DEEPSTREAM ?= /opt/nvidia/deepstream/deepstream
CUDA ?= /usr/local/cuda

libnasx_parser.so: nasx_parser.cpp
	$(CXX) -std=c++11 -O2 -shared -fPIC -I$(DEEPSTREAM)/sources/includes -I$(CUDA)/include -o $@ $<
