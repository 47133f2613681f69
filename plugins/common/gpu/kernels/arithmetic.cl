// Sums, products and extremes as the op set defines them, in the dtype SUM.

typedef VALUE(SUM) Sum;

#if IS_FLOAT
#define ADD(a, b) ((a) + (b))
#define MULTIPLY(a, b) ((a) * (b))
#else
#define ADD(a, b) (Sum)((ulong)(a) + (ulong)(b))
#define MULTIPLY(a, b) (Sum)((ulong)(a) * (ulong)(b))
#endif

// NaN beats every number, and nothing beats it.
#define IS_HIGHER(a, b) ((a) > (b) || ((a) != (a) && (b) == (b)))
#define IS_LOWER(a, b) ((a) < (b) || ((a) != (a) && (b) == (b)))
#define HIGHER(a, b) (IS_HIGHER(b, a) ? (b) : (a))
#define LOWER(a, b) (IS_LOWER(b, a) ? (b) : (a))
