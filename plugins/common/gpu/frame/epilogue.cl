// The fixed part of a spliced expression. epilogue.cpp writes `expression` and the macros that it
// needs, and epilogue.hpp says how a kernel uses the two at the end.

TENON_FUNCTION VALUE(RESULT_DTYPE)
    epilogue(VALUE(RESULT_DTYPE) result, Index index, Index channel EPILOGUE_PARAMETERS) {
  LOCATE_OPERANDS
  return expression(result OPERAND_VALUES);
}

TENON_FUNCTION VALUE4(RESULT_DTYPE)
    epilogue4(VALUE4(RESULT_DTYPE) result, Index index, Index channel, int step EPILOGUE_PARAMETERS) {
  LOCATE_OPERANDS
  LOAD_OPERAND_QUADS
  result.x = expression(result.x OPERAND_LANES(x));
  result.y = expression(result.y OPERAND_LANES(y));
  result.z = expression(result.z OPERAND_LANES(z));
  result.w = expression(result.w OPERAND_LANES(w));
  return result;
}

#define EPILOGUE(result, index, channel) epilogue(result, index, channel EPILOGUE_ARGUMENTS)
#define EPILOGUE4(result, index, channel, step) \
  epilogue4(result, index, channel, step EPILOGUE_ARGUMENTS)
