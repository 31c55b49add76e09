boresight_module(quantize USES infer video)
