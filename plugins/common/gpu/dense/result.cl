// The way from a sum to an element of the output: the bias, then the epilogue. A kernel's
// parameters end with RESULT_PARAMETERS, which Result passes.

#define RESULT_PARAMETERS OUTPUT(Y, y), INPUT(Y, bias) EPILOGUE_PARAMETERS
#define LOCATE_RESULT \
  LOCATE(y);          \
  LOCATE(bias)

#if HAS_BIAS
#define BIASED(sum, channel) ((sum) + LOAD(Y, bias, channel))
#define BIASED4(sums, channel) ((sums) + SPLAT(f32)(LOAD(Y, bias, channel)))
#else
#define BIASED(sum, channel) (sum)
#define BIASED4(sums, channel) (sums)
#endif

#define FINISHED(sum, index, channel) EPILOGUE(BIASED(sum, channel), index, channel)
#define FINISHED4(sums, index, channel, step) \
  EPILOGUE4(BIASED4(sums, channel), index, channel, step)
