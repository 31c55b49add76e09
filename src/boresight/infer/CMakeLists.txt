boresight_module(infer THREADED USES dataset eval image video LIBRARIES third::onnxruntime ${CMAKE_DL_LIBS}
  PUBLIC backend.h boxes.h decoder.h detector.h predict.h sniper.h)
boresight_entries(heads.inc heads)
