boresight_module(image USES core io
  LIBRARIES third::deflate third::highway third::jpeg third::png third::tiff third::webp third::zlib
  PUBLIC image.h label_array.h)
