#include "engine/arithmetic.h"

#include <math.h>

double sm_log(double x)
{
    /* ln 2 in two parts, the first short enough to multiply by any exponent exactly. */
    const double ln2_high = 0x1.62e42feep-1;
    const double ln2_low = 0x1.a39ef35793c76p-33;
    int exponent = 0;
    double fraction = frexp(x, &exponent);
    if (fraction < M_SQRT1_2) {
        fraction *= 2;
        exponent--;
    }
    /* ln(1 + f) = 2 atanh(s) = f - s (f - tail), with s = f / (2 + f) and |s| < 0.172. */
    double f = fraction - 1;
    double s = f / (2 + f);
    double tail = 0;
#pragma GCC unroll 11
    for (int power = 23; power >= 3; power -= 2)
        tail = (tail + 2.0 / power) * (s * s);
    return exponent * ln2_high + (f - (s * (f - tail) - exponent * ln2_low));
}
