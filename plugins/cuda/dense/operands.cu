// The fixed part of an OctetExpression. octets.cpp writes `expression` and the macros that it
// needs, and octets.hpp says how a kernel uses it.

struct Operands {
  OPERAND_MEMBERS
};

TENON_FUNCTION Operands load_operands(Index index, int channel OPERAND_PARAMETERS) {
  Operands operands;
  OPERAND_LOADS
  return operands;
}

TENON_FUNCTION void prefetch_operands(Index index OPERAND_PARAMETERS){OPERAND_PREFETCHES}

TENON_FUNCTION Floats apply_expression(Floats octet, const Operands& operands) {
  UNROLLED for (int i = 0; i < 8; ++i) octet[i] = expression(octet[i] AND_OPERAND_LANES);
  return octet;
}

#define LOAD_OPERANDS(index, channel) load_operands(index, channel OPERAND_ARGUMENTS)
#define PREFETCH_OPERANDS(index) prefetch_operands(index OPERAND_ARGUMENTS)
