boresight_module(image USES core LIBRARIES third::highway third::jpeg third::png third::tiff
                 third::webp PUBLIC image.h)
