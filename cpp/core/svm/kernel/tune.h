#pragma once
#include <cstdlib>
#include <cstdio>
#define TUNE(name, value) ([] { static const double v = getenv(name) ? atof(getenv(name)) : value; return v; }())
struct Counts { double c[12] = {}; ~Counts() { if (getenv("COUNTS")) { const char* n[] = {"upd","ws","outer","catch","miss","wsmiss","restores","polish","newton","stages","epochs","cg"}; for (int i = 0; i < 12; ++i) if (c[i]) printf("%s=%.3g ", n[i], c[i]); puts(""); } } };
inline Counts counts;
#define COUNT(i, n) counts.c[i] += n
