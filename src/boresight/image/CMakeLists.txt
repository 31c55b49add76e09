boresight_module(image USES core LIBRARIES third::highway third::jpeg third::png PUBLIC image.h)
